package activities

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/propagation"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/problem"
	"github.com/weir/weir/security"
	"github.com/weir/weir/security/token"
)

const (
	// peerTimeout bounds one request to another graph, which is asked to hold it for less.
	peerTimeout = time.Minute
	// awaitFor is how long one task waits for a change in the callee.
	awaitFor = 5 * time.Minute
	// maxParts bounds the labels that are applied one by one, since each takes a pass over the answer.
	maxParts = 256
)

// calleeID matches the id of a run that was started over HTTP, and captures the graph's name.
var calleeID = regexp.MustCompile(`^(.+)-[a-z0-9]{20,32}$`)

// startPeer starts a run of another graph. The call's id makes a repeat the same run.
func (w *work) startPeer(ctx context.Context, inv *invocation, args json.RawMessage) wire.Result {
	if w.Call.Depth >= spec.MaxCallDepth {
		return failure(wire.Limit, "%s was not called: graphs may call each other only %d deep", inv.tool.Name, spec.MaxCallDepth)
	}
	labels := wire.Labels{Context: w.Label.Label(), Fields: map[string]security.Label{}, Depth: w.Call.Depth + 1}
	for _, fact := range w.Call.Facts {
		labels.Context = labels.Context.Join(fact.Label())
	}
	if inv.label.Label().Readers().Named() || w.Graph.NamesReaders() {
		labels.ReadersKey = w.readersKey(ctx, nil)
	}
	for name, arg := range inv.args {
		if l := arg.Taint().Label(); arg.IsNull() || name == spec.OtherArguments {
			labels.Context = labels.Context.Join(l) // The callee has no field of this name to put the label on.
		} else if l != w.Label.Label() {
			labels.Fields[name] = l
		}
	}
	encoded, err := json.Marshal(labels)
	w.fail(err)
	header := http.Header{"Idempotency-Key": {inv.ID}, wire.LabelsHeader: {string(encoded)}, "Content-Type": {"application/json"}, "Prefer": {"wait=0"}}
	return w.askPeer(ctx, inv, http.MethodPost, "/invoke", header, args)
}

// awaitPeer cancels the callee, or waits until its status changes.
func (w *work) awaitPeer(ctx context.Context, inv *invocation) wire.Result {
	callee := *w.Call.Callee
	if w.Call.Cancel {
		return w.askPeer(ctx, inv, http.MethodPost, "/runs/"+callee.ID+"/cancel", http.Header{}, nil)
	}
	select {
	case w.PeerWaits <- struct{}{}:
		defer func() { <-w.PeerWaits }()
	default:
		if w.PeerWaits != nil {
			return w.pollPeer(ctx, inv)
		}
	}
	// No drain need wait for this: it has no effect, and the next worker takes it up.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		select {
		case <-w.Stopping(ctx):
			cancel()
		case <-ctx.Done():
		}
	}()
	for end := time.Now().Add(awaitFor); ; {
		pause := time.After(time.Second) // In case the callee answers at once, and does not wait for the run.
		r := w.askPeer(ctx, inv, http.MethodGet, "/runs/"+callee.ID+"?while="+string(callee.Status), http.Header{"Prefer": {"wait=20"}}, nil)
		if r.Callee == nil || *r.Callee != callee || time.Now().After(end) {
			return r
		}
		<-pause
	}
}

// pollPeer looks at the callee once. If nothing has changed, it leaves the waiting to Temporal.
func (w *work) pollPeer(ctx context.Context, inv *invocation) wire.Result {
	r := w.askPeer(ctx, inv, http.MethodGet, "/runs/"+w.Call.Callee.ID, http.Header{}, nil)
	if r.Callee != nil && *r.Callee == *w.Call.Callee {
		w.fail(wire.ErrCalleeOpen)
	}
	return r
}

// unsent adds to a failure that the request never left, unless an earlier attempt's may have.
func (w *work) unsent(inv *invocation, r wire.Result) wire.Result {
	r.Unsent = inv.first && w.Engine > 0
	return r
}

func (w *work) askPeer(ctx context.Context, inv *invocation, method, path string, header http.Header, body []byte) wire.Result {
	name, graph := inv.tool.Name, inv.tool.Peer.Graph
	base := cmp.Or(inv.tool.Peer.URL, w.Peers[graph])
	if base == "" || w.Tokens == nil {
		return failure(wire.NotAttempted, "%s was not attempted: this worker needs credentials and the address of %s", name, graph)
	}
	bounded, cancel := context.WithTimeout(ctx, peerTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(bounded, method, strings.TrimSuffix(base, "/")+"/"+graph+path, bytes.NewReader(body))
	if err != nil {
		return failure(wire.NotAttempted, "%s was not attempted: the address of %s is not a URL", name, graph)
	}
	req.Header = header
	propagation.TraceContext{}.Inject(ctx, propagation.HeaderCarrier(header))
	refused := func(kind wire.FailureKind, what, text string) wire.Result {
		at := security.Hop{Node: w.Node, Tool: name}
		return w.detailed(failure(kind, "%s %s", graph, what), text, inv.label.Join(untrusted(at)))
	}

	// Asking for the token first tells a refusal of it from a callee that is down.
	if _, err := w.Tokens.Token(bounded, graph, graph+":invoke"); errors.Is(err, token.ErrUnavailable) {
		return w.unsent(inv, authDown())
	} else if w.fail(ctx.Err()); err != nil {
		return refused(wire.NotAttempted, "cannot be called, since the auth service refused this graph a token for it", err.Error())
	}
	var connected atomic.Bool
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}
	resp, err := w.Tokens.Client(graph, graph+":invoke").Do(req.WithContext(httptrace.WithClientTrace(bounded, trace)))
	if w.fail(ctx.Err()); err != nil {
		if w.fault == nil { // A wrong address or an untrusted certificate shows nowhere else.
			w.Logger.WarnContext(ctx, "another graph cannot be reached", "graph", w.Graph.Name, "callee", graph, "error", err)
		}
		r := failure(wire.Unavailable, "%s cannot be reached", graph)
		if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" && !connected.Load() {
			return w.unsent(inv, r)
		}
		return r
	}
	defer resp.Body.Close()
	switch code := resp.StatusCode; {
	case code >= http.StatusInternalServerError || code == http.StatusTooManyRequests || code == http.StatusRequestTimeout:
		return failure(wire.Unavailable, "%s is unavailable", graph)
	case code == http.StatusUnprocessableEntity || code == http.StatusRequestEntityTooLarge:
		p := problem.Read(resp)
		return refused(wire.Permanent, "refused the input", p.Detail)
	case code != http.StatusOK && code != http.StatusAccepted:
		return refused(wire.Stuck, "refused the call", problem.Read(resp).Error())
	}
	data, err := io.ReadAll(io.LimitReader(resp.Body, 4*spec.MaxResult)) // Room for the labels and for escapes.
	if w.fail(ctx.Err()); err != nil {
		return failure(wire.Unavailable, "%s cannot be reached", graph)
	}
	var answer wire.Answer
	if json.Unmarshal(data, &answer) != nil {
		return failure(wire.Stuck, "%s did not answer as a Weir graph does", graph)
	}
	r := w.peerAnswer(ctx, inv, answer)
	if w.Engine > 0 && w.Call.Callee == nil && r.Callee == nil && runOf(graph, answer.ID) {
		r.EndedCallee = answer.ID
	}
	return r
}

// runOf reports whether id can be a run of graph. So a peer can neither put its
// own text in history, nor have a resume led to a run of some third graph.
func runOf(graph, id string) bool {
	match := calleeID.FindStringSubmatch(id)
	return match != nil && match[1] == graph
}

func (w *work) peerAnswer(ctx context.Context, inv *invocation, a wire.Answer) wire.Result {
	graph := inv.tool.Peer.Graph
	open := slices.Contains([]wire.Status{wire.Running, wire.Waiting, wire.Stalled}, a.Status)
	switch {
	case w.Call.Callee != nil && a.ID != w.Call.Callee.ID:
		return failure(wire.Stuck, "%s answered about another run", graph)
	case open && runOf(graph, a.ID):
		return wire.Result{Callee: &wire.Callee{Graph: graph, ID: a.ID, Status: a.Status}}
	case a.Status == wire.Failed || a.Status == wire.Cancelled:
		at := security.Hop{Node: w.Node, Tool: inv.tool.Name}
		return w.detailed(failure(wire.Permanent, "the run of %s ended as %s", graph, a.Status), a.Error, inv.label.Join(untrusted(at)).Join(security.Source(a.Label, at)))
	case a.Status != wire.Completed:
		return failure(wire.Stuck, "%s did not answer as a Weir graph does", graph)
	case a.Withheld:
		return failure(wire.Unknown, "the answer of %s is above this graph's clearance; raise that at the auth service", graph)
	}
	var all security.Label
	for i, part := range a.Labels {
		if all = all.Join(part.Label); i == 0 && len(part.Path) == 0 {
			inv.ReportLabel(part.Label)
		} else if len(a.Labels) <= maxParts {
			inv.Mark(spec.Mark{Path: part.Path, Label: part.Label})
		}
	}
	if len(a.Labels) == 0 {
		inv.Mark(spec.Mark{Label: a.Label})
	} else if len(a.Labels) > maxParts {
		inv.Mark(spec.Mark{Label: all})
	}
	return w.result(ctx, inv, security.NewValue(a.Output, security.Taint{}).JSON())
}
