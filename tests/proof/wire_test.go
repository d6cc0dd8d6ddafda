package proof

import (
	"testing"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/security"
)

func TestRecordsCombineTheLabelsOfTheirParts(t *testing.T) {
	labelled := func(l security.Label) *wire.Handle {
		return new(wire.Absent(security.Source(l, security.Hop{Node: "n"})))
	}
	approval := wire.Approval{Label: untrusted, Reason: labelled(private)}
	task := wire.Task{Call: &wire.Call{Args: map[string]wire.Handle{"a": *labelled(untrusted), "b": *labelled(private)}}}
	if approval.Shown() != both || task.ArgumentLabel() != both {
		t.Errorf("an approval shows %s and the arguments are %s, want %s", approval.Shown(), task.ArgumentLabel(), both)
	}
}

func TestEffectsStayWithinClearance(t *testing.T) {
	steps := []wire.Step{{Tool: "pay", Call: "1", Event: wire.EventDone}, {Tool: "pay", Call: "2", Event: wire.EventDone, Label: private}}
	if effects, incomplete := wire.Effects(spec.New("g"), wire.Run{Label: private}, steps, security.Public); len(effects) != 1 || !incomplete {
		t.Errorf("a public reader gets %+v, and incomplete is %t", effects, incomplete)
	}
}
