package record

import (
	"bytes"
	"cmp"
	"maps"
	"slices"

	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/security"
)

// rowsOf returns, in a fixed order, the ids of the rows that hold one kind of [store.Blob], named as in its JSON.
func (r *Run) rowsOf(kind string) []string {
	opening := []byte(`{"` + kind + `":`)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(r.content)), func(id string) bool { return !bytes.HasPrefix(r.content[id], opening) })
}

func (r *Run) readStaged() {
	for _, id := range slices.Concat(r.rowsOf("input"), r.rowsOf("message")) {
		blob := r.blob(id)
		r.Staged = cmp.Or(blob.Input, blob.Message)
	}
}

// readFirstRelease finds the input and the turns of a run whose steps do not name their rows.
// A conversation goes to a node only if it is the one that fits the node's steps, and fits no other's.
func (r *Run) readFirstRelease() {
	if first := r.Steps[0]; r.Staged != nil && first.Event == wire.EventStarted {
		r.Input = new(security.NewValue(r.Staged.Value, security.Source(first.Label, security.Hop{Node: first.Node})))
	}
	turns := map[string][]*Step{}
	for i := range r.Steps {
		if s := &r.Steps[i]; s.Tool == "" && (s.Event == wire.EventTurn || s.Event == wire.EventDone) {
			turns[s.Node] = append(turns[s.Node], s)
		}
	}
	conversations := r.conversations()
	for _, c := range conversations {
		var nodes []string
		for node, steps := range turns {
			if len(steps) == len(c) {
				nodes = append(nodes, node)
			}
		}
		rivals := slices.DeleteFunc(slices.Clone(conversations), func(other []*Request) bool { return len(other) != len(c) })
		if len(nodes) != 1 || len(rivals) != 1 {
			r.Unplaced = append(r.Unplaced, c...)
			continue
		}
		for i, s := range turns[nodes[0]] {
			s.Requests, s.At.Turn = c[i:i+1], i+1
		}
	}
}

// conversations returns each chain of turns. The store does not say which step had which context, so all have the run's label.
func (r *Run) conversations() (all [][]*Request) {
	rows, continued := r.rowsOf("turn"), map[string]bool{}
	for _, id := range rows {
		r.turns[id] = cmp.Or(r.blob(id).Turn, &store.Turn{})
		continued[r.turns[id].Previous] = true
	}
	for _, head := range rows {
		if !continued[head] {
			all = append(all, r.conversation(head))
		}
	}
	return all
}

func (r *Run) conversation(head string) []*Request {
	turn := r.turns[head]
	if turn == nil {
		return nil
	}
	requests := r.conversation(turn.Previous)
	var previous *Request
	if len(requests) > 0 {
		previous = requests[len(requests)-1]
	}
	shown := slices.IndexFunc(turn.Messages, func(m wire.Message) bool { return m.Role == wire.AssistantRole })
	turn.Request = &store.Request{Purpose: wire.ForTurn, Shown: max(shown, 0), Context: security.Source(r.Label, security.Hop{Node: wire.WholeRun})}
	return append(requests, newRequest(head, turn, previous))
}
