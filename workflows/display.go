package workflows

import (
	"fmt"
	"strings"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/security"
)

// maxListed bounds the approvals that a run's details spell out.
const maxListed = 10

// display is what Temporal has been told to show of the run.
type display struct {
	status  wire.Status
	label   security.Label
	details string
}

// show keeps the run's search attributes and current details up to date.
func (d *driver) show() {
	m := d.machine
	now := display{m.Run.Status, m.Run.Label, details(m.Run, m.Approvals())}
	if now.details != d.shown.details {
		workflow.SetCurrentDetails(d.ctx, now.details)
		d.shown.details = now.details
	}
	// Each change costs the server a write, and while a local task runs the next is moments away.
	if m.Begun != nil && m.Begun.SearchAttributes && now != d.shown && !m.Preparing() {
		// It fails only for a value of the wrong type.
		_ = workflow.UpsertTypedSearchAttributes(d.ctx,
			temporal.NewSearchAttributeKeyKeyword(wire.StatusAttribute).ValueSet(string(now.status)),
			temporal.NewSearchAttributeKeyKeyword(wire.IntegrityAttribute).ValueSet(now.label.Integrity().String()),
			temporal.NewSearchAttributeKeyKeyword(wire.ConfidentialityAttribute).ValueSet(now.label.Confidentiality().String()))
		d.shown = now
	}
}

// details says what the run waits for. The UI renders it as Markdown, so it
// holds only declared names and Weir's own words: no value, and no workflow id.
func details(r wire.Run, approvals []wire.Approval) string {
	var b strings.Builder
	fmt.Fprintf(&b, "**%s** · `%s`\n", r.Status, r.Label)
	for _, a := range approvals[:min(len(approvals), maxListed)] {
		fmt.Fprintf(&b, "\n**`%s` waits for approval** until %s.\n\n", a.Tool, a.Expires.Format("2 Jan 2006 15:04 MST"))
		for _, v := range a.Violations {
			fmt.Fprintf(&b, "- **%s**: %s.\n", v.Kind, markdown(v.Explanation))
		}
		if a.Reason != nil || len(a.Violations) == 0 {
			b.WriteString("- Its check asks for a person.\n")
		}
		if who := a.Who(); who != "" {
			fmt.Fprintf(&b, "- It is for %s. Approved so far by %d of %d.\n", markdown(who), len(a.Votes), a.Needs)
		}
		if a.Approvers.Caller {
			continue
		}
		if a.Signed {
			fmt.Fprintf(&b, "\nIt needs a signed decision: use the inbox, or `weir approve %s`.\n", a.ID)
			continue
		}
		fmt.Fprintf(&b, "\nRead its arguments in the inbox, or with `weir approvals`. To approve, send the signal `%s` with this; to deny, change true to false.\n\n```json\n{\"id\": %q,\n \"approve\": true,\n \"by\": \"your name\"}\n```\n", wire.ApprovalSignal, a.ID)
	}
	if more := len(approvals) - maxListed; more > 0 {
		fmt.Fprintf(&b, "\nAnd %d more: see `weir approvals`.\n", more)
	}
	for _, w := range r.Waits[:min(len(r.Waits), maxListed)] {
		switch until := w.Until.Format("2 Jan 2006 15:04 MST"); w.For {
		case spec.ForAnswer:
			fmt.Fprintf(&b, "\n**`%s` waits for an answer** until %s. Read the question with `weir show`, and send the signal `%s`.\n\n```json\n{\"id\": %q,\n \"value\": \"your answer\"}\n```\n", w.Node, until, wire.AnswerSignal, w.ID)
		case spec.ForEvent:
			fmt.Fprintf(&b, "\n**`%s` waits for an event** until %s. Send the signal `%s`.\n\n```json\n{\"name\": %q,\n \"value\": null}\n```\n", w.Node, until, wire.EventSignal, w.Event)
		case spec.ForTime:
			fmt.Fprintf(&b, "\n**`%s` sleeps** until %s.\n", w.Node, until)
		}
	}
	for _, s := range r.Stalls[:min(len(r.Stalls), maxListed)] {
		fmt.Fprintf(&b, "\n**`%s` is stalled:** %s. See `weir resume --help`.\n", s.Node, markdown(s.Failure.Message))
	}
	for _, c := range r.Callees[:min(len(r.Callees), maxListed)] {
		fmt.Fprintf(&b, "\nIt waits for the run `%s`, which is %s.\n", c.ID, c.Status)
	}
	if r.Delay != "" {
		fmt.Fprintf(&b, "\nIt is delayed: %s.\n", markdown(r.Delay))
	}
	return b.String()
}

// markdown escapes what a label's path or a message could make into a link or emphasis.
var markdown = strings.NewReplacer(`\`, `\\`, "`", "\\`", "*", `\*`, "[", `\[`, "<", `\<`).Replace
