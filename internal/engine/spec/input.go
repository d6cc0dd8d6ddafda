package spec

import (
	"bytes"
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/weir/weir/internal/text"
	"github.com/weir/weir/security"
	"github.com/weir/weir/security/guard"
)

// Input describes what a run starts with.
type Input struct {
	// Integrity must be stated.
	Integrity       *security.Integrity      `json:"integrity"`
	Confidentiality security.Confidentiality `json:"confidentiality"`
	Marks           []Mark                   `json:"marks,omitempty"`
	Readers         []ReaderRule             `json:"readers,omitempty"`
	// Scan lists the fields in which an injection refuses the input.
	Scan []security.Path `json:"scan,omitempty"`
	// Schema is nil for a graph that takes any JSON.
	Schema *Schema `json:"schema,omitempty"`
}

// Accept validates a run's input. It returns the input in its canonical form,
// and the scanner's rules that matched where those do not block. An error is
// always an [*InvalidError].
func (g *Graph) Accept(input json.RawMessage) (json.RawMessage, []string, error) {
	sent, err := text.Decode(input)
	if err != nil {
		return nil, nil, invalid(Problem{Detail: err.Error(), quotes: true})
	}
	// The limit is on the form that is kept, so what a client accepts its worker does too.
	input = text.Unescape(sent)
	if err := CheckSize(input, MaxInput); err != nil {
		return nil, nil, invalid(Problem{Detail: "it " + err.Error()})
	}
	if err := text.CheckJSON(sent); err != nil {
		return nil, nil, invalid(Problem{Detail: err.Error(), quotes: true})
	}
	if g.Input.Schema != nil {
		if input, err = g.Input.Schema.Fit(input); err != nil {
			return nil, nil, err
		}
	}
	if g.Security.StateValidation == guard.Off {
		return input, nil, nil
	}
	var flagged []string
	var problems []Problem
	for _, path := range g.Input.Scan {
		for _, rule := range Findings(partsAt(input, path), guard.Scan) {
			flagged = append(flagged, rule)
			problems = append(problems, Problem{Field: path.String(), Detail: "reads like an instruction to a model (rule " + rule + "); reword it"})
		}
	}
	if len(problems) > 0 && g.Security.StateValidation != guard.Flag {
		return nil, nil, invalid(problems...)
	}
	return input, flagged, nil
}

// DecodeStrictly reads JSON from outside, and refuses a field that the struct T does not have, or one that is given twice.
func DecodeStrictly[T any](data []byte, into *T) error {
	data, err := text.Decode(data)
	if err == nil {
		err = CheckSize(data, MaxInput)
	}
	if err == nil {
		err = text.CheckJSON(data)
	}
	if err == nil {
		err = text.Unmarshal(data, into)
	}
	if err != nil {
		return err
	}
	// encoding/json ignores the case of a key, so a later "Approve" would override "approve".
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(data, &fields) // Any other value has no fields.
	seen := map[string]bool{}
	for name := range fields {
		folded := strings.ToLower(strings.ToUpper(name))
		if seen[folded] {
			return fmt.Errorf("duplicate key %.60q: keep only one, in lower case", folded)
		}
		seen[folded] = true
	}
	return nil
}

// partsAt returns, as a JSON array, the parts that a mark at path would label.
func partsAt(data json.RawMessage, path security.Path) json.RawMessage {
	probe := security.Source(security.NewLabel(security.Untrusted, security.Public), security.Hop{})
	var parts []security.Value
	collect := security.Reader{AutoHide: true, Hide: func(part security.Value) json.RawMessage {
		parts = append(parts, part)
		return nil
	}}
	collect.Show(security.NewValue(data, security.Taint{}).Mark(path, probe, false))
	return security.Array(parts, security.Taint{}).JSON()
}

// Strings yields every key and string in data.
func Strings(data json.RawMessage) iter.Seq[string] {
	return func(yield func(string) bool) {
		dec := json.NewDecoder(bytes.NewReader(data))
		dec.UseNumber()
		for tok, err := dec.Token(); err == nil; tok, err = dec.Token() {
			if s, ok := tok.(string); ok && !yield(s) {
				return
			}
		}
	}
}

// Findings returns the rules that scan matches in any key or string of data, sorted.
func Findings(data json.RawMessage, scan func(string) []guard.Finding) []string {
	var rules []string
	for s := range Strings(data) {
		for _, f := range scan(s) {
			if !slices.Contains(rules, f.Rule) {
				rules = append(rules, f.Rule)
			}
		}
	}
	slices.Sort(rules)
	return rules
}
