package transcript

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/adapter/llm"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/inproc"
	"github.com/weir/weir/security"
	"github.com/weir/weir/security/token"
	"github.com/weir/weir/starter"
)

// metered answers on either API, and always reports the same usage.
func metered(out http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/responses" {
		fmt.Fprint(out, `{"status":"completed","output":[{"type":"message","role":"assistant","content":[{"type":"output_text","text":"done"}]}],
			"usage":{"input_tokens":1000,"input_tokens_details":{"cached_tokens":600},"output_tokens":50,"output_tokens_details":{"reasoning_tokens":30}}}`)
		return
	}
	fmt.Fprint(out, `{"choices":[{"message":{"role":"assistant","content":"done"}}],
		"usage":{"prompt_tokens":1000,"prompt_tokens_details":{"cached_tokens":600},"completion_tokens":50,"completion_tokens_details":{"reasoning_tokens":30}}}`)
}

// At this price, a request to [metered] costs 400×2 + 600×0.5 + 50×10 millionths.
var price, each = &graph.Price{Input: 2, CachedInput: 0.5, Output: 10}, 0.0016

func TestCostAddsUpByModel(t *testing.T) {
	w := newWorld(t, http.HandlerFunc(metered))
	w.model.Price = price
	g := build(agent(), graph.Agent("second", "Go on.", graph.UseModel(graph.Model{Name: "other", API: "responses"})), graph.Edge("helper", "second"))
	first, ctx := w.send(g, `"one"`), t.Context()
	w.send(g, `"two"`)
	w.model.Price = &graph.Price{Input: 2, Output: 10} // A new price changes no earlier run's cost.
	since := time.Now()
	w.run(g, `"three"`)

	want := func(what string, got starter.Cost, n int, total float64) {
		t.Helper()
		main := starter.Usage{Model: "main", Input: n * 1000, Cached: n * 600, Output: n * 50, Reasoning: n * 30}
		other := main
		main.Cost, main.Priced, other.Model = total, true, "other"
		if !slices.Equal(got.Models, []starter.Usage{main, other}) || got.Total != total {
			t.Errorf("%s cost %+v, want %v and %v", what, got, main, other)
		}
	}
	want("the run", must(w.client.RunCost(ctx, first)), 1, each)
	want("the thread", must(w.client.ThreadCost(ctx, must(w.client.Thread(ctx, "talk")))), 2, 2*each)
	want("the graph", must(w.client.GraphCost(ctx, "desk", time.Time{})), 3, 0.0057)
	want("its latest run", must(w.client.GraphCost(ctx, "desk", since)), 1, 0.0025)
	if _, err := w.client.GraphCost(ctx, "another", time.Time{}); !errors.Is(err, starter.ErrNotFound) {
		t.Errorf("a graph with no runs: %v", err)
	}
	if step := must(w.client.Steps(ctx, first, 1))[0]; len(step.Usage) != 1 || step.Usage[0].Cost != each {
		t.Errorf("the step is %+v", step)
	}
}

func TestALimitOnCostStopsARun(t *testing.T) {
	w := newWorld(t, http.HandlerFunc(metered))
	g := build(agent(), graph.Loop("helper", "helper", 10), graph.Limits{Cost: 0.004})
	wantAll(t, fmt.Sprint(w.env(g).Check()), "needs a price")

	w.model.Price = price
	if err := w.env(g).Check(); err != nil {
		t.Fatal(err)
	}
	run := must(w.client.Run(t.Context(), w.run(g, `"hello"`)))
	if run.Error == nil || run.Error.Kind != "limit" || len(w.got) != 3 {
		t.Fatalf("after %d requests, the run is %+v", len(w.got), run)
	}
	wantAll(t, run.Error.Message, "limit of 0.004 in cost")

	_, err := graph.New[string, string]("desk", graph.Input(security.Trusted), agent(), graph.Limits{Cost: -1})
	wantAll(t, fmt.Sprint(err), "an amount of money")
}

func TestThePriceInTheEnvironment(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "key")
	for setting, valid := range map[string]bool{
		`{"input":2,"cached_input":0.5,"output":10}` + "\r\n": true,
		`{"input":2}`: false, `{"input":2,"output":-1}`: false, `{"input":2,"output":10,"cached":1}`: false, `{"input":"$2","output":10}`: false, `2,10`: false, `null`: false,
	} {
		t.Setenv("WEIR_MODEL_PRICE", setting)
		m, _ := llm.FromEnv()
		if err := llm.Check(m); !valid {
			wantAll(t, fmt.Sprint(err), "WEIR_MODEL_PRICE")
		} else if err != nil || *m.Price != *price {
			t.Errorf("%s gave %v, %v", setting, m.Price, err)
		}
	}
}

func TestACalleeThatHasEndedAtOnceIsNotOverlooked(t *testing.T) {
	const callee = "other-abcdefghij0123456789"
	w := newWorld(t, http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if out.Header().Set("Content-Type", "application/json"); r.URL.Path != "/other/invoke" {
			fmt.Fprint(out, `{"access_token":"token","token_type":"Bearer","expires_in":3600}`)
			return
		}
		_, _ = out.Write(must(json.Marshal(wire.Answer{ID: callee, Status: wire.Completed, Output: json.RawMessage(`"done"`)})))
	}))
	env := w.env(build(graph.Step("ask", graph.Peer[query, string]("other", "Answers."), graph.With("text", "input"))))
	env.Tokens = token.NewSource(token.Credentials{AuthURL: w.model.BaseURL, ClientID: "desk", ClientSecret: "secret"})
	env.Peers = map[string]string{"other": w.model.BaseURL}
	r := inproc.Start(env, json.RawMessage(`"hello"`))
	if err := r.Settle(t.Context()); err != nil {
		t.Fatal(err)
	}
	if cost := must(w.client.RunCost(t.Context(), r.Run.ID)); !slices.Equal(cost.Elsewhere, []string{callee}) {
		t.Errorf("the cost of %+v is %+v", r.Run, cost)
	}
}
