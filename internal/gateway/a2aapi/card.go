package a2aapi

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/gateway"
)

const (
	textType = "text/plain"
	dataType = "application/json"
)

func (c Config) check() error {
	for _, address := range []string{c.URL, c.TokenURL} {
		if u, err := url.Parse(address); address != "" && (err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http") {
			return fmt.Errorf("a2a.Config: %q is not a URL such as https://agents.example.com", address)
		}
	}
	return nil
}

// serveCard needs no token, so the card holds nothing of a graph but its name, its description and its input.
func (c Config) serveCard(w http.ResponseWriter, r *http.Request, g *gateway.Gateway) error {
	scheme, name := "http", g.Graph.Name
	if r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https" {
		scheme = "https"
	}
	base := strings.TrimRight(cmp.Or(c.URL, scheme+"://"+r.Host), "/")
	schema, err := json.Marshal(g.Graph.Input.Schema)
	if err != nil {
		return err
	}
	description := cmp.Or(g.Graph.Description, "The agent "+name+".")
	modes, usage := []string{dataType}, "Send one data part"
	if _, err := g.Graph.InputOfText(""); err == nil {
		modes, usage = []string{textType, dataType}, "Send text, or one data part"
	}
	if g.Graph.Input.Schema != nil {
		usage += " that fits this JSON Schema: " + string(schema)
	}
	scope := g.InvokeScope()
	card := a2a.AgentCard{
		Name: name, Description: description, Version: wire.Digest(description, string(schema))[:12],
		SupportedInterfaces: []*a2a.AgentInterface{a2a.NewAgentInterface(base+"/"+name+rpcPath, a2a.TransportProtocolJSONRPC)},
		DefaultInputModes:   modes, DefaultOutputModes: []string{textType, dataType},
		Skills: []a2a.AgentSkill{{ID: name, Name: name, Description: description + " " + usage, Tags: []string{name}}},
		Capabilities: a2a.AgentCapabilities{Streaming: true, Extensions: []a2a.AgentExtension{{
			URI: wire.LabelsExtension, Description: "Says whether a third party could have written a message or an artifact, and who may read it.",
		}}},
		SecurityRequirements: a2a.SecurityRequirementsOptions{{"oauth": {scope}}},
		SecuritySchemes: a2a.NamedSecuritySchemes{"oauth": a2a.OAuth2SecurityScheme{
			Description: "Ask for a token with audience=" + name + ".",
			Flows:       a2a.ClientCredentialsOAuthFlow{TokenURL: cmp.Or(c.TokenURL, g.TokenURL()), Scopes: map[string]string{scope: "Send messages, and read and cancel one's own tasks."}},
		}},
	}
	w.Header().Set("Content-Type", dataType)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "private, max-age=300") // Its address may come from the request.
	_ = json.NewEncoder(w).Encode(card)                     // A failed write means that the client has gone.
	return nil
}
