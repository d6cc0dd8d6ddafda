package gateway

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/problem"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/text"
	"github.com/weir/weir/security"
	"github.com/weir/weir/security/token"
	"github.com/weir/weir/starter"
)

const (
	maxKey    = 255
	maxLabels = 64 << 10
)

// A Request asks for a run.
type Request struct {
	Input json.RawMessage
	// Key, if there is one, makes this caller's repeat of the request the same run.
	Key string
	// Labels is [wire.Labels] as JSON, each time that the caller sent it.
	Labels []string
	// Thread, if there is one, names the caller's thread that this is the next message of.
	Thread string
	Busy   Busy
	// Tags are those by which the run is listed and erased.
	Tags []string
}

// Start starts a run for the caller, and returns its id.
func (g *Gateway) Start(ctx context.Context, caller token.Caller, r Request) (string, error) {
	if len(r.Key) > maxKey {
		return "", problem.New(http.StatusBadRequest, fmt.Sprintf("an Idempotency-Key may be %d bytes", maxKey))
	}
	if err := g.limitRate(caller.Subject); err != nil {
		return "", err
	}
	input, _, err := g.Graph.Accept(r.Input)
	if err != nil {
		return "", refusal(err)
	}
	labels, err := readLabels(r.Labels, input)
	if err != nil {
		return "", problem.New(http.StatusBadRequest, fmt.Sprintf("the %s header is not valid: %.300s", wire.LabelsHeader, err))
	}
	if r.Tags, err = cleanTags(r.Tags); err != nil {
		return "", err
	}

	// A caller that hangs up must not leave a run half started.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), backendTimeout)
	defer cancel()
	id := g.Graph.Name + "-" + wire.NewID()
	if r.Key != "" {
		id = g.Graph.Name + "-" + wire.Digest(caller.Subject, r.Key)[:24]
	}
	if err := g.limitOpenRuns(ctx, caller.Subject, id); err != nil {
		return "", err
	}
	if r.Key != "" {
		if same, err := g.store.Reserve(ctx, id, g.digest(id, r)); err != nil {
			return "", err
		} else if !same {
			return "", problem.New(http.StatusConflict, "this Idempotency-Key was used with another request, or its run has been forgotten; use a new key")
		}
	}
	peer := &wire.Peer{Subject: caller.Subject, Clearance: caller.Clearance, Labels: labels}
	options := []starter.StartOption{starter.ID(id), starter.WhenBusy(r.Busy), starter.Tags(r.Tags...), func(s *wire.Start) { s.Peer = peer }}
	if r.Thread != "" {
		options = append(options, starter.InThread(r.Thread))
	}
	// The runs that a message cancels are cancelled by its caller.
	if _, err := g.client.StartJSON(wire.WithSubject(ctx, caller.Subject), g.public, input, options...); err != nil && !errors.Is(err, starter.ErrExists) {
		return "", refusal(err)
	}
	// An earlier request with this key may have started the run and not yet listed it in the store.
	for {
		if _, err := g.store.Run(ctx, id); !errors.Is(err, store.ErrNotFound) {
			return id, err
		}
		time.Sleep(50 * time.Millisecond)
	}
}

// digest stands for a valid request. Digests are stored, so the form in which
// the input goes into one is fixed, whatever form the run gets it in.
func (g *Gateway) digest(id string, r Request) string {
	input, _ := text.Decode(r.Input) // It has been accepted.
	var fields map[string]json.RawMessage
	if schema := g.Graph.Input.Schema; schema != nil && json.Unmarshal(input, &fields) == nil && fields != nil {
		for _, name := range schema.Fields() {
			if string(fields[name]) == "null" && !slices.Contains(schema.Required(), name) {
				delete(fields, name)
			}
		}
		input, _ = json.Marshal(fields) // It has just been decoded.
	}
	parts := []string{id, cmp.Or(r.Labels...), string(input)}
	if r.Thread != "" || len(r.Tags) > 0 {
		parts = append(append(parts, r.Thread), r.Tags...)
	}
	return wire.Digest(parts...)
}

// readLabels returns what the caller says of its input, or nil if it says
// nothing. A mistake in it is refused or raises a label, and never loses one.
func readLabels(sent []string, input json.RawMessage) (*wire.Labels, error) {
	if len(sent) == 0 {
		return nil, nil
	} else if len(sent) > 1 || len(sent[0]) > maxLabels {
		return nil, fmt.Errorf("send it once, in at most %d KiB", maxLabels>>10)
	}
	var read struct {
		wire.Labels
		Context *security.Label `json:"context"`
	}
	if err := spec.DecodeStrictly([]byte(sent[0]), &read); err != nil {
		return nil, err
	}
	if read.Context == nil || read.Depth < 0 || read.Depth > spec.MaxCallDepth {
		return nil, fmt.Errorf("it needs a context label, and a depth of at most %d", spec.MaxCallDepth)
	}
	labels := &read.Labels
	labels.Context = *read.Context
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(input, &fields) // Any other input has no fields.
	for name, label := range labels.Fields {
		if fields[name] == nil {
			labels.Context = labels.Context.Join(label)
			delete(labels.Fields, name)
		}
	}
	return labels, nil
}
