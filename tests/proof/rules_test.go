package proof

import (
	"testing"
	"time"

	"github.com/weir/weir/activities"
	"github.com/weir/weir/internal/engine/interp"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/security"
)

func TestLabelsOfABoundArgumentAreNotWaivedWithALaterOne(t *testing.T) {
	d := security.Judge(security.Policy{OnViolation: security.Block}, security.Call{
		Check:     security.CheckAllow,
		Arguments: []security.Argument{{Name: "a", Label: untrusted, Bound: true}, {Name: "b", Label: untrusted}},
	})
	if d.Outcome != security.Blocked {
		t.Errorf("the decision is %+v", d)
	}
}

func TestLabelsThatAddNothingAreNotStored(t *testing.T) {
	at := security.Hop{Node: "n"}
	v := security.Array([]security.Value{security.Text("x", security.Source(private, at))}, security.Source(both, at))
	if got, want := encode(v), encode(security.NewValue(v.JSON(), v.Container())); string(got) != string(want) {
		t.Errorf("got %s, want %s", got, want)
	}
}

// A queue is a host whose tasks the test performs.
type queue []queued

type queued struct {
	task wire.Task
	done func(*wire.Result)
}

func (*queue) Now() time.Time { return time.Unix(0, 0) }

func (q *queue) Start(task wire.Task, _ interp.How, done func(*wire.Result)) func() {
	*q = append(*q, queued{task, done})
	return func() {}
}

// Grants themselves are tested with the auth service. Here every one is valid.
func TestLabelsOfASignedApproval(t *testing.T) {
	b, q := newBench(t), new(queue)
	b.graph.Security.SignedApprovals, b.tool.Policy.AcceptsUntrusted = true, false
	b.reads("input.text")
	if err := b.graph.Build(); err != nil {
		t.Fatal(err)
	}
	key, do := wire.NewID(), activities.New(b.env)
	m := interp.New(q, key, key, b.graph.Name, b.input.Value)
	settle := func() {
		for m.Advance(); len(*q) > 0; m.Advance() {
			next := (*q)[0]
			*q = (*q)[1:]
			r := must(do(t.Context(), next.task))
			if next.task.Verify != nil {
				r.Approver = "approver"
			}
			next.done(&r)
		}
	}
	settle()
	m.Decide(wire.Decision{ID: m.Approvals()[0].ID, Approve: new(true), Grant: "grant"})
	if settle(); m.Run.Status != wire.Completed {
		t.Errorf("the run is %s", m.Run.Status)
	}
}
