package activities

import (
	"bytes"
	"context"
	"encoding/json"
	"strings"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/text"
	"github.com/weir/weir/security"
	"github.com/weir/weir/security/guard"
)

// result scans and labels what a tool returned.
func (w *work) result(ctx context.Context, inv *invocation, data json.RawMessage) wire.Result {
	tool := inv.tool
	at := security.Hop{Node: w.Node, Tool: tool.Name}
	source, marks := inv.Labels(tool)
	if raised := inv.Raised(); raised != nil && w.Engine > 0 && w.Call != nil {
		w.saveAs(raisedRow(w.Call.ID), &store.Blob{Raised: raised})
	}
	label := func(data json.RawMessage) *wire.Handle {
		v := security.NewValue(data, security.Source(source, at))
		v = v.Mark(nil, security.Taint{}, tool.Transform && security.Object(inv.args, security.Taint{}).Hidden())
		v = w.restrict(ctx, mark(mark(v, tool.Marks, at, true), marks, at, false), tool.Readers, inv.input, at)
		return new(w.keep(v.Raise(inv.label.Through(at))))
	}

	data = text.Unescape(data)
	// An unusable result still has a value, which says that the call had its effect.
	if err := spec.CheckSize(data, spec.MaxResult); err != nil {
		r := failure(wire.Permanent, "the result of %s %v", tool.Name, err)
		r.Value = label(nil)
		return r
	}
	if data = bytes.ToValidUTF8(data, []byte("\uFFFD")); !json.Valid(data) {
		r := failure(wire.Permanent, "the result of %s is not JSON", tool.Name)
		r.Value = label(nil)
		return r
	}

	scanning := w.Graph.Security.Scanning
	if scanning != guard.Off && !tool.Transform {
		at.Rules = spec.Findings(data, guard.Scan)
	}
	var r wire.Result
	if len(at.Rules) > 0 && scanning == guard.Block {
		r = w.detailed(failure(wire.Permanent, "the result of %s was blocked by the scanner", tool.Name), strings.Join(at.Rules, ", "), inv.label.Join(untrusted(at)))
	}
	r.Value, r.Rules = label(data), at.Rules
	return r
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
