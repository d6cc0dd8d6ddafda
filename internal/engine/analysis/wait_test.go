package analysis_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/engine/analysis"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/security"
)

func TestWaitingIsNotWarnedOfAsALeak(t *testing.T) {
	g, err := graph.New[string, string]("waits", graph.Input(security.Trusted),
		graph.Wait[string]("paid", "paid", 0), graph.Agent("agent", "Ask.", graph.AskUser(0)), graph.Edge("paid", "agent"))
	if err != nil {
		t.Fatal(err)
	}
	if warnings := analysis.Check(spec.Of(g)).Warnings; len(warnings) > 0 {
		t.Errorf("got %+v", warnings)
	}
}

type request struct {
	ID   string `json:"id"`
	Note string `json:"note" weir:"untrusted"`
	Card string `json:"card" weir:"private"`
}

type topic struct {
	Topic string `json:"topic"`
}

func TestWaitsAndInnerAgents(t *testing.T) {
	type options = []graph.Option
	code := func(context.Context, struct{}) (string, error) { return "", nil }
	pay := graph.Tool("pay", "", code, graph.Returns(security.Trusted, security.Public))
	vault := graph.Tool("vault", "", code, graph.Returns(security.Trusted, security.Private), graph.AcceptsUntrusted(), graph.Cap(security.Private))
	post := graph.Tool("post", "", func(context.Context, topic) (string, error) { return "", nil }, graph.AcceptsUntrusted())
	inner := func(name string, tools ...graph.AgentOption) *graph.ToolDef {
		return graph.AgentTool[topic](name, "", "Go.", tools...)
	}
	id := graph.With("topic", "input.id")
	then := func(first graph.Option, second graph.Option) options {
		return options{first, second, graph.Edge("first", "second")}
	}
	posts := graph.Step("second", post, graph.With("topic", "first"))
	for name, c := range map[string]struct {
		graph options
		want  string
	}{
		"an inner agent's tools are sinks":          {options{graph.Step("first", inner("helper", pay), id)}, "helper > pay: may ask, for untrusted_context"},
		"an inner agent starts at the call's label": {options{graph.Step("first", inner("helper", post), graph.With("topic", "input.card"))}, "helper > post: may ask, for confidentiality"},
		"an inner agent with public data":           {options{graph.Step("first", inner("helper", post), id)}, "helper > post: runs"},
		"an answer has what its agent read":         {then(graph.Step("first", inner("helper", vault), id), posts), "second > post: may ask, for confidentiality"},
		"an answer goes up through each caller":     {options{graph.Agent("first", "Go.", id, post, inner("outer", inner("helper", vault)))}, "first > post: may ask, for confidentiality"},
		"a label goes down through each caller":     {options{graph.Agent("first", "Go.", id, vault, inner("outer", inner("helper", post)))}, "helper > post: may ask, for confidentiality"},
		"a fixed sleep controls nothing":            {then(graph.Sleep("first", 1), graph.Step("second", pay)), "second > pay: runs"},
		"a chosen sleep controls what follows":      {then(graph.SleepUntil("first", "input.note"), graph.Step("second", pay)), "second > pay: always asks, for untrusted_context"},
		"a private time is held":                    {options{graph.SleepUntil("first", "input.card")}, "first: always asks, for confidentiality"},
		"an event is labelled as declared":          {then(graph.Wait[string]("first", "paid", 0, graph.Returns(security.Trusted, security.Private)), posts), "second > post: always asks, for confidentiality"},
		"an answer is labelled as the input":        {options{graph.Agent("first", "Go.", id, graph.AskUser(0), post)}, "first > post: may ask, for confidentiality"},
		"a question has no cap without HTTP":        {options{graph.Agent("first", "Go.", graph.AskUser(0))}, "first > ask_user: runs"},
		"a question is capped over HTTP":            {options{graph.Agent("first", "Go.", graph.AskUser(0))}, "  may be blocked: first > ask_user"},
		"a question is capped for a trusted caller": {options{graph.TrustCallers("friend"), graph.Agent("first", "Go.", graph.AskUser(0))}, "first > ask_user: may be blocked, for confidentiality"},
		"an agent that forgets":                     {options{graph.Agent("first", "Go.", id, post)}, "first > post: runs"},
		"an agent remembers all of the input":       {options{graph.Agent("first", "Go.", id, post, graph.Remember(0))}, "first > post: may ask, for confidentiality"},
	} {
		t.Run(name, func(t *testing.T) {
			g := must(graph.New[request, any]("waits", append(c.graph, graph.Input(security.Trusted))...))
			report, text := analysis.Check(spec.Of(g)), &strings.Builder{}
			if err := report.WriteText(text, false); err != nil || !strings.Contains(text.String(), "\n"+c.want) {
				t.Errorf("want %q in\n%s%v", c.want, text, err)
			}
			if slices.ContainsFunc(report.Warnings, func(w analysis.Warning) bool { return strings.HasPrefix(w.ID, "unused") }) {
				t.Errorf("got %+v", report.Warnings)
			}
			drawn := analysis.Mermaid(spec.Of(g))
			for tool := range spec.Of(g).Tools {
				if !strings.Contains(drawn, tool) {
					t.Errorf("%s is not in\n%s", tool, drawn)
				}
			}
		})
	}
}
