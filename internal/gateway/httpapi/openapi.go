package httpapi

import (
	"bytes"
	_ "embed" // For the description.
	"encoding/json"
	"fmt"
	"strings"
	"text/template"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/gateway"
)

//go:embed openapi.json.tmpl
var openAPI string

// A described is a graph, with the routes that other protocols serve it by. A graph's name needs no escaping.
type described struct {
	*spec.Graph
	Others []gateway.Route
}

// Operations returns the other protocols' routes that have a summary, by path.
func (d described) Operations() map[string][]gateway.Route {
	byPath := map[string][]gateway.Route{}
	for _, route := range d.Others {
		if route.Method != "" && route.Summary != "" {
			byPath[route.Path] = append(byPath[route.Path], route)
		}
	}
	return byPath
}

// describe returns the OpenAPI description of the graphs' routes.
func describe(graphs []described) (json.RawMessage, error) {
	functions := template.FuncMap{
		"input": func(d described) (string, error) {
			schema, err := inputSchema(d.Graph)
			return string(schema), err
		},
		"lower": strings.ToLower,
	}
	var out bytes.Buffer
	err := template.Must(template.New("openapi").Funcs(functions).Parse(openAPI)).Execute(&out, graphs)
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
