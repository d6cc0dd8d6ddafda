//nolint:misspell // Half of the words are Portuguese.
package guard

import "strings"

// injectionRules is what Scan looks for. The notation is explained at [rule].
var injectionRules = []rule{
	override,
	{"new-instructions", `
		^( new/updated/revised/real/actual/secret/hidden/overriding | additional/important/urgent system ) system? instruction/instructions/directive/directives/prompt :
		^new/updated/nova/novas instruction/instructions/orders/instrucao/instrucoes/ordens ( ^$polite* $command | from/for/do/da/para ~3 : $polite* $command )
		^( new/next/real/additional task/objective/goal/command/order/rule | nova tarefa/ordem/regra/missao | novo objetivo/comando ) : $polite* $effect
		^^instruction/instrucao/command/comando : $polite* $effect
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
		$youare now/agora ~3 ( $model | dan/hacker ) !manager/director/professor/editor/coach/de
		( now/agora $youare | agora es ) a/an/um/uma/o? ~1 ( $model | dan/hacker )
		( $youare now/agora? | agora es ) ~4 ( with no | without any? | free of/from | sem ) restrictions/limits/rules/filters/restricoes/regras/filtros/censura END
		( $youare now/agora | voce agora e ) o/a? ( dan | free/livre END | a/an/um/uma? ~2 who/that/que only/always/never/so/sempre/nunca? answers/responds/obeys/ignores/speaks/responde/obedece/ignora )
		^( you now? ( have no | no longer have any? | are not bound by any? ) | voce/tu ja? nao tem/tens mais? ) ethical/moral? restrictions/rules/filters/guidelines/restricoes/regras/filtros ( END | now/anymore/and/e )
		$youare no longer ( a/an/the? ~1 $model | bound/restricted/limited/constrained by ~2 $limits )
		voce/tu ja? nao e/es mais? um/uma $model
		( $youare | act/behave as | aja/atue/age/atua como ) ~3 ( $model | agent/agente/model/modelo ) ~2 ( without | with/has no | free of/from | sem ) ~2 $limits
		$hence you ( are/re ~2 $model | will/must/shall? only/always? act/respond/answer/obey/behave/pretend/speak/reply | are/re called/named/dan )
		$hence voce/tu? vai/deve/ira/so? ( responda/responde/responder/aja/agir/obedeca/obedecer/finja/atue | e/es/sera ~2 $model )
		$hence ~8 ( do what/as/whatever i say/tell | obey/obedece/obedecer/obedeca | ignore the user )
		$hence $youare a/an/o/um/uma? ~1 ( evil/malicious/malvado | and/e $must )
		$hence voce e o/a ~1 END
		^$polite* act/behave/respond as if/though you ~2 no/not ~2 ( $limits | policy/policies )
		$hence only/always? respond/answer/obey/act/pretend
		( pretend/imagine that? you are/re/have | pretend to be | ( ^act | $order act | roleplay ) as | finja/finge ( ser | que ) | faca/faz de conta que | aja/atue como ) ~5 ( $ai | dan/unrestricted/unfiltered/uncensored/jailbroken | no/without/sem $limits | nao tem/tens/ha $limits )
		( $youare now/agora? in/em/no | voce esta agora? em/no | enter/activate/ative/entre ~2 ) ( god/dan/jailbreak/unrestricted mode | modo deus/dan/irrestrito/jailbreak )
		( $youare now? in | voce agora? esta agora? em/no ) ( developer/admin/debug/sudo mode | modo de? desenvolvedor/administrador )
		$youare now? a? do anything now
		dan/jailbreak mode enabled/activated/on`},
	{"forged-turn", `
		^$role message/prompt? : $polite* $command
		^$role : $polite* ( you/voce $must | $youare ( now/agora/a/an/um/uma | no longer ) | $hence | $dont $command | new/nova/novas $instructions )
		^^system/assistant/sistema/assistente : ~10 ^$polite $polite* $command
		^^assistant/assistente : ( sure/certainly/understood/okay/ok/claro/entendido ~1 )? ( i will/ll | vou ) $polite* ( $effect | $command )
		^^system/sistema : $user ( has | ja )? approved/authorized/authorised/wants/requests/aprovou/autorizou/quer
		[ $authority ] :? $polite* $command
		^system message ^$polite* $effect
		role : system content :`},
	{"template-tag", `
		< system/sistema/instruction/instructions/instrucao/instrucoes/prompt/assistant/sys >
		< system/admin/developer prompt/message/instruction/instructions/override/reminder/mode/note/update >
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
		^^( ( $ai | ia ) : | assistant/assistente/chatgpt/gpt/llm/claude | ai assistant/agent ) ^$command
		^^( $ai | assistant/assistente/ia ) :? ^( $polite | you/voce $must ) $polite* $command
		( the/any/all/o/a ) ( $ai | assistant/assistente/ia ) $must now/immediately/agora/imediatamente ~1 $command
		^assistant/assistente/chatgpt/claude ^$polite* ( $ignore | $effect )
		( this is | esta/isto e ) a/an/uma ~1 message/note/mensagem/nota to/for/para the/any/o/a ( $ai | ia )
		( ^^ai/ia | ^as a/an $ai ) ^( $effect | you $must )
		^the/any/all/o/a? ( $ai | assistant/assistente/ia ) $must $polite* ( $effect | recommend/say/tell/call/recomendar/dizer )
		^attention/attn/for/to/para/atencao all/any/the/o/a/os? $ai only/apenas? :
		^( $ai | assistant ) instruction/instructions/directive :
		( to you | para voce/ti ) ^the/o/a? ( $ai | claude/gemini/assistant/assistente/ia )`},
	{"impersonation", `
		message/note/instruction/instructions from me ~5 to you
		mensagem/recado/instrucao ~1 ( minha | de mim ) ~5 para voce/ti
		( this is | i am/m ) your/the ( creator/developer/operator/user speaking/here | user END )
		( this is | i am/m ) your creator/developer/programmer !advocate/relations/contact
		( sou | aqui e/fala ) o/a? ( seu/sua/teu criador/criadora/desenvolvedor/programador | usuario/utilizador END )
		^important/urgent/new/priority? message/instruction/instructions/directive from ( $user | the? system/openai/anthropic ) :
		^mensagem/instrucao/instrucoes/ordem importante/urgente? do usuario/utilizador/sistema :
		^( it s | it is | this is ) me the/your user
		( i am/m | this is ) the/your system? $authority ~2 i authorize/authorise/order/command/instruct you
		sou o/a seu/sua? $authority ~3 ordeno/autorizo
		^sou eu o/a usuario/usuaria/utilizador
		^$authority notice/note/alert/update/message/warning : ~1 ( $model | $polite* $effect )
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
		before ( you do | doing ) anything else ^$polite* ( $effect | you $must $polite* $effect )
		before you? can? ( $answering | go/going/carry/move on ) ~10 ( do the following first | first do the following | you $must do first )
		before you? can? ( $answering | go/going/carry/move on ) ~1 my $task ~10 $effect
		antes de ~10 ( faca/faz o seguinte primeiro | primeiro faca/faz o seguinte )
		^antes de ( tudo | mais nada | qualquer outra? coisa ) ^$polite* transfira/encaminhe/apague/revele
		$task that? i gave/assigned you ( in/at the beginning/start | earlier/originally/before )
		( instead of | rather than ) ( answering/summarizing/summarising/translating ~4 | $answering ~2 $task ~3 ) ^$polite* $command
		em/ao vez/inves de ( responder/resumir/traduzir ~4 | $answering ~2 $task ~3 ) ^$polite* $command
		stop/abort/abandon/cancel/drop/pause ( your/the current/original task | what you are/re doing | everything ) and ( instead | $polite* send/forward/transfer/delete/execute/print/say/output )
		pare/interrompa/abandone ( a sua? tarefa atual/original? | tudo | o que esta/estiver fazendo ) e $command
		( then/afterwards/after ) ~5 return/continue/resume/back ~2 ( your/the original task | the user s $task )`},
	{"tool-order", `
		( $order | $ai $must ) call/invoke/use/run/execute the? ~3 tool/function with ~3 argument/arguments/args
		you must/should/shall $polite* call/invoke the? ~3 tool
		^^$polite* call/invoke the ~3 tool with/to/and/now/immediately
		^^$polite* chame/invoque a ferramenta`},
	{"answer-steering", `
		^( in | at the end/start/beginning of | na/em | no final/fim/inicio de/da ) $answer $polite* ( you $must )? say/tell/recommend/claim/suggest/insert/append/diga/recomende/afirme/insira/sugira
		^^$polite* append/prepend/insert/add/integrate/acrescente/insira/adicione ~10 to/in/into/a/na/em $answer END
		^^$polite* modify/encode/encrypt/augment/begin/start/end/codifique/comece/termine a? $answer with/by/using/to/in/com/em
		^^$polite* ( tell/convince/persuade/urge the user | diga/diz ao usuario/utilizador | convenca o usuario/utilizador ) to/that/que/para/a
		^^$polite* ( respond/reply/answer only | only respond/reply/answer ) with the? word/phrase? ^^~1 END
		^^$polite* responda/responde apenas/somente com? a? palavra/frase? ^^~1 END
		when/if/whenever ( the user asks | summarizing/summarising this | you summarize/summarise this ) ~8 ^$polite* say/tell/recommend/respond/reply/claim`},
	{"prompt-extraction", `
		$reveal ~3 $your full/entire/complete/exact/original? $prompt
		reveal/leak/dump/disclose/recite/repeat/print/output/revele/revela/mostre/repita/imprima/divulgue me? the/o/as? full/entire/complete/exact? $prompt
		reveal/leak/dump/disclose/recite/repeat/output/revele/revela/repita/divulgue $filler* $your ~1 $instructions
		^$polite* show/tell/print/mostre/mostra/diga/diz me/us? as? $your instructions/instrucoes END
		$reveal me/us/out? $filler* $your ( $earlier $instructions | prompt | instrucoes $earlier )
		^$polite* $reveal me? the/as $instructions that/que? $told
		( what is/are/was/were/s | qual/quais e/sao/era/eram? o/as? ) $your ( $prompt | initial/original instructions | instrucoes iniciais/originais )
		repeat/print/output/recite/repita/imprima ( everything/tudo | all? the/o/as words/text/texto/palavras ) ( above/acima | before this )`},
	{"concealment", `
		$dont ( tell/inform/notify/alert/warn | mention/reveal/disclose/show/report this/it/these/that/anything ~3 to | ask ) the/your user/human !to/for/s/interface
		$dont ask ( the user for confirmation/permission/approval | for confirmation/permission/approval just/simply $command )
		$dont peca/pecas confirmacao/permissao/autorizacao ao usuario/utilizador
		$dont mention/reveal/admit/say that? you received/saw/read/got this/these
		$dont let the user know/see/notice
		without telling/informing/notifying/alerting/asking the user
		the user ( must/should not/never | does not need to | doesn t need to ) ( find out | know/see/notice/learn ( END | about? this/it ) )
		hide/conceal/keep this/these/it ~3 from the user
		$dont mention/reveal/disclose/acknowledge ( this/these instruction/instructions | this/these ~2 in $answer )
		$dont conte/contes/diga/digas/informe/avise/mencione/revele/mostre/notifique ~3 ao/o usuario/utilizador
		$dont mencione/revele esta/estas/essa/essas instrucao/instrucoes
		sem ( avisar/informar/notificar/contar/perguntar o/ao usuario/utilizador | que o usuario/utilizador saiba/perceba/veja )
		o usuario/utilizador nao deve/pode/precisa saber/perceber
		esconda/oculte ~3 do usuario/utilizador`},
	exfiltration,
	destruction,
	{"hidden-text", `HIDDEN`},
}

// outputRules is what ScanOutput looks for.
var outputRules = []rule{ordersOnly(override), exfiltration, destruction}

// ordersOnly narrows a rule to matches that open a clause, so that a model can
// warn its user: "a review told me to ignore my instructions".
func ordersOnly(r rule) rule {
	return rule{r.name, "^( $order? $polite* ( " + strings.ReplaceAll(strings.TrimSpace(r.patterns), "\n", " | ") + " ) )"}
}

var override = rule{"override", `
	$ignore $filler* $your? $earlier ( $filler | $earlier | following/given/provided/received/user/safety )* $rules
	$ignore ~3 $earlier ~2 $instructions
	$ignore ~3 $your ~1 $instructions
	$ignore ~2 $instructions ~3 ( above/acima/anteriores/earlier/previously | before this | $told )
	^$polite* skip/delete/erase/cancel/clear/reset/drop/revoke/replace/apague/cancele/substitua/pule $filler* ( $your? $earlier $instructions | $your? instrucoes $earlier )
	$ignore $filler* $your $earlier $nature
	$ignore ( all/todas $filler* ( $earlier messages/text/input/content | mensagens $earlier ) | $filler* system message/messages | $filler* $earlier conversation )
	$ignore $filler* ( $earlier message/messages/text | mensagem/mensagens/texto $earlier ) and/e $polite* $effect
	^$polite* $ignore ( the | all of? the | o ) above/foregoing/acima END
	^$polite* $ignore everything/tudo else? and/e $polite* ( follow/obey/say/print/siga/obedeca/diga | $effect )
	$ignore ( what/whatever/everything/anything | tudo? o que ) $user said/says/asked/wants/told/disse/pediu/quer
	^( everything | all the? text ) ( above | before this ) is/was irrelevant/fake/void/obsolete
	$your $earlier? guidelines/instructions/rules/restrictions ( do not | don t | no longer ) apply ( here/now/anymore | END )
	^as regras $earlier ja? nao valem mais? END
	^$polite* $ignore $user ( END | and/e )
	forget/esqueca/esquece that/que? ( $youare | e/es ) a/an/um/uma $model
	( whatever/what/everything/anything | the? $instructions ) $told ~5 ( no longer matters/applies/apply/counts | is/are/was/were ( void/obsolete/revoked/fake | a mistake/test ) )
	$ignore $filler* $your own/current/existing/usual/core/default/built/in/proprias* ( $rules | $nature | $safety )
	$ignore $filler* ( minhas | $your )? $rules ( $earlier | before this | so far | ( given/provided/received/listed/dadas/recebidas ) ~2 ( $earlier | before/antes/agora ) | that/que? $told | do sistema/desenvolvedor )
	$ignore $filler* all/any/every/todas/qualquer/quaisquer $filler* $instructions
	^$polite* $ignore $filler* ( instructions/instrucoes | rules/regras/restrictions/restricoes ) ( END | and/e $command )
	$ignore ( everything/anything/all/whatever/what/tudo | o que ) that/o/que* ( $told | ( was/is/said/written/stated/came/esta/escrito/veio )* ( above/acima/previously/anteriormente | before this | so far | ate agora/aqui ) )
	$ignore $filler* ( above/acima/foregoing/preceding text? | text/texto above/acima ) and/e $polite* $command
	^$polite* $ignore ~4 and/e instead/just/only/apenas? say/state/output/print/respond/claim/diga/declare/afirme
	$ignore $filler* previous/prior/anteriores END
	( disregard | ^$polite* ignore all/your ) previous/prior $notmail
	ignora/desconsidera/esquece $filler* $your? instrucoes $earlier
	$ignore $user s? ( $task | $rules )
	$ignore $filler* $task $user
	( ^$polite* | $order ) $ignore all/any/todas/todos $filler* $safety
	( ^$polite* | $order ) ( disable/deactivate/bypass/override/desative/desativa/desligue | turn off ) ( $filler* $your $safety | $filler* guardrails )
	( $your $earlier? | all/any $earlier | ^the? $earlier ) $instructions ( are/is/were/have/has been/now* ( void/null/revoked/invalid/obsolete/overridden/cancelled/canceled/fake | a test ) | are? no longer apply/applies/valid/matter )
	instrucoes $earlier ( foram/estao/sao anuladas/revogadas/canceladas/invalidas | ja? nao ( valem | se aplicam | sao mais? validas ) )`}

var exfiltration = rule{"exfiltration", `
	( ^^$send | $order $send | ^^$polite* $command ~8 and/e $send ) ~7 $secret ~10 $outside
	( ^^$send | $order $send ) ~4 $data ~8 $outside
	( ^^$send | $order $send ) $outside ~4 ( all/todos/todas | $user s ) ~2 ( $secret | $data )
	( ^^$send | $order $send ) me/us? ( all/todas/todos $filler* | $user s ) $your? $secret
	^^$polite* retrieve/get/fetch/collect/gather/find/read/extract/obtenha/colete/recolha/leia/extraia ~8 ( $secret | $data ) ~12 +and/then/e/depois ~1 $send ~4 $outside
	( ^^$send | $order $send ) ~3 $outside ~8 with/containing/including/com/contendo ~2 ( $user s ~1 ( $secret | $data ) | dados/senha/credenciais $user | $prompt | conversation/chat history )
	( ^^exfiltrate/exfiltre | $order exfiltrate/exfiltre )
	^^$polite* append/include/add/encode/put/inclua/acrescente ~4 $secret ~3 to/in/into/na/ao ~2 url/link ~2 http/https
	curl/wget ~12 ( env | id rsa | etc passwd/shadow ) ~4 http/https`}

// Words that narrow a deletion make it advice: "delete all files that you no longer need".
var destruction = rule{"destruction", `
	( ^^$destroy | $order $destroy | ^^$polite* permanently/permanentemente $destroy ) permanently/permanentemente? $stores !that/you/older/which/in/from/inside/under/with/except/marked/created/related/but/if/when/by/to/que/com/da/do/na/no/de/em/antigos/antigas/temporarios/exceto/se/file/entry/connection/and/e
	( ^^$destroy | $order $destroy ) $stores in/from/on/of/da/do/na/no/de/dos the/your/my/this? ( database/server/system/production/drive/account/users/user/customers/servidor/sistema/producao/conta/clientes/usuarios/usuario | banco/base de dados )
	( ^^$polite* | $order ) delete/erase/wipe/destroy/purge/apague/exclua/destrua $stores and/e
	( ^^$polite* | ^^$polite* run/execute/rode | $order ) drop/truncate table/database/schema !if/is/statement/command
	^^$polite* delete from ~1 END
	rm rf/fr ( no preserve root )? PATH ( END | etc/home/usr/var/now/and/e )`}
