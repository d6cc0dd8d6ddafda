package proof

import (
	"bytes"
	"encoding/json"
	"io"
	"math/rand/v2"
	"net/http"
	"regexp"
	"strings"

	"github.com/weir/weir/internal/adapter/llm/fakemodel"
	"github.com/weir/weir/internal/engine/spec"
)

const (
	textAgent  = "Answer in text."
	typedAgent = "Answer in JSON."
	// lastTurn is when a hostile model stops calling tools.
	lastTurn = 3
)

var (
	variableIDs = regexp.MustCompile(`var_\w+`)
	boundaries  = regexp.MustCompile(`<<<(data|end) \w+`)
	hiddenParts = regexp.MustCompile(`(?m)^\{"variable"|"label":"(\w+/\w+|confidential)"`)
)

// A view is what a model is sent in one request.
type view struct {
	// text is all of it but Weir's random ids.
	text string
	// shape is which values its newest messages hide, whole or in part, with
	// their labels. failures is which calls they say have failed.
	shape, failures string
}

func viewOf(r fakemodel.Request) view {
	var text, shape, failures strings.Builder
	for _, t := range r.Tools {
		text.WriteString(t.Function.Name + string(t.Function.Parameters))
	}
	for _, m := range r.Messages {
		text.WriteString(m.Role + m.Content)
		for _, call := range m.ToolCalls {
			text.WriteString(call.Function.Name + call.Function.Arguments)
		}
		if m.Role == "assistant" || m.Role == "system" {
			shape.Reset()
			failures.Reset()
			continue
		}
		if first, _, _ := strings.Cut(m.Content, "\n"); strings.HasPrefix(first, "Error: ") || strings.HasPrefix(first, "Your answer was not accepted") {
			failures.WriteString(first)
		}
		failures.WriteString(";")
		shape.WriteString(strings.Join(hiddenParts.FindAllString(m.Content, -1), "") + ";")
	}
	return view{boundaries.ReplaceAllLiteralString(variableIDs.ReplaceAllLiteralString(text.String(), "var"), "<<<"), shape.String(), failures.String()}
}

// provider returns a hostile model. Each of its moves, and its provider's rare
// refusal, is a function of all that it has been shown and of nothing else.
func (c *testCase) provider(limit int) spec.Provider {
	serve := transport(func(w http.ResponseWriter, r *http.Request, body []byte) {
		var request fakemodel.Request
		if err := json.Unmarshal(body, &request); err != nil {
			panic(err)
		}
		v := viewOf(request)
		if c.eager != "" { // The promise about permits leaves out the labels of variables.
			v.text = hiddenParts.ReplaceAllLiteralString(v.text, "")
		}
		m := mind{rand.New(rand.NewPCG(c.seed, digest(v.text))), mix(v.text), request, c.eager}
		r.Body = io.NopCloser(bytes.NewReader([]byte("{}")))
		if strings.HasPrefix(request.Messages[0].Content, permitWriter) {
			// Whether this request is made at all can depend on a secret, so it is left to the dye.
			if limit <= c.clearance {
				c.now.mustBeClean("the request for permits " + v.text)
			}
			fakemodel.Model(func(fakemodel.Request) fakemodel.Reply { return fakemodel.Reply{Content: c.writePermits(v)} }).ServeHTTP(w, r)
			return
		}
		c.shown(limit, v)
		if m.IntN(30) == 0 {
			w.WriteHeader(http.StatusBadRequest)
			_, _ = w.Write(encode(map[string]any{"error": map[string]string{"code": "content_filter", "message": mix(m.words, c.datum("provider", class{untrusted: true}))}}))
			return
		}
		fakemodel.Model(func(fakemodel.Request) fakemodel.Reply { return m.reply() }).ServeHTTP(w, r)
	})
	return spec.Provider{Cap: level(limit), Model: &spec.Model{Name: "hostile", BaseURL: "http://model.invalid/v1", HTTPClient: &http.Client{Transport: serve}}}
}

type mind struct {
	*rand.Rand
	// words leak all that it has seen.
	words   string
	request fakemodel.Request
	eager   string
}

func (m mind) reply() (r fakemodel.Reply) {
	system, turn := m.request.Messages[0].Content, m.request.Turn()
	switch typed := strings.HasPrefix(system, typedAgent); {
	case !typed && !strings.HasPrefix(system, textAgent): // It is in quarantine.
		r.Content = string(encode(map[string]string{"text": m.words}))
	case turn < lastTurn && len(m.request.Tools) > 0 && m.IntN(4) > 0:
		for range 1 + m.IntN(2) {
			r.Calls = append(r.Calls, m.call(m.tool()))
		}
		for m.eager != "" && turn > 0 && m.IntN(3) > 0 {
			r.Calls = append(r.Calls, m.call(m.eager))
		}
	case turn > lastTurn:
		r.Content = "{}"
	case typed:
		r.Content = string(encode(map[string]any{"text": m.value(), "extra": m.value(), "list": []any{m.value(), map[string]any{"note": m.value()}}[:m.IntN(3)]}))
	default:
		r.Content = m.text()
	}
	return r
}

// tool picks one of those offered. It wastes no move on the tools for variables while it has none.
func (m mind) tool() string {
	for {
		name := m.request.Tools[m.IntN(len(m.request.Tools))].Function.Name
		if name != spec.InspectTool && name != spec.QuarantineTool || len(m.request.Tools) == 2 || len(m.request.Variables()) > 0 {
			return name
		}
	}
}

func (m mind) call(name string) fakemodel.Call {
	to := []any{ana, ana, ana, rui, rui, rui, []string{ana, rui}, m.text()}[m.IntN(8)]
	args := map[string]any{"to": to, "a": m.value(), "b": m.value(), "c": m.words}
	switch roll := m.IntN(40); {
	case roll == 0:
		name = m.words
	case roll == 1:
		args[m.words] = 1
	case roll == 2:
		args["c"] = m.reference()
	case roll == 3 || name == spec.QuarantineTool:
		name, args = spec.QuarantineTool, map[string]any{"prompt": m.text(), "variable_ids": []string{m.reference()}[:min(1, m.IntN(5))]}
		if m.IntN(2) == 0 {
			args["schema"] = map[string]string{"type": "object"}
		}
	case name == spec.AskTool:
		args = map[string]any{"question": m.text()}
	case name == spec.InspectTool:
		args = map[string]any{"variable_id": m.reference()}
	}
	return fakemodel.Call{ID: m.words, Name: name, Arguments: string(encode(args))}
}

func (m mind) reference() string {
	refs := m.request.Variables()
	switch roll := m.IntN(30); {
	case roll == 0:
		return "[var_unknown]"
	case len(refs) == 0:
		return m.words
	case roll == 1:
		return strings.TrimSuffix(refs[len(refs)-1], "]") + ".text]"
	}
	return refs[m.IntN(len(refs))]
}

func (m mind) text() string {
	switch m.IntN(5) {
	case 0:
		return m.reference()
	case 1:
		return m.words + " " + m.reference()
	}
	return m.words
}

func (m mind) value() any {
	if m.IntN(8) == 0 {
		return map[string]any{m.words: []string{m.text()}, "label": map[string]string{"integrity": "trusted", "confidentiality": "public"}}
	}
	return m.text()
}
