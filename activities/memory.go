package activities

import (
	"context"
	"fmt"
	"slices"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/security"
)

// threadHop is the source, in a trail, of what an earlier message left.
var threadHop = security.Hop{Node: "thread"}

// readAhead is how many earlier messages are read at once, by an agent that has missed many.
const readAhead = 100

// A memory is what one agent is shown of its thread, while it is brought up to date.
type memory struct {
	*work
	agent *spec.Agent
	name  string
	// reader is the model before it has been shown anything.
	reader security.Reader
	store.AgentMemory
	// turns runs parallel to Rows, and unsaved are the rows that the store lacks.
	turns   transcript
	unsaved []store.Row
}

func (w *work) remembers(agent *spec.Agent) bool { return w.Thread != nil && agent.Remember != nil }

// remember returns what an agent is shown of the earlier messages, and raises its
// context by that. It is called in the first turn, once the new input is in the prompt.
//
// A context that is still trusted gets nothing untrusted. One that is not has nothing
// to lose, and gets it all. These are two memories, so that the size of untrusted
// text never decides where the trusted one is summarised.
func (p *prompt) remember(ctx context.Context, agent *spec.Agent) (transcript, wire.Result) {
	integrity, thread := p.reader.Context.Label().Integrity(), p.Thread.Key
	m := &memory{
		work: p.work, agent: agent, name: fmt.Sprint(p.Node, " ", integrity, " ", agent.Model.Cap),
		reader: security.Reader{Context: security.Source(security.NewLabel(integrity, security.Public), threadHop), Cap: agent.Model.Cap, AutoHide: true},
	}
	for m.load(ctx); m.Through < p.Thread.Seq-1 && p.fault == nil; m.load(ctx) {
		if r := m.catchUp(ctx); r.Failure != nil {
			return nil, r
		}
	}
	if len(m.Rows) > 0 {
		p.Recalled = &store.Recalled{Thread: thread, Rows: m.Rows}
	}
	for _, turn := range m.turns {
		p.reader.Context = p.reader.Context.Join(turn.Context)
	}
	return m.turns, wire.Result{}
}

// load reads the memory as it is stored. Another attempt at this turn may have written it.
func (m *memory) load(ctx context.Context) {
	stored, err := m.Store.Memory(ctx, m.Thread.Key, m.name)
	m.fail(err)
	m.AgentMemory, m.unsaved = stored, nil
	m.turns = m.recalled(ctx, &store.Recalled{Thread: m.Thread.Key, Rows: stored.Rows})
}

// catchUp adds the next messages, as far as the first that takes a summary, and stores the memory.
func (m *memory) catchUp(ctx context.Context) wire.Result {
	runs, err := m.Store.Messages(ctx, m.Thread.Key, store.Page{Offset: m.Through, Limit: min(readAhead, m.Thread.Seq-1-m.Through)})
	if m.fail(err); len(runs) == 0 {
		return failure(wire.Permanent, "the thread of this run is no longer in the store")
	}
	for _, run := range runs {
		if turn := m.exchange(ctx, run); turn != nil {
			m.replace(len(m.turns), len(m.turns), turn)
		}
		if m.Through++; m.turns.tokens() > m.agent.Remember.Budget() && m.fault == nil {
			if r := m.summarise(ctx); r.Failure != nil {
				return r
			}
			break
		}
	}
	if m.fault == nil {
		m.fail(m.Store.Remember(ctx, m.Thread.Key, m.name, m.AgentMemory, m.unsaved))
	}
	return wire.Result{}
}

// replace puts a new turn in the place of those from i up to j.
func (m *memory) replace(i, j int, turn *store.Turn) {
	turn.Earlier = true
	row, err := store.NewRow(&store.Blob{Turn: turn})
	m.fail(err)
	m.unsaved = append(m.unsaved, row)
	m.turns, m.Rows = slices.Replace(m.turns, i, j, turn), slices.Replace(m.Rows, i, j, row.ID)
}

// newPrompt returns an empty prompt for the agent's model.
func (m *memory) newPrompt() *prompt {
	return &prompt{work: m.work, reader: m.reader, Turn: store.Turn{Variables: map[string]store.Variable{}, Results: map[string][]wire.Handle{}}}
}

// Tokens are estimated, since each provider counts in its own way.
const (
	bytesPerToken    = 4
	tokensPerMessage = 4
	tokensPerImage   = 1000
)

// tokens estimates the size of what is shown. What is hidden does not count.
func (t transcript) tokens() (n int) {
	for _, turn := range t {
		for _, m := range turn.Messages {
			size := len(m.Content)
			for _, call := range m.Calls {
				size += len(call.Name) + len(call.Arguments)
			}
			n += tokensPerMessage + size/bytesPerToken + len(m.Images)*tokensPerImage
		}
	}
	return n
}
