package yamlgraph

import (
	"encoding/json"
	"errors"
	"time"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/security"
	"github.com/weir/weir/security/guard"
)

// These types are the file format. The decoder and graph.schema.json both take
// from them each key's name, and that one without omitempty is required.

type file struct {
	Graph       string            `json:"graph" jsonschema:"The graph's name, which is also its workflow type and task queue."`
	Description string            `json:"description,omitempty" jsonschema:"What the graph does, for its A2A card, which anybody can read."`
	Input       input             `json:"input" jsonschema:"What a run starts with."`
	Security    settings          `json:"security,omitempty" jsonschema:"Flow control for the whole graph."`
	Limits      limits            `json:"limits,omitempty" jsonschema:"Bounds on one run."`
	Models      map[string]model  `json:"models,omitempty" jsonschema:"Models that agents may name. An agent that names none uses the worker's."`
	MCP         map[string]server `json:"mcp,omitempty" jsonschema:"MCP servers."`
	RequireLock bool              `json:"require_lock,omitempty" jsonschema:"The graph does not load without its lock file, which weir lock writes."`
	Tools       map[string]tool   `json:"tools,omitempty" jsonschema:"The only tools that the graph can use, with their labels."`
	Acknowledge []string          `json:"acknowledge,omitempty" jsonschema:"The ids of the warnings of weir check that are as meant, such as steerable:orders."`
	Nodes       map[string]node   `json:"nodes" jsonschema:"The steps. One that no edge leads to starts at once."`
	Edges       []edge            `json:"edges,omitempty" jsonschema:"What runs after what."`
	Output      *selector         `json:"output,omitempty" jsonschema:"Selects the run's result: a selector, CEL, or an object of those. The default is the last node."`
}

type input struct {
	Integrity       security.Integrity       `json:"integrity" jsonschema:"trusted if whoever starts a run may direct it."`
	Confidentiality security.Confidentiality `json:"confidentiality,omitempty" jsonschema:"The default is public."`
	Schema          *spec.Schema             `json:"schema,omitempty" jsonschema:"A JSON Schema. Without one, any JSON is accepted."`
	Labels          map[string]label         `json:"labels,omitempty" jsonschema:"Higher labels for fields, by path, such as mails.*.body."`
	Readers         []string                 `json:"readers,omitempty" jsonschema:"Paths to the names of those who may read all of it."`
	Scan            []string                 `json:"scan,omitempty" jsonschema:"Paths of the fields in which an injection refuses the run."`
}

type label struct {
	Integrity       security.Integrity       `json:"integrity,omitempty"`
	Confidentiality security.Confidentiality `json:"confidentiality,omitempty"`
	Hidden          bool                     `json:"hidden,omitempty" jsonschema:"A model gets only a reference, even with hiding off."`
	Readers         []string                 `json:"readers,omitempty" jsonschema:"Paths to the names of those who may read this part: from the part itself, or from input."`
}

type settings struct {
	OnViolation            security.Mode            `json:"on_violation,omitempty" jsonschema:"What happens to a call with a violation. The default is approve."`
	AutoHide               bool                     `json:"auto_hide_untrusted,omitempty" jsonschema:"Models get references in place of untrusted data. The default is true."`
	DefaultIntegrity       security.Integrity       `json:"default_integrity,omitempty" jsonschema:"For the results of tools that declare none. The default is untrusted."`
	DefaultConfidentiality security.Confidentiality `json:"default_confidentiality,omitempty" jsonschema:"For the results of tools that declare none. The default is public."`
	AllowUntrustedTools    []string                 `json:"allow_untrusted_tools,omitempty" jsonschema:"Tools that get accepts_untrusted."`
	TrustLabels            []string                 `json:"trust_labels,omitempty" jsonschema:"HTTP clients whose labels are believed."`
	AuditLog               bool                     `json:"enable_audit_log,omitempty" jsonschema:"The default is true."`
	SignedApprovals        bool                     `json:"signed_approvals,omitempty" jsonschema:"A decision needs a grant from the auth service."`
	ApprovalExpiry         time.Duration            `json:"approval_expiry,omitempty" jsonschema:"How long a call waits for a person. The default is 72h."`
	Scanning               guard.Mode               `json:"scanning,omitempty" jsonschema:"For an injection in a tool's result. The default is flag."`
	StateValidation        guard.Mode               `json:"state_validation,omitempty" jsonschema:"For an injection in a field of input.scan. The default is block."`
	OutputValidation       guard.Mode               `json:"output_validation,omitempty" jsonschema:"For a harmful order in a model's answer. The default is block."`
	OutcomeBits            int                      `json:"outcome_bits,omitempty" jsonschema:"How often a model or an error path may learn whether a step succeeded, where hidden data decides that. The default is 8."`
}

type limits struct {
	Turns     int      `json:"turns,omitempty" jsonschema:"Model turns of all agents together. The default is 100."`
	ToolCalls int      `json:"tool_calls,omitempty" jsonschema:"Calls that models choose. The default is 500."`
	Tokens    int      `json:"tokens,omitempty" jsonschema:"Tokens that providers report. The default is 5000000."`
	Approvals int      `json:"approvals,omitempty" jsonschema:"How often a person is asked. The default is 50."`
	Cost      *float64 `json:"cost,omitempty" jsonschema:"What the requests to models cost. Each model then needs a price. The default is no limit."`
}

// A secret is text in which ${NAME} stands for an environment variable.
type secret string

type model struct {
	Name            secret                     `json:"name,omitempty" jsonschema:"The provider's name for it; on Azure, the deployment."`
	BaseURL         secret                     `json:"base_url,omitempty" jsonschema:"With neither this nor api_key, the model is at the worker's provider."`
	APIKey          secret                     `json:"api_key,omitempty"`
	AzureAPIVersion secret                     `json:"azure_api_version,omitempty" jsonschema:"Selects Azure OpenAI's routes and key header."`
	API             secret                     `json:"api,omitempty" jsonschema:"chat_completions or responses. The default goes by the name."`
	ReasoningEffort secret                     `json:"reasoning_effort,omitempty" jsonschema:"A word that the provider knows, such as none, low or high."`
	Timeout         time.Duration              `json:"timeout,omitempty" jsonschema:"Bounds one attempt at a reply. The default is 10m."`
	ExtraBody       map[string]json.RawMessage `json:"extra_body,omitempty" jsonschema:"Fields that are added to every request."`
	TextOnly        bool                       `json:"text_only,omitempty" jsonschema:"The model is sent no images."`
	ShownBytes      int                        `json:"shown_bytes,omitempty" jsonschema:"How much of a long result it is shown at once. The default is 65536."`
	Temperature     *float64                   `json:"temperature,omitempty"`
	MaxTokens       int                        `json:"max_tokens,omitempty" jsonschema:"Bounds one answer."`
	MaxTokensField  tokensField                `json:"max_tokens_field,omitempty" jsonschema:"The request field that carries max_tokens."`
	Price           *price                     `json:"price,omitempty" jsonschema:"What a million tokens cost, in a currency of your choice."`
	Cap             *security.Confidentiality  `json:"max_allowed_confidentiality,omitempty" jsonschema:"Anything higher reaches it only as a reference. The default is no limit."`
}

type price struct {
	Input       float64 `json:"input"`
	CachedInput float64 `json:"cached_input,omitempty" jsonschema:"For input that the provider had in its cache. The default is the same as input."`
	Output      float64 `json:"output" jsonschema:"It includes reasoning."`
}

type tokensField string

func (f *tokensField) UnmarshalText(text []byte) error {
	if *f = tokensField(text); *f != "max_completion_tokens" && *f != "max_tokens" {
		return errors.New("use max_completion_tokens or max_tokens")
	}
	return nil
}

type server struct {
	Command []secret          `json:"command,omitempty" jsonschema:"A program and its arguments. No shell reads it."`
	Env     map[string]secret `json:"env,omitempty" jsonschema:"The program's whole environment, but for PATH."`
	Dir     secret            `json:"dir,omitempty" jsonschema:"The program's working directory. The default is this file's."`
	URL     secret            `json:"url,omitempty" jsonschema:"A streamable HTTP endpoint."`
	Headers map[string]secret `json:"headers,omitempty" jsonschema:"Sent with every request."`

	ShowStderr bool         `json:"show_stderr,omitempty" jsonschema:"The program's standard error, which may hold any run's data, is copied to Weir's."`
	OAuth      *oauthClient `json:"oauth,omitempty" jsonschema:"Client credentials, with which a token is got for each request."`
	PerOwner   *perOwner    `json:"per_owner,omitempty" jsonschema:"Each owner of runs gets a server, or a session, of their own."`
}

type oauthClient struct {
	TokenURL     secret            `json:"token_url" jsonschema:"The only place to which the secret is sent."`
	ClientID     secret            `json:"client_id"`
	ClientSecret secret            `json:"client_secret"`
	Scopes       []string          `json:"scopes,omitempty"`
	Params       map[string]secret `json:"params,omitempty" jsonschema:"More fields for the request for a token, such as resource or audience."`
}

type perOwner struct {
	From   map[string]string `json:"from" jsonschema:"Selects values in the run's trusted input. Each takes the place of {NAME} in env and headers."`
	ListAs map[string]secret `json:"list_as,omitempty" jsonschema:"The values with which the tools are listed. By default, what needs one is left out."`
	Max    int               `json:"max,omitempty" jsonschema:"Servers that run at once. The default is 16."`
	Idle   time.Duration     `json:"idle,omitempty" jsonschema:"How long one runs with no call. The default is 5m."`
}

type tool struct {
	MCP         string       `json:"mcp,omitempty" jsonschema:"The server that has it."`
	Name        string       `json:"name,omitempty" jsonschema:"The server's name for it, if that is another."`
	Graph       string       `json:"graph,omitempty" jsonschema:"Another graph to call, instead of an MCP server."`
	A2A         *remoteAgent `json:"a2a,omitempty" jsonschema:"An A2A agent to call, instead of an MCP server."`
	Agent       *agent       `json:"agent,omitempty" jsonschema:"An agent of this graph, with a context of its own, instead of an MCP server."`
	URL         secret       `json:"url,omitempty" jsonschema:"Where that graph is served. The default is the worker's setting."`
	Description string       `json:"description,omitempty" jsonschema:"What a model is told, instead of the server's description."`
	Schema      *spec.Schema `json:"schema,omitempty" jsonschema:"A JSON Schema for its arguments, instead of the server's."`

	SourceIntegrity *security.Integrity       `json:"source_integrity,omitempty" jsonschema:"The integrity of its results."`
	Confidentiality *security.Confidentiality `json:"confidentiality,omitempty" jsonschema:"The confidentiality of its results."`
	Labels          map[string]label          `json:"labels,omitempty" jsonschema:"Higher labels for parts of its results, by path."`
	Readers         []string                  `json:"readers,omitempty" jsonschema:"Paths to the names of those who may read a result: from the result itself, or from input."`
	Choices         []string                  `json:"choices,omitempty" jsonschema:"Paths in its results from which a permit may let a call pick."`
	Transform       bool                      `json:"transform,omitempty" jsonschema:"Its result comes from its arguments alone."`
	TrustLabels     bool                      `json:"trust_labels,omitempty" jsonschema:"The labels that it sends are believed."`

	AcceptsUntrusted   bool                     `json:"accepts_untrusted,omitempty" jsonschema:"Untrusted data may decide that it is called, and with what."`
	UntrustedArguments []string                 `json:"untrusted_arguments,omitempty" jsonschema:"Arguments that may hold untrusted data."`
	Cap                security.Confidentiality `json:"max_allowed_confidentiality,omitempty" jsonschema:"The most that a call may carry or depend on. The default is public."`
	OnViolation        *security.Mode           `json:"on_violation,omitempty" jsonschema:"A stricter mode than the graph's."`
	Bind               map[string]selector      `json:"bind,omitempty" jsonschema:"Arguments that come from selectors or CEL, and that a model cannot set."`
	Check              *string                  `json:"check,omitempty" jsonschema:"CEL over args, facts, calls, input and earlier nodes that gives allow(), ask(reason), ask(reason, role(name), not_starter(), two_people()), ask_caller(question), deny(reason) or no_opinion()."`
	CheckWaivesCap     bool                     `json:"check_waives_confidentiality,omitempty" jsonschema:"The check may also allow a call above the cap."`
	Approvers          *approvers               `json:"approvers,omitempty" jsonschema:"Who may decide a call that is held. Their decisions must be signed."`
	Audited            []string                 `json:"audited,omitempty" jsonschema:"Arguments that are copied into the audit log."`

	Facts         map[string]selector `json:"facts,omitempty" jsonschema:"Values for its check or its audience that are no arguments, from selectors or CEL."`
	MaxCalls      int                 `json:"max_calls,omitempty" jsonschema:"The most calls of it in one run."`
	Audience      []string            `json:"audience,omitempty" jsonschema:"The arguments or facts that say who will receive a call."`
	AnyReaders    bool                `json:"any_readers,omitempty" jsonschema:"It may receive data whoever its readers are, up to its cap."`
	Permits       bool                `json:"permits,omitempty" jsonschema:"A call that the trusted request plainly asked for runs unasked, also after untrusted text was read."`
	Times         int                 `json:"times,omitempty" jsonschema:"The most calls that one permit can allow. The default is 1."`
	OpenArguments []string            `json:"open_arguments,omitempty" jsonschema:"Arguments in which a permit may allow free text."`

	Idempotent bool          `json:"idempotent,omitempty" jsonschema:"Repeating a call does no harm, so it is retried."`
	Fast       bool          `json:"fast,omitempty" jsonschema:"It only reads, and returns within moments."`
	Concurrent bool          `json:"concurrent,omitempty" jsonschema:"Its calls are safe beside the other calls of a turn, and need not wait for them."`
	Attempts   int           `json:"attempts,omitempty" jsonschema:"How often an idempotent tool is tried. The default is 6."`
	Timeout    time.Duration `json:"timeout,omitempty" jsonschema:"Bounds one attempt. The default is 2m."`
	Compensate *compensation `json:"compensate,omitempty" jsonschema:"Undoes a finished call when its run fails or is cancelled."`
}

type compensation struct {
	Name     string                     `json:"name" jsonschema:"An idempotent tool of the same server."`
	Input    map[string]selector        `json:"input,omitempty" jsonschema:"Its arguments, selected from the call's args and result."`
	Literals map[string]json.RawMessage `json:"literals,omitempty" jsonschema:"Its constant arguments."`
}

type node struct {
	Agent       *agent                     `json:"agent,omitempty" jsonschema:"A model works with tools until it answers."`
	Tool        string                     `json:"tool,omitempty" jsonschema:"One call of this tool."`
	Call        string                     `json:"call,omitempty" jsonschema:"One call of this other graph."`
	Wait        *wait                      `json:"wait,omitempty" jsonschema:"It waits for an outside event, and gives it."`
	Sleep       *sleep                     `json:"sleep,omitempty" jsonschema:"It waits for a time."`
	Input       map[string]selector        `json:"input,omitempty" jsonschema:"Arguments, or what an agent reads, as selectors such as input.city, or CEL."`
	Literals    map[string]json.RawMessage `json:"literals,omitempty" jsonschema:"Like input, but constant, trusted and public."`
	Map         *selector                  `json:"map,omitempty" jsonschema:"A selector or CEL that gives a list. The node runs once for each item."`
	Concurrency int                        `json:"concurrency,omitempty" jsonschema:"Items of the map in progress at once. The default is 8."`
}

type agent struct {
	Instructions string       `json:"instructions"`
	Tools        []string     `json:"tools,omitempty"`
	Answer       *spec.Schema `json:"answer,omitempty" jsonschema:"A JSON Schema for its answer. Without one, the answer is text."`
	AutoHide     *bool        `json:"auto_hide_untrusted,omitempty" jsonschema:"Overrides the graph's setting."`
	Model        *string      `json:"model,omitempty" jsonschema:"One of models. The default is the worker's."`
	Stream       bool         `json:"stream,omitempty" jsonschema:"Its text, and its calls' arguments, reach the run's readers as they are written."`
	Remember     bool         `json:"remember,omitempty" jsonschema:"It is shown the earlier messages of its run's thread, with what is untrusted hidden."`
	MemoryTokens int          `json:"remember_tokens,omitempty" jsonschema:"Past so many tokens, the oldest messages are summarised. The default is 16000."`
	Quarantine   *string      `json:"quarantine_model,omitempty" jsonschema:"The one of models that reads hidden variables. The default is the agent's own."`
}

type edge struct {
	From    string  `json:"from"`
	To      string  `json:"to"`
	If      *string `json:"if,omitempty" jsonschema:"CEL over input and earlier nodes. The edge is taken only if it is true."`
	OnError bool    `json:"on_error,omitempty" jsonschema:"The edge is taken when from fails."`
	Loop    *int    `json:"loop,omitempty" jsonschema:"The edge leads back, for at most so many rounds in all."`
}

// renamed points from the options of Microsoft Agent Framework that have another name here.
var renamed = map[string]string{
	"block_on_violation":        "write on_violation: block, under security",
	"approval_on_violation":     "write on_violation: approve, under security",
	"enable_policy_enforcement": "policy is enforced unless you write on_violation: dry_run, under security",
	"quarantine_chat_client":    "write quarantine_model, under an agent",
}

// howToGive continues the message about a required key whose name does not say enough.
var howToGive = map[string]string{
	"input":           "; write input: {integrity: trusted} if whoever starts a run may direct it, or else untrusted",
	"input.integrity": "; write trusted if whoever starts a run may direct it, or else untrusted",
}
