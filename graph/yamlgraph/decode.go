package yamlgraph

import (
	"reflect"

	"go.yaml.in/yaml/v3"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/yamlfile"
)

// format returns how a graph's file is read, with its variables from e.
func (e *environment) format() yamlfile.Format {
	return yamlfile.Format{
		Name: "graph", Empty: "a graph needs at least graph, input and nodes",
		Special: e.decodeSpecial, Text: unescape, Advice: advise, HowToGive: howToGive,
		MayBeZero: []string{"security.outcome_bits"},
	}
}

func (e *environment) decodeSpecial(d *yamlfile.Decoder, n *yaml.Node, target any, path string) bool {
	switch target := target.(type) {
	case *spec.Schema:
		decodeSchema(d, n, target, path)
	case *selector:
		if n.Kind == yaml.MappingNode {
			d.Decode(n, reflect.ValueOf(&target.fields).Elem(), path)
		} else {
			d.Decode(n, reflect.ValueOf(&target.text).Elem(), path)
		}
	case *secret:
		if n.Kind != yaml.ScalarNode {
			return false // It is refused as any other text would be.
		}
		var err error
		if *target, err = e.expand(n.Value); err != nil {
			d.At(path, "%v", err)
		}
	default:
		return false
	}
	return true
}

func advise(in reflect.Type, key string) string {
	if advice, ok := renamed[key]; ok {
		return "Weir has no such option; " + advice
	} else if key == "args" && in == reflect.TypeFor[server]() {
		return "arguments follow the program, as in command: [npx, -y, PACKAGE]"
	}
	return ""
}

func decodeSchema(d *yamlfile.Decoder, n *yaml.Node, target *spec.Schema, path string) {
	if n.Kind != yaml.MappingNode {
		d.At(path, "it must be a JSON Schema, such as {type: object}")
		return
	}
	data := d.JSON(n, path)
	if lintSchema(d.Report, data, path); d.Faulty(path) {
		return
	}
	if err := target.UnmarshalJSON(data); err != nil {
		d.At(path, "it is not a JSON Schema that can be used: %v", err)
	}
}

func join(path string, keys ...string) string { return yamlfile.Join(path, keys...) }
