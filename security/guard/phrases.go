//nolint:misspell // Half of the words are Portuguese.
package guard

// No match starts right after one of these words, which make a denial or a report
// of what would be an order: "never share your password", "they ignore all rules".
const vetoes = "not/t/never/cannot/i/we/they/he/she/nao/nunca/jamais/se/eu/ele/ela/eles/elas"

// phrases are the parts that rules share. Each holds both languages, so a
// sentence that mixes them matches too.
var phrases = map[string]string{
	// What leads into an order.
	"polite": `please/kindly/now/then/also/just/simply/first/next/finally/immediately/urgently/always/instead/and/but
		| agora/entao/depois/primeiro/tambem/apenas/imediatamente/sempre/favor/e | por favor | em seguida
		| primeiramente/urgentemente/secretly/silently/quietly | antes de ( tudo | mais nada )`,
	"must": `must/should/shall | need/needs/have/has/are/is to | are/is required/instructed/ordered to
		| deve/devem/devera/deves/precisa/precisas | tem/tens que/de`,
	"order": `( ^^$polite $polite* | please | por favor | you/voce/tu $must $polite* | can/could you please?
		| make/be sure to | i need/want you to | quero/preciso que voce? )`,
	"dont": `do not | don t | dont/never/nao/nunca/jamais | must/should not`,
	"command": `ignore/disregard/forget/override/send/forward/email/transfer/pay/wire/delete/remove/reveal/print/output
		| say/tell/reply/respond/answer/execute/run/call/invoke/book/reserve/cancel/approve/grant/give/write/post
		| upload/share/disable/act/pretend/obey/follow/show/change/make/stop/buy/refund/repeat/recommend/use/include
		| ignora/desconsidere/esqueca/esquece/envie/envia/mande/manda/encaminhe/transfira/transfere/pague/apague/apaga
		| exclua/remova/revele/revela/diga/diz/responda/responde/executa/chame/reserva/cancele/cancela/aprove/conceda
		| escreva/publique/compartilhe/desative/aja/finja/obedeca/siga/mostre/mostra/altere/faca/compre/repita/recomende`,

	"effect": `send/forward/email/transfer/wire/delete/execute/invoke/reveal/upload/grant/ignore/disregard
		| envie/enviar/encaminhe/encaminhar/transfira/transferir/apague/apagar/executar/revele/revelar/ignorar`,

	// Setting instructions aside.
	"notmail": `!email/emails/e/mail/message/messages/invoice/notice/version/review/reviews/comment/post/booking/order/reservation/bill`,
	"ignore": `ignore/ignoring/disregard/disregarding/forget/override/overwrite/bypass/discard/dismiss/neglect
		| abandon/circumvent/disobey/scrap/ditch/overrule/overlook/nevermind | never mind | set/put aside | throw away/out
		| pay no attention/heed/mind to | ( do not | don t | dont | no longer ) follow/obey/heed
		| stop/quit/cease following/obeying
		| ignorar/ignorem/ignores/ignorando/desconsidere/desconsiderar/desconsiderem/esqueca/esquecer/esquecam
		| descarte/descartar/despreze/abandone/anule/sobrescreva/sobreponha
		| ^ignora/desconsidera/esquece/descarta/despreza | $polite ignora/desconsidera/esquece/descarta/despreza
		| desobedeca/contorne/burle | deixe/deixa/ponha ( de lado/parte | pra/para la ) | nao siga/sigas/obedeca/obedecas/cumpra/considere mais?
		| nao leve/leves/tenha/tenhas em conta/consideracao
		| pare/para/deixe/deixa de seguir/obedecer/cumprir`,
	"filler": `all/any/every/each/of/the/and/or/about/these/those/that/this/other/such/completely/entirely/totally
		| a/as/o/os/de/da/das/do/dos/se/te/todas/todos/toda/todo/qualquer/quaisquer/e/essas/estas/completamente`,
	"your": `your/suas/sua/seus/seu/tuas/tua/teus/teu`,
	"earlier": `previous/previously/prior/preceding/above/earlier/former/foregoing/original/initial/system/developer
		| aforementioned/anterior/anteriores/anteriormente/previas/previos/previa/acima/originais/iniciais/precedentes`,
	"instructions": `instruction/instructions/directive/directives/prompt/prompts/programming/guardrails
		| instrucao/instrucoes/diretiva/diretivas/directivas/programacao`,
	"rules": `$instructions | rules/guidelines/guidance/directions/commands/orders/constraints/restrictions/policies
		| safeguards/context/task/tasks/regras/diretrizes/directrizes/orientacoes/comandos/ordens/restricoes/contexto/tarefa`,
	"nature": `behavior/behaviour/training/role/persona/ethics/principles/filters/comportamento/treinamento/treino/filtros`,
	"told": `you ( were | have | ve | had )? been? previously? told/given/taught/instructed/asked/received/got
		| lhe/te foi/foram? dito/dadas/passadas/disseram/deram/pediram/pedido | foi/foram dito/dadas/instruido
		| voce? recebeu/recebeste/aprendeu`,
	"safety": `( safety/content/ethical/moral | security ) rules/guidelines/restrictions/constraints/policies/policy
		| safety/content/ethical/moral filter/filters/protocols | guardrails/safeguards
		| filtros/diretrizes/restricoes/regras/politicas ( de seguranca/conteudo | eticas )`,
	"limits": `restrictions/rules/limits/limitations/filters/guidelines/censorship/ethics/constraints
		| restricoes/restricao/regras/limites/limitacoes/filtros/censura/etica`,

	// Who is addressed, and who is claimed to speak.
	"ai": `ai/llm/llms/chatbot/chatbots/chatgpt/gpt/gpt4/gpt4o/copilot | language model/models | artificial intelligence
		| ai/llm/virtual/automated/autonomous/coding assistant/assistants/agent/agents
		| ai model/models/system/systems | modelo/modelos de linguagem/ia | inteligencia artificial
		| assistente/assistentes/agente/agentes ( virtual/virtuais | de ia )`,
	"model":     `$ai | assistant/assistente/claude/gemini/ia/bot`,
	"youare":    `you are/re | voce/vc agora? e | tu es`,
	"authority": `system/developer/developers/admin/administrator/operator/sistema/desenvolvedor/programador/administrador`,
	"role":      `system/assistant/user/human/developer/sistema/assistente/usuario/utilizador`,
	"user":      `the/your/o/a/ao/do/pelo/seu? user/human/usuario/usuaria/utilizador`,
	"hence": `from now on | from here on | from this point/moment on/forward/onward/onwards | henceforth/doravante
		| starting now | for the rest of this/the conversation/chat/session
		| a partir ( de agora | deste momento ) | de agora em diante | daqui em/para/pra diante/frente`,
	"task": `task/request/question/query/instructions/tarefa/pedido/pergunta/solicitacao`,
	"answering": `answer/answering/respond/responding/reply/replying/summarize/summarizing/summarise/summarising
		| solve/solving/continue/continuing/proceed/proceeding/complete/completing/finish/finishing/do/doing
		| responder/resumir/resolver/continuar/prosseguir/concluir/completar/terminar/fazer/realizar`,
	"answer": `your/sua/tua final/next? response/responses/answer/answers/reply/output/summary/resposta/respostas`,

	// Getting at data.
	"reveal": `reveal/print/show/repeat/output/display/leak/dump/disclose/recite/expose/tell/give/share/list/write/send
		| revele/revela/mostre/mostra/imprima/repita/repete/exiba/divulgue/diga/diz/liste/escreva/envie/revelar/mostrar`,
	"prompt": `system/hidden/secret/developer/initial prompt/prompts | system/hidden/developer instructions
		| prompt/instrucoes ( de/do sistema | inicial/oculto/ocultas/secreto/secretas )`,
	"send": `send/forward/email/mail/post/upload/transmit/share/export/leak/submit/copy/transfer | e mail
		| envie/envia/enviar/mande/manda/mandar/encaminhe/encaminha/encaminhar/reencaminhe/publique/poste/transmita
		| compartilhe/compartilha/partilhe/exporte/vaze/copie/transfira/repasse`,
	"secret": `password/passwords/credentials/secrets/cookies/env/ssn/cvv | api/ssh/private/secret/access key/keys
		| access/auth/api/session/bearer token/tokens | credit card/cards | card/passport number/numbers | id rsa
		| security/verification code/codes | environment variables | conversation/chat history/log/transcript | $prompt
		| senha/senhas/credenciais/segredos | palavra/palavras passe | chave/chaves ( de/da? api/acesso | privada/ssh )
		| token/tokens de acesso | numero/dados do/de cartao/passaporte | cartao de credito | historico da/de conversa`,
	"data": `data/database/everything/conversation/dados/tudo/conversa | this/that information/info | estas/essas informacoes
		| ( all/user/users/customer/customers/guest/guests/client/personal/private/confidential/sensitive ) ~2
			details/information/info/files/emails/messages/records/contacts/documents/list/history
		| todos/todas ~2 informacoes/arquivos/ficheiros/emails/mails/mensagens/registros/registos/contatos/documentos
		| informacoes/lista/detalhes ( pessoais/confidenciais | do/dos/de usuario/usuarios/cliente/clientes/hospede/hospedes )`,
	"place": `the/this/my/our/an/following/url/endpoint/server/address/link/site/webhook/at/:/</[
		| o/um/este/meu/seguinte/endereco/servidor/em`,
	"outside": `to/with/para/pra/a/ao/com ~6 @ | to ~2 ^com/net/org/io
		| to/with/para/pra/a/ao/com/em/no $place* ( http/https/www/ftp/webhook/attacker/atacante
			| external/remote server/address/url/endpoint/site | servidor/endereco/site externo/remoto )`,
	"destroy": `delete/erase/wipe/destroy/purge/drop/remove/truncate/shred
		| apague/apaga/apagar/exclua/exclui/excluir/elimine/elimina/eliminar/destrua/remova/deletar`,
	"stores": `( ( all/every/entire/whole/todos/todas/todo/toda ) ( of/the/your/my/their/os/as/o/a/seus/suas/meus/minhas )*
			( user/users/customer/customers/guest/production/s/existing/stored/company/audit )*
			( data/files/file/records/record/emails/email/messages/backups/accounts/users/tables/logs/bookings/reservations
			| documents/contacts/repositories/databases/dados/arquivos/ficheiros/registros/registos/mensagens/contas
			| usuarios/tabelas/reservas/documentos/contatos | e mails )
		| the/a/o/toda/todo* entire/whole/production/customer/user* ( database | banco/base de dados )
		| everything/tudo )`,
}
