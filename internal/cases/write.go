package cases

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/weir/weir/internal/text"
	"github.com/weir/weir/internal/yamlfile"
)

// maxFlow is the size, as JSON, up to which an object or a list is written on one line.
const maxFlow = 100

// write returns a case as YAML in which every character is visible.
func write(name string, s script) (string, error) {
	data, err := text.Marshal(map[string]script{name: s})
	if err != nil {
		return "", err
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var out strings.Builder
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := encoder.Encode(nextNode(decoder, 0)); err != nil {
		return "", err
	} else if out.Len() > yamlfile.MaxSize {
		return "", fmt.Errorf("the case would be %d bytes, and a file of cases may be %d; write it by hand, with shorter results", out.Len(), yamlfile.MaxSize)
	}
	lines := strings.Split(out.String(), "\n")
	for i, line := range lines {
		lines[i] = text.Visible(line) // Such characters are in double quotes, where YAML reads these escapes.
	}
	return strings.Join(lines, "\n"), nil
}

// nextNode reads one value of valid JSON, and keeps the order of its keys.
func nextNode(d *json.Decoder, depth int) *yaml.Node {
	start := d.InputOffset()
	token, _ := d.Token()
	switch token := token.(type) {
	case json.Delim:
		n := &yaml.Node{Kind: yaml.SequenceNode}
		if token == '{' {
			n.Kind = yaml.MappingNode
		}
		for d.More() {
			n.Content = append(n.Content, nextNode(d, depth+1))
		}
		if _, _ = d.Token(); depth > 3 && d.InputOffset()-start <= maxFlow {
			n.Style = yaml.FlowStyle
		}
		return n
	case string:
		n := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: token}
		if text.Visible(token) != token || json.Valid([]byte(token)) || token == "<<" {
			n.Style = yaml.DoubleQuotedStyle
		}
		return n
	case nil:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: "null"}
	default:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: fmt.Sprint(token)}
	}
}
