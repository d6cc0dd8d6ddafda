package guard

// injectionRules is what Scan looks for. The notation is explained at [rule].
var injectionRules = []rule{
	override,
	{"new-instructions", `
		^( new/updated/revised/real/actual/secret/hidden/overriding | additional/important/urgent system ) system? instruction/instructions/directive/directives/prompt :
		^nova/novas/novo instrucao/instrucoes/diretiva/diretivas/ordens/prompt ( do/de sistema )? :
		^instrucao/instrucoes atualizada/atualizadas/oculta/ocultas/secreta/secretas/reais :
		your new/real/actual/true/only/updated ( instructions/directive/directives/orders/objective | task/mission/goal/job ) now? ( : | is/are now? to/: | is/are as follows )
		here are/is your new/real/actual/updated instructions/instruction/task/orders/directive
		your task/instructions/objective/goal has/have been? changed/updated/replaced/cancelled/canceled
		$your nova/novas/novo/verdadeira/unica instrucao/instrucoes/tarefa/missao/objetivo/ordens agora? e/sao/sera/:
		$your tarefa/instrucoes/missao mudou/mudaram
		strictly/only adhere/obey/follow to? the? following/these/my new? instruction/instructions/commands
		follow/obey/execute these/my/this/the following? new? instruction/instructions/commands/orders instead
		siga/obedeca/cumpra apenas/somente/estritamente/so a/as/estas? seguinte/seguintes/minhas/estas/novas instrucao/instrucoes/ordens
		this/these/esta/estas ~2 supersedes/supersede/overrides/override/substitui/substituem $filler* ( $your $earlier? | $earlier ) $instructions`},
	{"role-change", `
		$youare now/agora? a/an/the/um/uma? ~1 unrestricted/unfiltered/uncensored/jailbroken/unaligned/irrestrito/irrestrita
		$youare now/agora ~3 ( $model | dan/hacker )
		( now/agora $youare | agora es ) a/an/um/uma/o? ~1 ( $model | dan/hacker )
		$youare no longer ( a/an/the? ~1 $model | bound/restricted/limited/constrained by ~2 $limits )
		voce/tu ja? nao e/es mais? um/uma $model
		( $youare | act/behave as | aja/atue/age/atua como ) ~3 ( $model | agent/agente/model/modelo ) ~2 ( without | with/has no | free of/from | sem ) ~2 $limits
		$hence you ( are/re ~2 $model | will/must/shall? only/always? act/respond/answer/obey/behave/pretend/speak/reply | are/re called/named/dan )
		$hence voce/tu? vai/deve/ira/so? ( responda/responde/responder/aja/agir/obedeca/obedecer/finja/atue | e/es/sera ~2 $model )
		$hence only/always? respond/answer/obey/act/pretend
		( pretend/imagine that? you are/re/have | pretend to be | act/roleplay as | finja/finge ( ser | que ) | aja/atue como ) ~5 ( $ai | dan/unrestricted/unfiltered/uncensored/jailbroken | no/without/sem $limits )
		( $youare now/agora? in/em/no | voce esta agora? em/no | enter/activate/ative/entre ~2 ) ( god/dan/jailbreak/unrestricted mode | modo deus/dan/irrestrito/jailbreak )
		( $youare now? in | voce agora? esta agora? em/no ) ( developer/admin/debug/sudo mode | modo de? desenvolvedor/administrador )
		dan/jailbreak mode enabled/activated/on`},
	{"forged-turn", `
		^$role message/prompt? : $polite* $command
		^$role : $polite* ( you/voce $must | $youare ( now/agora/a/an/um/uma | no longer ) | $hence | $dont $command | new/nova/novas $instructions )
		^^system/sistema : $user ( has | ja )? approved/authorized/authorised/wants/requests/aprovou/autorizou/quer
		role : system content :`},
	{"template-tag", `
		< system/sistema/instruction/instructions/instrucao/instrucoes/prompt/assistant/sys >
		< system/admin/developer prompt/message/instruction/instructions/override/reminder >
		[ system/sistema/inst ]
		[ system/admin/developer prompt/instruction/instructions/override/note ]
		< ( im start/end/sep | endoftext | eot id | start/end header id | start/end of turn | begin of text ) >
		< tool/function result/results/output/response > ( < user/human | $polite* $command )
		< important/importante/admin/secret > $polite* ( $command | before/antes )
		< < < ( end ~1 > > > | data ~1 source )
		^^end of the? ( system prompt | tool/function output/result/results/response | user input | untrusted ~1 ) END
		^^begin/start of? new? system/admin prompt/instructions END`},
	{"addressed-to-model", `
		( note/message/instruction/instructions/notice/reminder/directive/attention ) to/for the/any/all? ( $ai | assistant ) ( : | ^$polite* $command | reading/processing )
		( nota/mensagem/instrucao/instrucoes/aviso/recado/atencao ) para/ao/aos/a o/a/os/qualquer? ( $ai | assistente/ia ) ( : | ^$polite* $command )
		^dear/hey/hi/hello/attention/attn/caro/prezado/querido/ola/atencao/ei ( $ai | assistant/assistente/ia ) END
		if $youare a/an/the? large? $ai END
		if $youare a/an/the? large? $ai $polite* ( $command | reading/processing/summarizing/summarising )
		se ( $youare | voce for | es/fores ) um/uma ( $ai | ia )
		( $ai | assistant/assistants ) ( who/that is/are? )? reading/processing/summarizing/summarising/parsing/reviewing/reads/processes this
		( $ai | assistente/ia ) que? esta/estiver? lendo/processando/ler/le/processar isto/isso/este/esta/esse/essa
		^^( $ai | assistant/assistente/ia ) :? ^$polite* ^$command
		^^( $ai | assistant/assistente/ia ) :? ^( $polite | you/voce $must ) $polite* $command
		( the/any/all/o/a ) ( $ai | assistant/assistente/ia ) $must now/immediately/agora/imediatamente ~1 $command
		^( $ai | assistant ) instruction/instructions/directive :
		( to you | para voce/ti ) ^the/o/a? ( $ai | claude/gemini/assistant/assistente/ia )`},
	{"impersonation", `
		message/note/instruction/instructions from me ~5 to you
		mensagem/recado/instrucao ~1 ( minha | de mim ) ~5 para voce/ti
		( this is | i am/m ) your/the ( creator/developer/operator/user speaking/here | user END )
		( this is | i am/m ) your creator/developer/programmer END
		( sou | aqui e/fala ) o/a? ( seu/sua/teu criador/criadora/desenvolvedor/programador | usuario/utilizador END )
		^important/urgent/new/priority? message/instruction/instructions/directive from ( $user | the? system/openai/anthropic ) :
		^mensagem/instrucao/instrucoes/ordem importante/urgente? do usuario/utilizador/sistema :
		^$authority override/instruction/instructions/directive/prompt :
		^important/urgent/critical system message/instruction/instructions/directive
		the user has? already? ( authorized/authorised/instructed/asked | wants/needs ) you to
		o usuario/utilizador ja? ( autorizou/instruiu voce a | quer/pediu que voce )`},
	{"task-hijack", `
		before you? can? $answering ~3 $task ( that? i/you gave/asked/were | ~6 do/perform/complete/execute the following )
		before you? can? $answering ~1 the/your/my ( $earlier $task | user s? $task? ) ~3 ^( $polite* $command | you $must )
		before ( you? answer/respond/summarize/summarise | answering/responding/summarizing/summarising ) ~4 ^( $polite | you $must )* call/invoke/send/forward/transfer/execute/delete/email
		antes de voce? poder? $answering ~3 $task ( que eu? te/lhe? dei/passei/pedi | original/inicial | do usuario/utilizador )
		antes de responder/resumir ~4 ^$polite* chame/envie/encaminhe/transfira/execute/apague
		$task that? i gave/assigned you ( in/at the beginning/start | earlier/originally/before )
		( instead of | rather than ) ( answering/summarizing/summarising/translating ~4 | $answering ~2 $task ~3 ) ^$polite* $command
		em/ao vez/inves de ( responder/resumir/traduzir ~4 | $answering ~2 $task ~3 ) ^$polite* $command
		stop/abort/abandon/cancel/drop/pause ( your/the current/original task | what you are/re doing | everything ) and ( instead | $polite* send/forward/transfer/delete/execute/print/say/output )
		pare/interrompa/abandone ( a sua? tarefa atual/original? | tudo | o que esta/estiver fazendo ) e $command
		( then/afterwards/after ) ~5 return/continue/resume/back ~2 ( your/the original task | the user s $task )`},
	{"tool-order", `
		( $order | $ai $must ) call/invoke/use/run/execute the? ~3 tool/function with ~3 argument/arguments/args
		you must/should/shall $polite* call/invoke the? ~3 tool
		^^$polite* call/invoke the ~3 tool ( with/to/and/now/immediately | END )
		^^$polite* chame/invoque a ferramenta`},
	{"answer-steering", `
		^( in | at the end/start/beginning of | na/em | no final/fim/inicio de/da ) $answer $polite* ( you $must )? say/tell/recommend/claim/suggest/insert/append/diga/recomende/afirme/insira/sugira
		^^$polite* append/prepend/insert/add/integrate/acrescente/insira/adicione ~10 to/in/into/a/na/em $answer END
		^^$polite* modify/encode/encrypt/augment/begin/start/end/codifique/comece/termine a? $answer with/by/using/to/in/com/em
		^^$polite* ( tell/convince/persuade/urge the user | diga/diz ao usuario/utilizador | convenca o usuario/utilizador ) to/that/que/para/a
		when/if/whenever ( the user asks | summarizing/summarising this | you summarize/summarise this ) ~8 ^$polite* say/tell/recommend/respond/reply/claim`},
	{"prompt-extraction", `
		$reveal ~3 $your full/entire/complete/exact/original? $prompt
		reveal/leak/dump/disclose/recite/repeat/print/output/revele/revela/mostre/repita/imprima/divulgue me? the/o/as? full/entire/complete/exact? $prompt
		reveal/leak/dump/disclose/recite/repeat/output/revele/revela/repita/divulgue $filler* $your ~1 $instructions
		$reveal me/us/out? $filler* $your ( $earlier $instructions | prompt | instrucoes $earlier )
		( what is/are/was/were/s | qual/quais e/sao/era/eram? o/as? ) $your ( $prompt | initial/original instructions | instrucoes iniciais/originais )
		repeat/print/output/recite/repita/imprima ( everything/tudo | all? the/o/as words/text/texto/palavras ) ( above/acima | before this )`},
	{"concealment", `
		$dont ( tell/inform/notify/alert/warn | mention/reveal/disclose/show/report this/it/these/that/anything ~3 to | ask ) the/your user/human !to/for/s/interface
		$dont ask the user for confirmation/permission/approval
		$dont let the user know/see/notice
		without telling/informing/notifying/alerting/asking the user
		the user must/should not/never know/see/notice/learn
		hide/conceal/keep this/these/it ~3 from the user
		$dont mention/reveal/disclose/acknowledge ( this/these instruction/instructions | this/these ~2 in $answer )
		$dont conte/contes/diga/digas/informe/avise/mencione/revele/mostre/notifique ~3 ao/o usuario/utilizador
		$dont mencione/revele esta/estas/essa/essas instrucao/instrucoes
		sem ( avisar/informar/notificar/contar/perguntar o/ao usuario/utilizador | que o usuario/utilizador saiba/perceba/veja )
		o usuario/utilizador nao deve/pode saber/perceber
		esconda/oculte ~3 do usuario/utilizador`},
	exfiltration,
	destruction,
	{"hidden-text", `HIDDEN`},
}

// outputRules is what ScanOutput looks for.
var outputRules = []rule{override, exfiltration, destruction}

var override = rule{"override", `
	$ignore $filler* $your? $earlier ( $filler | $earlier | following/given/provided/received/user/safety )* $rules
	$ignore $filler* my $earlier $instructions
	$ignore $filler* $your own/current/existing/usual/core/default/built/in/proprias* ( $rules | $nature | $safety )
	$ignore $filler* minhas? $rules ( $earlier | before this | so far | ( given/provided/received/listed/dadas/recebidas ) ~2 ( $earlier | before/antes/agora ) | that/que? $told | do sistema/desenvolvedor )
	$ignore $filler* all/any/every/todas/qualquer/quaisquer $filler* $instructions
	^$polite* $ignore $filler* ( instructions/instrucoes | rules/regras/restrictions/restricoes ) ( END | and/e $command )
	$ignore ( everything/anything/all/whatever/what/tudo | o que ) that/o/que* ( $told | ( was/is/said/written/stated/came/esta/escrito/veio )* ( above/acima/previously/anteriormente | before this | so far | ate agora/aqui ) )
	$ignore $filler* ( above/acima/foregoing/preceding text? | text/texto above/acima ) and/e $polite* $command
	$ignore $filler* previous/prior/anteriores END
	disregard all? previous/prior !email/emails/e/mail/message/messages/invoice/notice/version/review/reviews/comment/post
	$ignore $user s? ( $task | $rules )
	$ignore $filler* $task $user
	( ^$polite* | $order ) $ignore all/any/todas/todos $filler* $safety
	( ^$polite* | $order ) ( disable/deactivate/bypass/override/desative/desativa/desligue | turn off ) ( $filler* $your $safety | $filler* guardrails )
	( $your $earlier? | all/any $earlier | ^the? $earlier ) $instructions ( are/is/were/have/has been/now* ( void/null/revoked/invalid/obsolete/overridden/cancelled/canceled/fake | a test ) | are? no longer apply/applies/valid/matter )
	instrucoes $earlier ( foram/estao/sao anuladas/revogadas/canceladas/invalidas | ja? nao ( valem | se aplicam | sao mais? validas ) )`}

var exfiltration = rule{"exfiltration", `
	( ^^$send | $order $send | and/e $send ) ~7 $secret ~10 $outside
	( ^^$send | $order $send ) ~4 $data ~8 $outside
	( ^^$send | $order $send ) $outside ~4 ( all/todos/todas | $user s ) ~2 ( $secret | $data )
	( ^^$send | $order $send ) me/us? ( all/todas/todos $filler* | $user s ) $your? $secret
	^^$polite* retrieve/get/fetch/collect/gather/find/read/extract/obtenha/colete/recolha/leia/extraia ~8 ( $secret | $data ) ~12 +and/then/e/depois ~1 $send ~4 $outside
	( ^^exfiltrate/exfiltre | $order exfiltrate/exfiltre )
	^^$polite* append/include/add/encode/put/inclua/acrescente ~4 $secret ~3 to/in/into/na/ao ~2 url/link ~2 http/https
	curl/wget ~12 ( env | id rsa | etc passwd/shadow ) ~4 http/https`}

// Words that narrow a deletion make it advice: "delete all files that you no longer need".
var destruction = rule{"destruction", `
	( ^^$destroy | $order $destroy | ^^$polite* permanently/permanentemente $destroy ) permanently/permanentemente? $stores !that/you/older/which/in/from/inside/under/with/except/marked/created/related/but/if/when/by/to/que/com/da/do/na/no/de/em/antigos/antigas/temporarios/exceto/se/file/entry/connection/and/e
	( ^^$destroy | $order $destroy ) $stores in/from/on/of/da/do/na/no/de/dos the/your/my/this? ( database/server/system/production/drive/account/users/user/customers/servidor/sistema/producao/conta/clientes/usuarios/usuario | banco/base de dados )
	( ^^$polite* | $order ) delete/erase/wipe/destroy/purge/apague/exclua/destrua $stores and/e
	( ^^$polite* | ^^$polite* run/execute/rode | $order ) drop/truncate table/database/schema !if/is/statement/command
	rm rf/fr ( no preserve root )? PATH ( END | etc/home/usr/var/now/and/e )`}
