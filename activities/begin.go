package activities

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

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

// inputHop is the source, in a trail, of a run's input.
var inputHop = security.Hop{Node: spec.InputRoot}

// begin fixes the settings of a run, and accepts its input. A run that is refused has those settings too.
func (w *work) begin(ctx context.Context) wire.Result {
	settings := w.Graph.Security
	begun := &wire.Begun{
		Engine: wire.Latest, Audit: settings.AuditLog, OutcomeBits: settings.OutcomeBits, SearchAttributes: w.SearchAttributes,
		CheckpointEvery: cmp.Or(w.CheckpointEvery, defaultCheckpointEvery),
	}
	r := w.accept(ctx, begun)
	r.Begun = begun
	return r
}

// accept validates and labels a run's input, and adds to begun who started the run, and its shape.
func (w *work) accept(ctx context.Context, begun *wire.Begun) wire.Result {
	given, refused := w.given(ctx)
	if refused != nil {
		return wire.Result{Failure: refused}
	}
	g, staged := w.Graph, cmp.Or(given.Input, given.Message)
	if begun.Fork = given.Fork; begun.Fork != nil {
		if staged, refused = w.beginFork(ctx, begun.Fork); refused != nil {
			return wire.Result{Failure: refused}
		}
	}
	if staged == nil {
		return failure(wire.Invalid, "the input refers to a row that this run does not have. A reference serves only the run that it was made for, so a copy of it, "+
			"as in Start Workflow Like This One, starts nothing: use weir start, or give the graph's own JSON. If it is no copy, give the client and the worker the same store")
	}
	w.fail(w.Store.Tag(ctx, w.RunKey, staged.Tags))
	if staged.Thread != nil {
		if refused := w.join(ctx, staged, begun); refused != nil {
			return wire.Result{Failure: refused}
		}
	}
	if given.FileDigest != "" && given.FileDigest != g.FileDigest {
		return failure(wire.Invalid, "the run was started with another version of the graph's file than this worker hosts; start it again")
	}

	var fields map[string]security.Label
	if begun.Starter = staged.Starter; staged.Peer != nil {
		fields = w.acceptCaller(ctx, staged.Peer, begun)
	}
	input, rules, err := g.Accept(staged.Value)
	if err != nil {
		// The text may quote any field, so it takes the labels of all.
		all := w.labelInput(ctx, json.RawMessage(`""`), begun.Control, fields)
		return w.detailed(failure(wire.Invalid, "the input is not valid"), err.Error(), all.Taint())
	}
	if agents := g.Agents(); len(agents) > 0 {
		w.saveAs(agentsRow, &store.Blob{Agents: agents})
	}
	if begun.Shape = w.shape(); begun.Shape == nil {
		return failure(wire.Limit, "the nodes and edges of %s are over the limit of %d MiB as JSON; split the graph", g.Name, maxShape>>20)
	}
	labelled := w.labelInput(ctx, input, begun.Control, fields)
	if begun.Fork != nil {
		labelled = w.forkInput(ctx, labelled)
	}
	w.saveAs(store.InputRow, &store.Blob{Value: &labelled})
	if begun.Thread != nil {
		begun.Entered = w.enter(ctx, *begun.Thread).Entered
	}
	return wire.Result{Value: new(w.keep(labelled)), Rules: rules}
}

// given returns what the run was started with: a replay's original, the graph's own JSON,
// a schedule's input, or a row that its starter stored. A row that is not this run's is empty.
func (w *work) given(ctx context.Context) (*store.Blob, *wire.Failure) {
	var envelope wire.Tick
	switch err := json.Unmarshal(w.Begin.Input, &envelope); {
	case w.Replay != nil:
		return &store.Blob{Fork: &wire.Fork{Key: w.Replay.Key, ID: w.Replay.ID, Step: wire.WholeRecord}}, nil
	case err != nil || envelope.Ref == "":
		return &store.Blob{Input: &wire.Staged{Value: w.Begin.Input}}, nil
	case envelope.Ref == wire.ScheduleRef:
		return w.scheduled(ctx, envelope.Schedule)
	}
	w.fail(w.Store.Adopt(ctx, w.Begin.ID, envelope.Ref, w.RunKey))
	blob, _, err := w.Store.Get(ctx, w.RunKey, envelope.Ref)
	if err == nil {
		return blob, nil
	} else if !errors.Is(err, store.ErrNotFound) {
		w.fail(err)
	}
	return &store.Blob{}, nil
}

// scheduled returns the input of a run that a schedule has started, or why it does not run.
func (w *work) scheduled(ctx context.Context, schedule string) (*store.Blob, *wire.Failure) {
	input, free, err := w.Store.Tick(ctx, schedule, w.firstRecord())
	if errors.Is(err, store.ErrNotFound) {
		return nil, failure(wire.Invalid, "this graph has no such schedule in the store; weir schedule list shows those that it has").Failure
	} else if w.fail(err); !free {
		return nil, failure(wire.Skipped, "its schedule's last run had not ended, so this one was skipped").Failure
	}
	return &store.Blob{Input: &wire.Staged{Value: input}}, nil
}

// firstRecord stands for a run in the store until the run writes its own record.
func (w *work) firstRecord() wire.Run {
	now := time.Now().UTC()
	return wire.Run{ID: w.Begin.ID, Key: w.RunKey, Graph: w.Graph.Name, Status: wire.Running, Started: now, Updated: now}
}

// acceptCaller adds to begun who an HTTP caller is, and the control label that it
// brings. It returns the labels that the caller gave to fields of the input.
func (w *work) acceptCaller(ctx context.Context, peer *wire.Peer, begun *wire.Begun) map[string]security.Label {
	if begun.Clearance = &peer.Clearance; begun.Fork == nil {
		begun.Caller = peer.Subject
	} else { // The original's caller has not asked for a fork and may not read it, but is still behind it.
		begun.Starter = peer.Subject
	}
	sent := cmp.Or(peer.Labels, &wire.Labels{})
	if !slices.Contains(w.Graph.Security.TrustLabels, peer.Subject) {
		begun.Control = untrusted(inputHop)
	} else if sent.ReadersKey != nil {
		w.readersKey(ctx, sent.ReadersKey)
	}
	begun.Control, begun.Depth = begun.Control.Join(security.Source(sent.Context, inputHop)), sent.Depth
	return sent.Fields
}

// labelInput gives a run's input the labels that its graph declares, and those that its caller brings.
func (w *work) labelInput(ctx context.Context, data json.RawMessage, control security.Taint, fields map[string]security.Label) security.Value {
	declared := w.Graph.Input
	v := security.NewValue(data, security.Source(security.NewLabel(*declared.Integrity, declared.Confidentiality), inputHop))
	v = mark(v, declared.Marks, inputHop, true)
	asSent := func(v security.Value) security.Value {
		for _, name := range sortedKeys(fields) {
			v = v.Mark(security.Path{name}, security.Source(fields[name], inputHop), false)
		}
		return v.Raise(control)
	}
	return asSent(w.restrict(ctx, v, declared.Readers, asSent(v), inputHop))
}
