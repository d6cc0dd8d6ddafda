package proof

import (
	"cmp"
	"net/http"
	"slices"
	"testing"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/security"
)

// questionQuotesASecret has the tool's check ask a question that is more confidential than the call.
func questionQuotesASecret(b *bench) {
	b.tool.Marks, b.tool.Check = []spec.Mark{{Label: private}}, answers(spec.Verdict{Answer: security.CheckAsk, Reason: "why"})
}

func TestAnApproverMustBeClearedForTheChecksQuestion(t *testing.T) {
	h := hold(t, func(b *bench) { signed(http.StatusOK)(b); questionQuotesASecret(b) })
	h.say(true, h.grant(true))
	h.expect(0, 1)
	h.wantLog("rui " + string(wire.DecisionRefused) + " it needs clearance for private data")
}

func TestAWorkerWithoutKeysTakesNoDecisionThatMustBeSigned(t *testing.T) {
	for _, approve := range []bool{true, false} {
		h := hold(t, func(b *bench) { b.graph.Security.SignedApprovals = true })
		h.say(approve, h.grant(approve))
		if h.expect(0, 1); h.Approvals()[0].ID != h.approval.ID || len(h.Approvals()[0].Rejected) != 1 {
			t.Errorf("the decision %t was taken: %s", approve, encode(h.Approvals()))
		}
	}
}

func TestOnlyTheCallersYesCoversAQuestionForTheCaller(t *testing.T) {
	caller := spec.Approvers{Caller: true}
	if !caller.Covers(caller) || finance.Covers(caller) {
		t.Errorf("the caller covers it: %t; a role does: %t", caller.Covers(caller), finance.Covers(caller))
	}
}

func TestLabelsOfADenialsReason(t *testing.T) {
	for name, c := range map[string]struct {
		set  func(*bench)
		want security.Label
	}{
		"not an untrusted argument's": {func(*bench) {}, low},
		"the context's": {func(b *bench) {
			b.agent(calls("tool", "{}"), says("done")).AutoHide = new(false)
			b.reads("input.text")
		}, untrusted},
		"the check's question's": {questionQuotesASecret, private},
		"that of what the check read": {func(b *bench) {
			b.tool.Confidentiality, b.tool.Check = new(security.Private), answers(spec.Verdict{Answer: security.CheckAsk})
		}, private},
	} {
		for _, kept := range []string{"in the signal", "in the store"} {
			t.Run(name+", "+kept, func(t *testing.T) {
				h := hold(t, func(b *bench) {
					b.agent(withVariable(calling("tool"), `{"a":"[$]"}`), says("done"))
					b.reads("input.text")
					c.set(b)
				})
				d := wire.Decision{ID: h.approval.ID, Approve: new(false), Reason: "at most 40"}
				if kept == "in the store" {
					row := must(store.NewRow(&store.Blob{Supplied: encode(d.Reason)}))
					if err := h.env.Store.Record(t.Context(), h.Machine.Run.Key, nil, row); err != nil {
						t.Fatal(err)
					}
					d.Reason, d.ReasonRow = "", row.ID
				}
				h.Decide(d)
				h.expect(0, 0)
				if got := h.denialsReason(); got != c.want {
					t.Errorf("the reason is %s, want %s", got, c.want)
				}
			})
		}
	}
}

// denialsReason returns the label with which an approver's reason was recorded.
func (h *held) denialsReason() security.Label {
	h.Helper()
	for _, task := range h.tasks {
		if task.Journal == nil {
			continue
		}
		if i := slices.IndexFunc(task.Journal.Steps, func(s wire.Step) bool { return s.Event == wire.EventRefused }); i >= 0 {
			values := task.Journal.Steps[i].Values
			return cmp.Or(values.Reason, values.Failure.Detail).Label()
		}
	}
	h.Fatal("no refusal was recorded")
	return low
}

func TestLabelsOfARefusalByPolicy(t *testing.T) {
	b := newBench(t)
	b.edge.If = when(true, nil, "input.secret")
	b.tool.Policy.Cap, b.tool.OnViolation = security.Public, new(security.Block)
	b.reads("input.text")
	b.then(spec.OnError, "input.plain")
	b.graph.Output = selector("error.step")
	if b.settle(); b.Machine.Run.Output.Label() != private {
		t.Errorf("its text is %s, want the label of the node's control alone", b.Machine.Run.Output.Label())
	}
}

func TestARunOfTheFirstReleaseRecordsARefusalInItsOwnForm(t *testing.T) {
	for engine, byPolicy := range map[wire.Engine]bool{0: false, wire.Latest: true} {
		b := newBench(t)
		b.tool.Policy.Cap, b.tool.OnViolation = security.Public, new(security.Block)
		b.reads("input.secret")
		b.watch(func(task wire.Task, _ wire.Result) {
			if prepares(task) {
				b.Machine.Run.Engine = engine
			}
		})
		if b.settle(); b.Machine.Run.Failure == nil || b.Machine.Run.Failure.ByPolicy != byPolicy {
			t.Errorf("with engine %d the failure is %s", engine, encode(b.Machine.Run.Failure))
		}
	}
}
