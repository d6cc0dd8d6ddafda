package wire

import "github.com/weir/weir/security"

// GateStep names the tasks that prepare a call for the gate. No declared name has brackets.
const GateStep = "(gate)"

// UndoStep names the compensation of a tool's call.
func UndoStep(tool string) string { return tool + " (undo)" }

// OutStep names the line on Temporal's timeline that says which label a step gave.
func OutStep(l security.Label) string {
	return "(out " + l.Integrity().String() + "/" + l.Confidentiality().String() + ")"
}

// StepFailed is the type of the activity error that holds the [Result] of a turn or a call that failed.
const StepFailed = "StepFailed"

// ActivityName returns the activity type of a graph's step or, for no step, of all its other tasks.
func ActivityName(graph, step string) string {
	if step == "" {
		return graph + ":weir"
	}
	return graph + "." + step
}
