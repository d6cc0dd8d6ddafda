package yamlgraph

import (
	"testing"
	"time"

	"github.com/weir/weir/internal/engine/spec"
)

func withModel(options string) string {
	return "graph: g\ninput: {integrity: trusted}\nmodels:\n  m: {name: x, " + options + "}\nnodes:\n  a: {agent: {instructions: Help., model: m}}\n"
}

func TestAModelsOptions(t *testing.T) {
	t.Setenv("EFFORT", "low")
	g := load(t, withModel(`api: responses, reasoning_effort: "${EFFORT}", timeout: 90s, text_only: true, shown_bytes: 8000, extra_body: {seed: 9007199254740993}`))
	want := spec.Model{
		Name: "x", API: "responses", ReasoningEffort: "low", Timeout: 90 * time.Second,
		TextOnly: true, ShownBytes: 8000, ExtraBody: `{"seed":9007199254740993}`,
	}
	if got := *spec.Of(g).Node("a").Agent.Model.Model; got != want {
		t.Errorf("got %+v", got)
	}
	for option, problem := range map[string]string{
		"api: chat":                  "chat_completions or responses",
		"reasoning_effort: very low": "one lower-case word",
		"timeout: 3h":                "at most 2h",
		"shown_bytes: 10":            "at least 1000",
		"extra_body: {messages: []}": "must not set messages",
		"extra_body: seed":           "expected keys with values",
	} {
		_, err := try(t, withModel(option))
		wantProblems(t, err, `:4: models.m.*`+problem)
	}
}
