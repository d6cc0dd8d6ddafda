package a2aapi

import (
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/gateway"
	"github.com/weir/weir/security"
)

func TestAClientsArtifactHoldsOneWholeDraft(t *testing.T) {
	piece := func(message, text string) gateway.Event {
		return gateway.Event{Type: wire.StreamText, Message: message, Text: text}
	}
	untrusted := piece("a", "Sun ")
	untrusted.Label = security.NewLabel(security.Untrusted, security.Public)
	d, task, shown := drafts{replies: map[string]*draft{}}, &a2a.Task{}, ""
	apply := func(update *a2a.TaskArtifactUpdateEvent) {
		if update != nil && !update.Append {
			shown = ""
		}
		if update != nil {
			shown += update.Artifact.Parts[0].Text()
		}
	}
	d.note(untrusted) // It came before the client did.
	for _, step := range []struct {
		event gateway.Event
		want  string
	}{
		{piece("a", "in "), "Sun in "},
		{piece("b", "Rain"), "Rain"},
		{piece("a", "Faro"), "Sun in Faro"},
		{gateway.Event{Type: wire.StreamWithdraw, Message: "b"}, "Sun in Faro"},
		{piece("a", "."), "Sun in Faro."},
		{gateway.Event{Type: wire.StreamWithdraw, Message: "a"}, ""},
		{piece("c", "Fog"), "Fog"},
	} {
		update := d.update(task, step.event)
		if apply(update); shown != step.want {
			t.Errorf("after %+v the client shows %q, want %q", step.event, shown, step.want)
		}
		if step.event.Text != "" && step.event.Message == "a" && update.Artifact.Metadata[wire.LabelsExtension].(wire.Labelled).Label != untrusted.Label {
			t.Errorf("%q has lost the label of its first piece", shown)
		}
	}
	if apply(d.finish(task)); shown != "" {
		t.Errorf("a task that ended with no output leaves the draft %q", shown)
	}
}
