package workflows

import (
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/weir/weir/internal/engine/interp"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/security"
)

// labelIn returns the label of all that a step is given, hidden values too.
// Weir's own work is no step, and shows no label.
func labelIn(t wire.Task) (_ security.Label, isStep bool) {
	var scope wire.Scope
	label := t.Label.Label().Join(t.ArgumentLabel())
	switch {
	case t.Turn != nil:
		scope = t.Turn.Scope
		for _, o := range t.Turn.Outcomes {
			if label = label.Join(o.Label.Label()); o.Value != nil {
				label = label.Join(o.Value.Label())
			}
		}
	case t.Select != nil:
		scope = t.Select.Scope
	case t.Call == nil:
		return label, false
	}
	return label.Join(scope.Label()), true
}

// labelOut returns the label of what a step gave: its value, or else a turn's context.
func labelOut(t wire.Task, r wire.Result) (_ security.Label, gave bool) {
	switch {
	case r.Value != nil:
		return r.Value.Label(), true
	case r.Turned != nil:
		return t.Label.Join(r.Turned.Context).Label(), true
	}
	return security.Label{}, false
}

// summary is what the Temporal UI shows beside an activity, as Markdown. One with a name of its own needs none here.
func summary(task wire.Task, how interp.How, named bool) string {
	label, isStep := labelIn(task)
	switch {
	case !isStep:
		return markdown(how.Name)
	case named:
		return "in " + label.String()
	}
	return markdown(how.Name) + " · in " + label.String()
}

// showLabelOut adds a line to the timeline if a step gave another label than it was
// given. A summary cannot say so, since it is fixed before the step runs.
func (d *driver) showLabelOut(ctx workflow.Context, task wire.Task, how interp.How, r wire.Result) {
	in, isStep := labelIn(task)
	if out, gave := labelOut(task, r); isStep && gave && out != in {
		ctx, _ = workflow.NewDisconnectedContext(ctx)
		ctx = workflow.WithLocalActivityOptions(ctx, workflow.LocalActivityOptions{
			ScheduleToCloseTimeout: time.Minute, Summary: markdown(how.Name) + " · out " + out.String(),
		})
		// The timeline draws no cheaper event than this activity, which does nothing.
		_, _ = d.budget.runLocal(ctx, func() workflow.Future {
			return workflow.ExecuteLocalActivity(ctx, wire.ActivityName(d.graph, wire.OutStep(out)))
		})
	}
}
