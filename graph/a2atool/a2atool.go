// Package a2atool makes a tool of any agent that speaks A2A 1.0.
//
// Give the result of [New] to a [graph.Agent] or a [graph.Step]. Like any tool it
// is a sink, whose cap is public unless [graph.Cap] raises it. Its answer is
// untrusted, unless [graph.Returns] or [graph.TrustLabels] says otherwise.
//
// Each call is one task. The run waits for it without holding a worker, finds it
// again after a crash, and cancels it when the run is cancelled. See docs/a2a.md.
package a2atool

import (
	"net/http"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/adapter/a2aclient"
	"github.com/weir/weir/internal/adapter/oauth"
	"github.com/weir/weir/internal/engine/spec"
)

// Config says how to reach an agent.
type Config struct {
	// URL is where the agent is. Messages and credentials go only to its origin,
	// whatever the agent's card says, and redirects are not followed.
	URL string
	// Card is the address of the agent's card. Empty means URL/.well-known/agent-card.json.
	Card string
	// Headers are sent with every request to the origin of URL.
	Headers map[string]string
	// OAuth gets a token for each such request. Nil means that Headers hold any credentials.
	OAuth *OAuth
	// NoContext is for an agent that refuses a context id which its client chose. Without
	// one, a task cannot be found again if the answer to its message is lost.
	NoContext bool
	// HTTPClient makes the requests. Nil means a client with default settings.
	HTTPClient *http.Client
}

// OAuth is a client of the client credentials grant. It has the fields TokenURL, which is the only
// place to which the secret is sent, ClientID, ClientSecret, Scopes and Params.
type OAuth = oauth.Client

// Request is the arguments of an agent that is sent only text. It has the field Text.
type Request = a2aclient.Request

// Reply is an agent's answer. Text joins its text parts. Data is the JSON of its data part, or a
// list if it has several. Each of Files has a Name, a MediaType, and a URL or its bytes in Base64.
type Reply = a2aclient.Reply

// New makes a tool of an agent. In is a struct such as [Request]: its field with
// the JSON name "text" is sent as a text part, and the others as one data part.
// A model is told the description, and nothing that the agent's card says.
// The agent is not reached until it is called.
func New[In any](name, description string, config Config, options ...graph.ToolOption) *graph.ToolDef {
	return graph.Tool[In, Reply](name, description, nil, append([]graph.ToolOption{remote{graph.Audited(), config}}, options...)...)
}

// remote is an option that declares nothing. Package graph calls its Describe.
type remote struct {
	graph.ToolOption
	config Config
}

func (r remote) Describe(t *spec.Tool) error {
	agent, err := a2aclient.New(a2aclient.Config(r.config))
	t.Run, t.Peer = nil, &spec.Peer{A2A: true, Remote: agent}
	return err
}
