package a2aapi

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
)

// outputID names a task's one artifact: the run's output or, in a stream, its draft.
const outputID = "output"

var ends = map[wire.Status]a2a.TaskState{wire.Completed: a2a.TaskStateCompleted, wire.Failed: a2a.TaskStateFailed, wire.Cancelled: a2a.TaskStateCanceled}

func labelled(l wire.Labelled) map[string]any { return map[string]any{wire.LabelsExtension: l} }

// contextOf gives a run that is in no thread a context of its own.
func contextOf(run wire.Answer) string { return cmp.Or(run.Thread, run.ID) }

// questionOf returns the question that a reply to the run would answer, or nil.
func questionOf(run wire.Answer) *wire.OpenWait {
	if i := slices.IndexFunc(run.Waits, func(w wire.OpenWait) bool { return w.For == spec.ForAnswer }); i >= 0 {
		return &run.Waits[i]
	}
	return nil
}

// taskOf translates what the gateway shows of a run.
func taskOf(run wire.Answer) *a2a.Task {
	task := &a2a.Task{
		ID: a2a.TaskID(run.ID), ContextID: contextOf(run), Metadata: labelled(wire.Labelled{Label: run.Label}),
		Status: a2a.TaskStatus{State: cmp.Or(ends[run.Status], a2a.TaskStateWorking)},
	}
	if !run.Updated.IsZero() {
		task.Status.Timestamp = &run.Updated
	}
	say := func(state a2a.TaskState, about string, l wire.Labelled, said string, more ...*a2a.Part) {
		task.Status.State, task.Status.Message = state, &a2a.Message{
			ID: wire.Digest(run.ID, about, said)[:24], TaskID: task.ID, ContextID: task.ContextID, Role: a2a.MessageRoleAgent,
			Parts: append(a2a.ContentParts{a2a.NewTextPart(said)}, more...), Extensions: []string{wire.LabelsExtension}, Metadata: labelled(l),
		}
	}
	switch question, yours := questionOf(run), slices.IndexFunc(run.Approvals, func(a wire.OpenApproval) bool { return a.Yours }); {
	case run.Withheld:
		say(task.Status.State, "", wire.Labelled{Withheld: true}, "Some or all of the result is above your clearance, and is left out.")
	case question != nil:
		say(a2a.TaskStateInputRequired, question.ID, wire.Labelled{Label: question.Label}, question.Question)
	case yours >= 0:
		a := run.Approvals[yours]
		say(a2a.TaskStateInputRequired, a.ID, wire.Labelled{Label: a.Label},
			fmt.Sprintf(`A call of %s needs your decision. Reply "approve %s" or "deny %[2]s".`, a.Tool, a.ID), a2a.NewDataPart(a))
	case len(run.Approvals) > 0:
		a := run.Approvals[0]
		say(a2a.TaskStateAuthRequired, a.ID, wire.Labelled{Label: a.Label},
			fmt.Sprintf("A call of %s waits for an approver. The task goes on once that is decided.", a.Tool), a2a.NewDataPart(a))
	case run.Queued:
		say(a2a.TaskStateSubmitted, "", wire.Labelled{}, "It waits for the earlier tasks of its context to end.")
	case run.Status == wire.Stalled:
		say(a2a.TaskStateWorking, "", wire.Labelled{}, "It is stalled until an operator resumes it. "+run.Error)
	case run.Error != "":
		say(task.Status.State, "", wire.Labelled{}, run.Error)
	}
	if run.Output != nil {
		l := wire.Labelled{Labels: run.Labels, Withheld: run.Withheld}
		for _, part := range run.Labels {
			l.Label = l.Label.Join(part.Label)
		}
		task.Artifacts = []*a2a.Artifact{artifactOf(partOf(run.Output), l)}
	}
	return task
}

// partOf makes text of a string, and data of all else. The SDKs cannot read a data part of null, so that is empty text.
func partOf(output json.RawMessage) *a2a.Part {
	var said string
	if json.Unmarshal(output, &said) == nil {
		return a2a.NewTextPart(said)
	}
	return &a2a.Part{Content: a2a.Data{Value: output}, MediaType: dataType}
}

func artifactOf(part *a2a.Part, l wire.Labelled) *a2a.Artifact {
	return &a2a.Artifact{ID: outputID, Parts: a2a.ContentParts{part}, Extensions: []string{wire.LabelsExtension}, Metadata: labelled(l)}
}
