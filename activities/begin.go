package activities

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/security"
)

const (
	// agentsRow holds a run's agents, for when a deploy has removed one.
	agentsRow = "agents"
	// defaultCheckpointEvery is seldom reached before Temporal itself suggests a checkpoint.
	defaultCheckpointEvery = 5000
)

// begin validates and labels a run's input, and fixes its shape.
func (w *work) begin(ctx context.Context) wire.Result {
	g := w.Graph
	begun := &wire.Begun{
		Engine: wire.Latest, Audit: g.Security.AuditLog, OutcomeBits: g.Security.OutcomeBits, SearchAttributes: w.SearchAttributes,
		CheckpointEvery: cmp.Or(w.CheckpointEvery, defaultCheckpointEvery),
	}
	staged, refused := w.tick(ctx)
	var fileDigest string
	if refused != nil {
		return wire.Result{Failure: refused, Begun: begun}
	} else if staged == nil {
		staged, begun.Fork, fileDigest = w.staged(ctx)
	}
	if begun.Fork != nil {
		if staged, refused = w.beginFork(ctx, begun.Fork); refused != nil {
			return wire.Result{Failure: refused, Begun: begun}
		}
	}
	if staged == nil {
		r := failure(wire.Invalid, "the input refers to a row that this run does not have. A reference serves only the run that it was made for, so a copy of it, "+
			"as in Start Workflow Like This One, starts nothing: use weir start, or give the graph's own JSON. If it is no copy, give the client and the worker the same store")
		r.Begun = begun
		return r
	}

	w.fail(w.Store.Tag(ctx, w.RunKey, staged.Tags))
	if staged.Thread != nil {
		if refused := w.join(ctx, staged, begun); refused != nil {
			return wire.Result{Failure: refused, Begun: begun}
		}
	}
	if fileDigest != "" && fileDigest != g.FileDigest {
		r := failure(wire.Invalid, "the run was started with another version of the graph's file than this worker hosts; start it again")
		r.Begun = begun
		return r
	}

	at := security.Hop{Node: spec.InputRoot}
	var fields map[string]security.Label
	begun.Starter = staged.Starter
	if peer := staged.Peer; peer != nil {
		if begun.Clearance = &peer.Clearance; begun.Fork == nil { // The original's caller has not asked for a fork, and may not read it.
			begun.Caller = peer.Subject
		}
		if !slices.Contains(g.Security.TrustLabels, peer.Subject) {
			begun.Control = untrusted(at)
		} else if peer.Labels != nil && peer.Labels.ReadersKey != nil {
			w.readersKey(ctx, peer.Labels.ReadersKey)
		}
		if sent := peer.Labels; sent != nil {
			begun.Control, begun.Depth, fields = begun.Control.Join(security.Source(sent.Context, at)), sent.Depth, sent.Fields
		}
	}
	label := func(data json.RawMessage) security.Value {
		v := mark(security.NewValue(data, security.Source(security.NewLabel(*g.Input.Integrity, g.Input.Confidentiality), at)), g.Input.Marks, at, true)
		sent := func(v security.Value) security.Value {
			for _, name := range sortedKeys(fields) {
				v = v.Mark(security.Path{name}, security.Source(fields[name], at), false)
			}
			return v.Raise(begun.Control)
		}
		return sent(w.restrict(ctx, v, g.Input.Readers, sent(v), at))
	}

	input, rules, err := g.Accept(staged.Value)
	if err != nil {
		// The text may quote any field, so it takes the labels of all.
		r := w.detailed(failure(wire.Invalid, "the input is not valid"), err.Error(), label(json.RawMessage(`""`)).Taint())
		r.Begun = begun
		return r
	}
	if agents := g.Agents(); len(agents) > 0 {
		w.saveAs(agentsRow, &store.Blob{Agents: agents})
	}
	if begun.Shape = w.shape(); begun.Shape == nil {
		r := failure(wire.Limit, "the nodes and edges of %s are over the limit of %d MiB as JSON; split the graph", g.Name, maxShape>>20)
		r.Begun = begun
		return r
	}
	labelled := label(input)
	if begun.Fork != nil {
		labelled = w.forkInput(ctx, labelled)
	}
	w.saveAs(store.InputRow, &store.Blob{Value: &labelled})
	if begun.Thread != nil {
		begun.Entered = w.enter(ctx, *begun.Thread).Entered
	}
	return wire.Result{Begun: begun, Value: new(w.keep(labelled)), Rules: rules}
}

// staged returns the input as it was given, or nil if it names a row that is not this run's.
// A fork has none yet. It also returns the version of the graph's file that the starter asked for, if any.
func (w *work) staged(ctx context.Context) (_ *wire.Staged, _ *wire.Fork, fileDigest string) {
	if w.Replay != nil {
		return nil, &wire.Fork{Key: w.Replay.Key, ID: w.Replay.ID, Step: wire.WholeRecord}, ""
	}
	var envelope wire.Envelope
	if json.Unmarshal(w.Begin.Input, &envelope) != nil || envelope.Ref == "" {
		return &wire.Staged{Value: w.Begin.Input}, nil, ""
	}
	w.fail(w.Store.Adopt(ctx, w.Begin.ID, envelope.Ref, w.RunKey))
	blob, _, err := w.Store.Get(ctx, w.RunKey, envelope.Ref)
	if err != nil {
		if !errors.Is(err, store.ErrNotFound) {
			w.fail(err)
		}
		return nil, nil, ""
	}
	return cmp.Or(blob.Input, blob.Message), blob.Fork, blob.FileDigest
}

// mark labels parts of v higher. Only the path of a declared mark may be named
// in a trail, since one made in code can hold keys from the data.
func mark(v security.Value, marks []spec.Mark, at security.Hop, declared bool) security.Value {
	if len(marks) == 0 {
		return v
	}
	parts := spec.CountParts(v.JSON())
	coarse := parts > spec.MaxLabelledParts || parts*len(marks) > spec.MaxMarkWork
	for _, m := range marks {
		if declared {
			at.Field = m.Path.String()
		}
		if coarse { // Labelling each part would cost too much, so the whole takes their labels.
			m.Path = nil
		}
		v = v.Mark(m.Path, security.Source(m.Label, at), m.Hidden)
	}
	return v
}
