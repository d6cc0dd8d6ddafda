package activities

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/weir/weir/internal/engine/permit"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/security"
)

// exchange returns an earlier message as the agent is to see it: its own turns, word
// for word, as far as it may see them, or else the input; and then how the run ended.
// It is nil for a run that never accepted its input.
func (m *memory) exchange(ctx context.Context, run wire.Run) *store.Turn {
	input, err := m.Store.Resolve(ctx, run.Key, wire.Handle{Ref: store.InputRow})
	if err != nil {
		if !errors.Is(err, store.ErrNotFound) {
			m.fail(err)
		}
		return nil
	}
	p := m.newPrompt()
	hidden := p.ownTurns(ctx, run)
	if len(p.Messages) == 0 {
		p.showInputs(map[string]security.Value{spec.InputRoot: input})
	}
	last := p.Messages[len(p.Messages)-1]
	if answered := last.Role == wire.AssistantRole; !answered || !m.hasLastWord() {
		p.showEnding(ctx, run, input.Taint(), hidden)
	}
	p.Context = p.reader.Context
	return &p.Turn
}

// ownTurns copies the agent's turns of an earlier run, up to the first whose
// context it may not see. It returns that one and all after it.
func (p *prompt) ownTurns(ctx context.Context, run wire.Run) (hidden transcript) {
	if run.Thread == nil {
		return nil
	}
	for _, routing := range run.Thread.Routing {
		if !p.reader.Hides(routing) {
			p.reader.Context = p.reader.Context.Join(security.Source(routing, threadHop))
		}
	}
	for _, conversation := range run.Thread.Transcripts {
		if conversation.Node != p.Node {
			continue
		}
		p.CopiedFrom = store.RowRef{Run: run.Key, ID: conversation.Head}
		turns := p.chain(ctx, run.Key, conversation.Head)
		shown := slices.IndexFunc(turns, func(t *store.Turn) bool { return len(hidden) > 0 || p.reader.Hides(t.Context.Label()) })
		if shown < 0 {
			shown = len(turns)
		}
		for _, turn := range turns[:shown] {
			p.copyTurn(ctx, run.Key, turn)
		}
		if hidden = append(hidden, turns[shown:]...); shown == 0 {
			continue
		}
		// The model may never have read that its last answer was rejected, which can depend on hidden data.
		if last := len(p.Messages) - 1; p.Messages[last].Role == wire.UserRole {
			p.Messages = p.Messages[:last]
		}
		for _, call := range turns[:shown].calls() { // Providers want each call answered.
			p.Messages = append(p.Messages, wire.Message{Role: wire.ToolRole, CallID: call.ID, Content: "The result of this call is not shown."})
		}
	}
	return hidden
}

func (p *prompt) copyTurn(ctx context.Context, run string, turn *store.Turn) {
	for _, m := range turn.Messages {
		m.InputTokens = 0 // After a summary, a lower count would look as if the provider had cut the request.
		p.Messages = append(p.Messages, m)
	}
	p.reader.Context = p.reader.Context.Join(turn.Context)
	maps.Copy(p.Variables, turn.Variables)
	for tool, results := range turn.Results {
		for _, h := range results {
			v, err := p.Store.Resolve(ctx, run, h)
			p.fail(err)
			p.Results[tool] = append(p.Results[tool], wire.Handle{Value: v})
		}
	}
}

// hasLastWord reports whether the agent's answer is always the run's output, with nothing to run after it.
func (m *memory) hasLastWord() bool {
	out := m.Graph.Output
	return out.Computed == nil && out.Root == m.Node && !slices.ContainsFunc(m.Graph.Edges, func(e *spec.Edge) bool { return e.From == m.Node })
}

// showEnding says how an earlier run ended. Any data in that run may have decided
// it, so it has the run's whole label. Where that is hidden, the model gets the
// same two variables whatever happened: the output or the error, and its hidden turns.
func (p *prompt) showEnding(ctx context.Context, run wire.Run, input security.Taint, hidden transcript) {
	label := input
	for _, turn := range hidden {
		label = label.Join(turn.Context)
	}
	label = label.Join(security.Source(run.Label, threadHop))
	ending := security.Text("(This message was cancelled. Its calls were undone, where they can be.)", label)
	switch {
	case run.Output != nil:
		output, err := p.Store.Resolve(ctx, run.Key, *run.Output)
		p.fail(err)
		ending = output.Raise(label)
	case run.Status != wire.Cancelled && run.Failure != nil:
		ending = security.Text("(This message failed: "+run.Failure.Message+". Its calls may have been undone.)", label)
	case run.Status != wire.Cancelled:
		ending = security.Text("(This message was never finished.)", label)
	}

	last, said := p.Messages[len(p.Messages)-1], wire.Message{Role: wire.AssistantRole}
	if p.reader.Hides(label.Label()) {
		steps := security.Text(permit.Conversation(hidden.messages()), label)
		said.Content = "(The reply to this message is hidden: " + string(p.hide(ending, "unknown", "reply", false)) +
			" So are any further steps: " + string(p.hide(steps, "unknown", "steps", false)) + ")"
	} else {
		e := p.excerpt(p.view("reply", false).Show(ending), 0)
		said.Content, said.Cut = e.part.String()+p.rest(e, &ending), e.cut()
	}
	if last.Role == wire.AssistantRole {
		if last.Content == said.Content {
			return
		}
		said.Role, said.Content = wire.UserRole, "(Not a new message. After your answer, the last one ended with this.)\n"+said.Content
	}
	p.Messages = append(p.Messages, said)
}
