package main

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/graph/yamlgraph"
	"github.com/weir/weir/weirtest"
)

func planTwoMeals[In, Out any](t *testing.T, g *graph.Graph[In, Out], first, second In) {
	thread := weirtest.NewThread(t, g)
	r := thread.Send(first, weirtest.Script(
		weirtest.Call("ask_user", weirtest.Args{"question": "How many will eat?"}),
		weirtest.Answer("Make a risotto."),
	))
	if !slices.Equal(r.Questions(), []string{"How many will eat?"}) {
		t.Fatalf("it asked %q", r.Questions())
	}
	r.Answer("Seven of us").WantCompleted()

	r = thread.Send(second, weirtest.Script(weirtest.Answer("Bake two tarts."))).WantCompleted()
	if !strings.Contains(r.Requests[0], "Seven of us") {
		t.Errorf("the model was not shown the earlier answer: %s", r.Requests[0])
	}
}

func TestInGo(t *testing.T) {
	g, err := cook()
	if err != nil {
		t.Fatal(err)
	}
	planTwoMeals(t, g, Message{"What shall I cook?"}, Message{"And for dessert?"})
}

func TestInYAML(t *testing.T) {
	g, err := yamlgraph.Load(t.Context(), "cook.yaml")
	if err != nil {
		t.Fatal(err)
	}
	defer g.Close()
	planTwoMeals(t, g, json.RawMessage(`"What shall I cook?"`), json.RawMessage(`"And for dessert?"`))
}

func TestTheTutorialShowsThisYAML(t *testing.T) {
	file, err := os.ReadFile("cook.yaml")
	if err != nil {
		t.Fatal(err)
	}
	_, shown, _ := strings.Cut(string(file), "\n")
	if page, err := os.ReadFile("../../docs/chat.md"); err != nil || !strings.Contains(string(page), shown) {
		t.Errorf("docs/chat.md does not show cook.yaml: %v", err)
	}
}
