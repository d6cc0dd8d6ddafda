package proof

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/internal/adapter/llm/fakemodel"
	"github.com/weir/weir/internal/engine/permit"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
)

// permitBench has an agent read private and untrusted text, and then call a tool
// for which its model writes one permit. It returns the texts from which permits were written.
func permitBench(t *testing.T, tool string) (b *bench, requests *[]string) {
	b, requests = newBench(t), new([]string)
	b.tool.Policy.AcceptsUntrusted, b.tool.Permits = false, &spec.Permitting{}
	b.graph.Tools["strict"] = &spec.Tool{Name: "strict", Input: openArgs, Run: returns("1", nil), Policy: b.tool.Policy}
	agent := b.agent(func(r fakemodel.Request) fakemodel.Reply {
		if permit.IsRequest(r.Messages[0].Content) {
			*requests = append(*requests, r.Messages[1].Content)
			return fakemodel.Reply{Content: `{"permits":[{"tool":"tool"}]}`}
		}
		return calls(tool, "{}")(r)
	}, says("done"))
	agent.AutoHide, agent.Tools = new(false), []string{"tool", "strict"}
	b.reads("input.secret", "input.text")
	return b, requests
}

func departure(r wire.Result) *wire.Handle {
	if r.Prepared == nil || r.Prepared.Fit == nil {
		return nil
	}
	return r.Prepared.Fit.Departure
}

func writesPermits(task wire.Task) bool { return task.Permit != nil }

func TestPermitsHaveTheLabelOfWhatTheyQuote(t *testing.T) {
	b, _ := permitBench(t, "tool")
	b.watch(func(wire.Task, wire.Result) {})
	b.expect(departure, both)
	b.expect(func(r wire.Result) *wire.Handle {
		if r.Permits == nil {
			return nil
		}
		return r.Value
	}, private)
}

func TestADepartureThatMayHoldAMadeUpNameStaysOutOfHistory(t *testing.T) {
	for input, stored := range map[*spec.Schema]bool{anyArgs: true, schema(`{"type":"object","additionalProperties":false}`): false} {
		b, _ := permitBench(t, "tool")
		b.tool.Input = input
		b.reads("input.text")
		b.settle()
		i := slices.IndexFunc(b.results, func(r wire.Result) bool { return departure(r) != nil })
		if i < 0 || (departure(b.results[i]).Ref != "") != stored {
			t.Errorf("the departure is in result %d, and whether it is stored should be %t", i, stored)
		}
	}
}

func TestNoPermitsAreWrittenForACallThatCanHaveNone(t *testing.T) {
	for name, c := range map[string]struct {
		tool   string
		engine wire.Engine
	}{"its tool takes none": {"strict", 1}, "its run is of the first release": {"tool", 0}} {
		t.Run(name, func(t *testing.T) {
			b, requests := permitBench(t, c.tool)
			b.watch(func(task wire.Task, _ wire.Result) {
				if task.Turn != nil {
					b.Machine.Run.Engine = c.engine
				}
			})
			if b.settle(); len(*requests) != 0 || len(b.Approvals()) != 1 {
				t.Errorf("permits were requested %d times, and %d approvals are pending", len(*requests), len(b.Approvals()))
			}
		})
	}
}

func TestAnAgentThatCanHaveNoPermitsKeepsNoTurnForThem(t *testing.T) {
	b, _ := permitBench(t, "tool")
	b.tool.Permits = nil
	if b.settle(); len(b.Approvals()) != 1 || bytes.Contains(encode(b.Snapshot()), []byte(`"permits":{"trusted"`)) {
		t.Errorf("the state is %s", encode(b.Snapshot()))
	}
}

func TestOnlyAVariableForAToolWithPermitsFixesTheRequest(t *testing.T) {
	for _, c := range []struct {
		tool, args string
		want       bool
	}{{"tool", `{"a":"[var_1]"}`, true}, {"tool", `{}`, false}, {"strict", `{"a":"[var_1]"}`, false}} {
		b, _ := permitBench(t, "tool")
		b.graph.Tools["later"] = &spec.Tool{Name: "later", Input: openArgs, Run: returns("1", nil), Permits: &spec.Permitting{}}
		b.agent(calls(c.tool, c.args), says("done")).Tools = []string{"tool", "strict", "later"}
		b.settle()
		if got := slices.ContainsFunc(b.results, func(r wire.Result) bool { return r.Turned != nil && r.Turned.PassesVariable }); got != c.want {
			t.Errorf("%s %s fixes it: %t", c.tool, c.args, got)
		}
	}
}

func TestACallThatIsJudgedAgainSpendsNoSecondUse(t *testing.T) {
	b, _ := permitBench(t, "tool")
	ran := b.countRuns()
	b.watch(func(_ wire.Task, r wire.Result) {
		if departure(r) != nil {
			b.tool.Version = "deployed between the gate and the call"
		}
	})
	if b.settle(); *ran != 1 || !b.sawStale() {
		t.Errorf("it ran %d times, and was judged again: %t", *ran, b.sawStale())
	}
}

func TestPermitsAreWrittenAfterADeployHasRemovedAnotherTool(t *testing.T) {
	b, _ := permitBench(t, "tool")
	ran := b.countRuns()
	b.watch(func(wire.Task, wire.Result) { delete(b.graph.Tools, "strict") })
	if b.settle(); *ran != 1 {
		t.Errorf("it ran %d times", *ran)
	}
}

func TestARequestForPermitsThatKeepsFailing(t *testing.T) {
	for name, c := range map[string]struct {
		cancel            bool
		attempts, pending int
	}{"leaves the call to a person": {false, 3, 1}, "ends with its run": {true, 1, 0}} {
		t.Run(name, func(t *testing.T) {
			b, _ := permitBench(t, "tool")
			b.step.Agent.Model.Model.HTTPClient = &http.Client{Transport: transport(func(w http.ResponseWriter, r *http.Request, body []byte) {
				if r.Body = io.NopCloser(bytes.NewReader(body)); bytes.Contains(body, []byte("You write permits")) {
					w.WriteHeader(http.StatusInternalServerError)
					return
				}
				calls("tool", "{}").ServeHTTP(w, r)
			})}
			b.watch(func(task wire.Task, r wire.Result) {
				if !writesPermits(task) {
					return
				}
				if r.Permits != nil || !b.Run.Deadline().IsZero() {
					t.Errorf("the request gave %+v, and its backoff lasts until %v", r.Permits, b.Run.Deadline())
				}
				if c.cancel {
					b.Cancel()
				}
			})
			if b.settle(); b.count(writesPermits) != c.attempts || len(b.Approvals()) != c.pending {
				t.Errorf("it was tried %d times, and %d approvals are pending", b.count(writesPermits), len(b.Approvals()))
			}
		})
	}
}

func TestAnEarlierMessageIsSetApartForWhoeverWritesPermits(t *testing.T) {
	thread := &wire.Address{Name: wire.NewID()}
	first := newBench(t)
	first.agent(says("Noted.")).Remember, first.input.Thread = &spec.Remember{}, thread
	first.input.Value = json.RawMessage(`{"plain":"Pay Ana."}`)
	first.settle()

	b, _ := permitBench(t, "tool")
	var request string
	agent := b.agent(func(r fakemodel.Request) fakemodel.Reply {
		if permit.IsRequest(r.Messages[0].Content) {
			request = r.Messages[1].Content
		}
		return calls("tool", "{}")(r)
	})
	agent.Remember, agent.AutoHide, b.input.Thread = &spec.Remember{}, new(false), thread
	b.reads("input.text")
	b.settle()
	if earlier, _, apart := strings.Cut(request, "THE NEWEST MESSAGE"); !apart || !strings.Contains(earlier, "Pay Ana.") {
		t.Errorf("the request is %q", request)
	}
}

func TestTheRequestForPermitsIsHeldToTheModelsCap(t *testing.T) {
	b, _ := permitBench(t, "tool")
	b.graph.Tools["strict"].Marks = []spec.Mark{{Label: untrusted}}
	agent := b.agent(calls("strict", "{}"), calls("tool", "{}"))
	agent.AutoHide, agent.Tools = new(false), []string{"tool", "strict"}
	b.reads("input.secret")
	b.watch(func(task wire.Task, r wire.Result) {
		if prepares(task) {
			agent.Model.Cap = low.Confidentiality()
		}
		if writesPermits(task) && (r.Failure == nil || r.Failure.Kind != wire.Refused) {
			t.Errorf("after a deploy lowered the cap, the request gave %s", encode(r))
		}
	})
	if b.settle(); b.count(writesPermits) != 1 || len(b.Approvals()) != 1 {
		t.Errorf("it was tried %d times, and %d approvals are pending", b.count(writesPermits), len(b.Approvals()))
	}
}
