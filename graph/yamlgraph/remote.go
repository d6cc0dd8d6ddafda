package yamlgraph

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/weir/weir/internal/adapter/a2aclient"
	"github.com/weir/weir/internal/engine/spec"
)

type remoteAgent struct {
	URL       secret            `json:"url" jsonschema:"Where the agent is. Messages and credentials go only to this origin."`
	Card      secret            `json:"card,omitempty" jsonschema:"The address of its card. The default is URL/.well-known/agent-card.json."`
	Headers   map[string]secret `json:"headers,omitempty" jsonschema:"Sent with every request to the origin of url."`
	OAuth     *oauthClient      `json:"oauth,omitempty" jsonschema:"Client credentials, with which a token is got for each request."`
	NoContext bool              `json:"no_context,omitempty" jsonschema:"The agent refuses a context id that its client chose."`
}

// remote makes t a call of an A2A agent, which takes text unless the file gives a schema.
func (b *builder) remote(at string, t *spec.Tool, r *remoteAgent) {
	// Both types have a schema.
	t.Input, _ = spec.SchemaFor(reflect.TypeFor[a2aclient.Request]())
	t.Output, _ = spec.SchemaFor(reflect.TypeFor[a2aclient.Reply]())
	config := a2aclient.Config{URL: string(r.URL), Card: string(r.Card), Headers: reveal(r.Headers), OAuth: r.OAuth.settings(), NoContext: r.NoContext}
	agent, err := a2aclient.New(config)
	unexpanded := b.env.offline && strings.Contains(fmt.Sprint(config, config.OAuth), "${")
	if err != nil && !unexpanded && !b.Faulty(at) {
		b.At(at, "%v", err)
	}
	if t.Peer = (&spec.Peer{A2A: true}); !b.env.offline {
		t.Peer.Remote = agent
	}
}
