package analysis_test

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/internal/engine/analysis"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/security"
)

// That no run contradicts a report is tested on random graphs, in tests/proof.
// These tests are for the other half: that a report says no more than it must.

var update = flag.Bool("update", false, "rewrite the files in testdata")

var (
	untrusted = security.NewLabel(security.Untrusted, security.Public)
	private   = security.NewLabel(security.Trusted, security.Private)
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func sel(s string) spec.Selector { return must(spec.ParseSelector(s)) }

func inputs(name, from string) map[string]spec.Arg {
	return map[string]spec.Arg{name: {From: sel(from)}}
}

func tool(name string) *spec.Tool {
	return &spec.Tool{
		Name: name, SourceIntegrity: new(security.Trusted),
		Input: must(spec.ParseSchema([]byte(`{"type":"object","additionalProperties":false,"properties":{"to":{},"body":{}}}`))),
		Run:   func(context.Context, json.RawMessage) (json.RawMessage, error) { return nil, nil },
	}
}

// ticket returns a graph in which the node first leads to the node send.
func ticket() *spec.Graph {
	g := spec.New("support")
	g.Input = spec.Input{
		Integrity: new(security.Trusted),
		Schema: must(spec.ParseSchema([]byte(`{"type":"object","required":["id","text","email"],"properties":{` +
			`"id":{},"text":{},"email":{},"items":{"type":"array","items":{"type":"object"}}}}`))),
		Marks: []spec.Mark{
			{Path: security.Path{"text"}, Label: untrusted}, {Path: security.Path{"email"}, Label: private},
			{Path: security.Path{"items", "*", "note"}, Label: untrusted},
		},
	}
	g.Tools["lookup"], g.Tools["mail"] = tool("lookup"), tool("mail")
	g.Nodes, g.Edges = []*spec.Node{{Name: "first", Tool: "lookup"}, {Name: "send", Tool: "mail"}}, []*spec.Edge{{From: "first", To: "send"}}
	return g
}

// stored returns g built, and then without all that encoding drops.
func stored(t *testing.T, g *spec.Graph) (decoded *spec.Graph) {
	t.Helper()
	if err := g.Build(); err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal(must(json.Marshal(g)), &decoded); err != nil {
		t.Fatal(err)
	}
	return decoded
}

func TestPredictions(t *testing.T) {
	type graph = *spec.Graph
	body := func(g graph, from string) { g.Nodes[1].Inputs = inputs("body", from) }
	agent := func(g graph, hide bool) {
		g.Nodes[1].Tool, g.Nodes[1].Agent, g.Security.AutoHide = "", spec.NewAgent("Answer."), hide
		g.Nodes[1].Agent.Tools = []string{"mail"}
		body(g, "input.text")
	}
	for name, c := range map[string]struct {
		set  func(graph)
		want string
	}{
		"a plain field":      {func(g graph) { body(g, "input.id") }, "runs"},
		"an untrusted field": {func(g graph) { body(g, "input.text") }, "always asks untrusted_argument:body"},
		"a private field":    {func(g graph) { body(g, "input.email") }, "always asks confidentiality:body"},
		"no schema to keep the fields apart": {func(g graph) { body(g, "input.id"); g.Input.Schema = nil },
			"may ask untrusted_argument:body confidentiality:body"},
		"block":                             {func(g graph) { body(g, "input.text"); g.Security.OnViolation = security.Block }, "blocked untrusted_argument:body"},
		"dry run":                           {func(g graph) { body(g, "input.text"); g.Security.OnViolation = security.DryRun }, "runs (dry run) untrusted_argument:body"},
		"an argument that may be untrusted": {func(g graph) { body(g, "input.text"); g.Tools["mail"].Policy.UntrustedArguments = []string{"body"} }, "runs"},
		"a check can waive":                 {func(g graph) { body(g, "input.text"); g.Tools["mail"].Check = &spec.Check{} }, "may ask untrusted_argument:body"},
		"but not a bound argument": {func(g graph) {
			g.Tools["mail"].Check, g.Tools["mail"].Binds = &spec.Check{}, map[string]spec.Selector{"to": sel("input.text")}
		}, "always asks untrusted_argument:to"},
		"a check may have no opinion": {func(g graph) {
			body(g, "input.text")
			g.Tools["mail"].Check, g.Security.OnViolation = &spec.Check{}, security.Block
		}, "may be blocked untrusted_argument:body"},
		"an untrusted fact": {func(g graph) {
			g.Tools["mail"].Check, g.Tools["mail"].Facts = &spec.Check{}, map[string]spec.Selector{"wanted": sel("input.text")}
		}, "always asks untrusted_argument:wanted"},
		"a permit": {func(g graph) { agent(g, false); g.Tools["mail"].Permits = &spec.Permitting{} }, "may ask untrusted_context:"},
		"no permit under untrusted control": {func(g graph) {
			agent(g, false)
			g.Tools["mail"].Permits, g.Edges[0].If = &spec.Permitting{}, &spec.Condition{Reads: []spec.Selector{sel("input.text")}}
		}, "always asks untrusted_context:"},
		"readers and no audience": {func(g graph) {
			body(g, "input.email")
			g.Input.Readers, g.Tools["mail"].Policy.Cap = []spec.ReaderRule{{Path: security.Path{"email"}}}, security.Private
		}, "always asks readers:body"},
		"readers and an audience": {func(g graph) {
			body(g, "input.email")
			g.Input.Readers, g.Tools["mail"].Audience = []spec.ReaderRule{{Path: security.Path{"email"}}}, []string{"to"}
		}, "may ask confidentiality:body readers:body"},
		"an edge passes no data": {func(g graph) { g.Tools["lookup"].SourceIntegrity = nil }, "runs"},
		"a result":               {func(g graph) { g.Tools["lookup"].SourceIntegrity = nil; body(g, "first") }, "always asks untrusted_argument:body"},
		"a condition":            {func(g graph) { g.Edges[0].If = &spec.Condition{Reads: []spec.Selector{sel("input.text")}} }, "always asks untrusted_context:"},
		"a loop's condition": {func(g graph) {
			g.Edges = append(g.Edges, &spec.Edge{From: "send", To: "first", Kind: spec.Loop, Max: 2, If: &spec.Condition{Reads: []spec.Selector{sel("input.text")}}})
		}, "may ask untrusted_context:"},
		"an error's text": {func(g graph) {
			g.Edges[0].Kind, g.Security.OnViolation = spec.OnError, security.Block
			body(g, "error.first")
		}, "may be blocked untrusted_argument:body"},
		"an item's plain field":    {func(g graph) { g.Nodes[1].Each = &spec.Each{List: sel("input.items")}; body(g, "item.id") }, "runs"},
		"an item's marked field":   {func(g graph) { g.Nodes[1].Each = &spec.Each{List: sel("input.items")}; body(g, "item.note") }, "may ask untrusted_argument:body"},
		"an agent with hiding off": {func(g graph) { agent(g, false) }, "always asks untrusted_context:"},
		"an agent with hiding on":  {func(g graph) { agent(g, true) }, "may ask untrusted_context: untrusted_argument:body untrusted_argument:to"},
		"a schema that is not known yet": {func(g graph) {
			agent(g, true)
			g.Tools["mail"].Input = must(spec.ParseSchema([]byte(`{"type":"object"}`)))
		}, "may ask untrusted_context: untrusted_argument:*"},
	} {
		t.Run(name, func(t *testing.T) {
			g := ticket()
			c.set(g)
			sinks := analysis.Check(stored(t, g)).Sinks
			mail := sinks[slices.IndexFunc(sinks, func(s analysis.Sink) bool { return s.Tool == "mail" })]
			got := mail.Outcome.String()
			for _, v := range mail.Violations {
				got += " " + string(v.Kind) + ":" + v.Argument
			}
			if got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestTextAndDrawing(t *testing.T) {
	g := ticket()
	g.Security.TrustLabels = []string{"portal"}
	g.Tools["lookup"].Confidentiality, g.Tools["lookup"].Policy = new(security.Private), security.Policy{AcceptsUntrusted: true, Cap: security.Private}
	g.Tools["format"] = tool("format")
	g.Tools["format"].Transform, g.Tools["format"].Policy = true, g.Tools["lookup"].Policy // Its only warning is that no node has it.
	g.Tools["refund"], g.Tools["search"] = tool("refund"), tool("search")
	g.Tools["refund"].Check, g.Tools["refund"].Policy.Cap = &spec.Check{}, security.Private
	g.Tools["refund"].Permits, g.Tools["refund"].MaxCalls = &spec.Permitting{Times: 2, Open: []string{"body"}}, 3
	g.Tools["lookup"].Choices, g.Acknowledged = []security.Path{{"*", "id"}}, []string{"unused:format", "unused:gone"}
	g.Tools["search"].Run, g.Tools["search"].SourceIntegrity, g.Tools["search"].Peer = nil, nil, &spec.Peer{Graph: "search"}
	g.Nodes[0] = &spec.Node{Name: "first", Agent: spec.NewAgent("Help.")}
	g.Nodes[0].Agent.Tools, g.Nodes[1].Inputs = []string{"lookup", "refund"}, inputs("body", "first")
	g.Nodes = append(g.Nodes, &spec.Node{Name: "end", Tool: "search"})
	g.Edges[0].If = &spec.Condition{Reads: []spec.Selector{sel("input.id")}}
	g.Edges = append(g.Edges, &spec.Edge{From: "send", To: "end", Kind: spec.OnError}, &spec.Edge{From: "send", To: "first", Kind: spec.Loop, Max: 2})
	g = stored(t, g)

	var text, brief strings.Builder
	if err := errors.Join(analysis.Check(g).WriteText(&text, true), analysis.Check(g).WriteText(&brief, false)); err != nil {
		t.Fatal(err)
	}
	for name, got := range map[string]string{"support.txt": text.String(), "brief.txt": brief.String(), "support.mmd": analysis.Mermaid(g)} {
		path := filepath.Join("testdata", name)
		if *update {
			if err := os.WriteFile(path, []byte(got), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		if want := must(os.ReadFile(path)); got != string(want) {
			t.Errorf("%s is now:\n%s", name, got)
		}
	}
}

func TestNamesStayText(t *testing.T) {
	g := ticket()
	g.Edges[0].If = &spec.Condition{Reads: []spec.Selector{sel("input.id")}}
	g = stored(t, g)
	hostile := "x\"] --> y\n<script>\x1b[2J`%%"
	g.Name, g.Tools["mail"].Name, g.Edges[0].If.Reads[0].Path = hostile, hostile, security.Path{hostile}

	if drawing := analysis.Mermaid(g); strings.Count(drawing, "x#34;#93; --#62; y#10;#60;script#62;#27;#91;2J#96;#37;#37;") != 2 {
		t.Errorf("the drawing is:\n%s", drawing)
	}
	var text strings.Builder
	if err := analysis.Check(g).WriteText(&text, true); err != nil || strings.Contains(text.String(), "\x1b") || strings.Contains(text.String(), "\n<script>") {
		t.Errorf("%v: %q", err, text.String())
	}
}
