package httpapi

import (
	"bytes"
	_ "embed" // For the description.
	"encoding/json"
	"fmt"
	"text/template"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/gateway"
)

//go:embed openapi.json.tmpl
var openAPI string

// describe returns the OpenAPI description of the gateways' routes.
func describe(gateways []*gateway.Gateway) (json.RawMessage, error) {
	type described struct{ Name, Input string } // A graph's name needs no escaping.
	var all []described
	for _, g := range gateways {
		input, err := inputSchema(g.Graph)
		if err != nil {
			return nil, fmt.Errorf("describe the input of %s: %w", g.Graph.Name, err)
		}
		all = append(all, described{g.Graph.Name, string(input)})
	}
	var out bytes.Buffer
	err := template.Must(template.New("openapi").Parse(openAPI)).Execute(&out, all)
	return out.Bytes(), err
}

// inputSchema gives a graph's schema an $id, so that its references to its own
// parts still hold inside a larger document.
func inputSchema(g *spec.Graph) ([]byte, error) {
	data, err := json.Marshal(g.Input.Schema)
	if err != nil {
		return nil, err
	}
	var schema map[string]json.RawMessage
	if json.Unmarshal(data, &schema) != nil || schema == nil { // It takes any JSON.
		return []byte("{}"), nil
	}
	if schema["$id"] == nil {
		schema["$id"] = fmt.Appendf(nil, `"urn:weir:input:%s"`, g.Name)
	}
	return json.Marshal(schema)
}
