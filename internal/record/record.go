// Package record reads back what a run did: each request to a model with its
// reply, and each call with its arguments and its result. Call [Read].
//
// It returns all content with its label. Its callers decide who may see it.
package record

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/text"
	"github.com/weir/weir/security"
)

// What a record can lack.
const (
	lacksContent = "Its content has been erased, so only its steps are left."
	lacksRows    = "Some of its content is not in the store, which may have been restored from an older copy."
	lacksDetail  = "The first release began it, and kept only its input and its agents' messages: no instructions, " +
		"no model's name, no bytes of requests, no durations, no prices, and no call's real arguments, result or error."
)

// A Run is all that the store has of one run.
type Run struct {
	wire.Run
	// Input is as the run accepted and labelled it. It is nil if the store lacks it.
	Input *security.Value
	Steps []Step
	// Unplaced are the turns of a run of the first release that cannot be matched to its steps.
	Unplaced []*Request
	// Erased says that no content is left.
	Erased bool
	// Lacks says in sentences what is missing.
	Lacks []string
	// Staged is the input as it was given. It is nil for plain JSON, and for a schedule's run.
	Staged *wire.Staged

	store   *store.Store
	content store.Content
	turns   map[string]*store.Turn
	err     error
}

// A Step is a step with its content.
type Step struct {
	wire.Step
	// Requests are those that it sent to models, in order.
	Requests []*Request
	// Args are a call's real arguments, as the gate saw them. They are nil if it did not get as far.
	Args map[string]security.Value
	// Result may stand beside Failure: the call had its effect, and its result is unusable.
	Result *security.Value
	// Failure has its Detail inline.
	Failure *wire.Failure
}

// EndsCall reports whether the step is the last of a call.
func (s Step) EndsCall() bool {
	if s.Tool == wire.ModelSink || s.Tool == "" && s.Call == "" {
		return false
	}
	waitsOn := s.Args != nil && s.Failure == nil // A wait refuses an answer that does not fit.
	return s.Event == wire.EventDone || s.Event == wire.EventFailed || s.Event == wire.EventRefused && !waitsOn
}

// A Request is one request to a model, and its reply.
type Request struct {
	Purpose wire.Purpose
	Model   string
	Took    time.Duration
	// Context is the label of all that follows but Variables.
	Context security.Taint
	// Instructions and Tools are empty where both are as in the turn before.
	Instructions string
	Tools        []string
	// Recalled counts the entries of its thread's memory that came first, in a first turn.
	Recalled int
	// Shown is what is new since the turn before.
	Shown []wire.Message
	// Reply is nil if the provider gave none. Answer and Flaw are as the client of the provider read them.
	Reply        *wire.Message
	Answer, Flaw string
	// Variables are the values that were hidden in Shown, by id.
	Variables map[string]store.Variable
	// Previous is the turn before, if there is one.
	Previous *Request
	// Turn is the row as it is stored.
	Turn *store.Turn

	row string
	// rejection follows the reply, and is shown in the next turn.
	rejection []wire.Message
}

// Read returns a run's record as far as it has been stored.
func Read(ctx context.Context, s *store.Store, run wire.Run) (*Run, error) {
	steps, err := s.Steps(ctx, run.Key, 0)
	if err != nil {
		return nil, err
	}
	r := &Run{Run: run, store: s, turns: map[string]*store.Turn{}}
	if r.content, err = s.Content(ctx, run.Key); err != nil { // It is read second, so it has all that the steps name.
		return nil, err
	}
	if r.Erased = len(r.content) == 0 && len(steps) > 0 && run.Status.Closed(); r.Erased {
		r.lack(lacksContent)
	}
	requests := map[string]*Request{}
	for _, step := range steps {
		r.Steps = append(r.Steps, r.step(step, requests))
	}
	if r.readStaged(); r.content[store.InputRow] != nil {
		r.Input = r.blob(store.InputRow).Value
	}
	if run.Engine == 0 && len(steps) > 0 {
		r.lack(lacksDetail)
		r.readFirstRelease()
	}
	return r, r.err
}

func (r *Run) lack(what string) {
	if !slices.Contains(r.Lacks, what) {
		r.Lacks = append(r.Lacks, what)
	}
}

// blob returns a row that the run has named, or an empty one if that is gone.
func (r *Run) blob(id string) *store.Blob {
	blob, err := r.content.Get(id)
	if errors.Is(err, store.ErrNotFound) {
		r.lack(lacksRows)
	} else if err != nil {
		r.err = cmp.Or(r.err, fmt.Errorf("a row of run %s is damaged: %w", r.ID, err))
	}
	return blob
}

func (r *Run) value(h wire.Handle) security.Value {
	if h.Ref == "" {
		return h.Value
	}
	return *cmp.Or(r.blob(h.Ref).Value, &h.Value)
}

// step reads a step's content. It adds the step's requests to those known, by row.
func (r *Run) step(stored wire.Step, known map[string]*Request) Step {
	s := Step{Step: stored}
	for row := s.Request; row != "" && !r.Erased; {
		turn := r.blob(row).Turn
		if turn == nil || turn.Request == nil {
			break
		}
		r.turns[row], known[row] = turn, newRequest(row, turn, known[turn.Previous])
		s.Requests, row = slices.Insert(s.Requests, 0, known[row]), turn.Request.Before
	}
	row := store.ValuesRow(s.Seq)
	if r.content[row] == nil {
		if r.Engine > 0 && !r.Erased && s.Call != "" && s.Event == wire.EventDone { // Such a step always has values.
			r.lack(lacksRows)
		}
		return s
	}
	values := cmp.Or(r.blob(row).Values, &wire.Values{})
	if values.Args != nil {
		s.Args = map[string]security.Value{}
	}
	for name, h := range values.Args {
		s.Args[name] = r.value(h)
	}
	if s.Failure = values.Failure; s.Failure != nil && s.Failure.Detail != nil {
		s.Failure.Detail = &wire.Handle{Value: r.value(*s.Failure.Detail)}
	} else if h := values.Reason; s.Failure != nil && h != nil {
		s.Failure.Detail = &wire.Handle{Value: security.NewValue(r.blob(h.Ref).Supplied, h.Taint())}
	}
	if values.Result != nil {
		s.Result = new(r.value(*values.Result))
	}
	return s
}

func newRequest(row string, turn *store.Turn, previous *Request) *Request {
	kept := turn.Request
	req := &Request{
		Purpose: kept.Purpose, Model: kept.Model, Took: kept.Took, Context: kept.Context, Instructions: kept.Instructions, Tools: kept.Tools,
		Shown: turn.Messages[:kept.Shown], Flaw: kept.Flaw, Variables: turn.Variables, Previous: previous, Turn: turn, row: row,
	}
	if rest := turn.Messages[kept.Shown:]; len(rest) > 0 {
		req.Reply, req.Answer, req.rejection = &rest[0], cmp.Or(kept.Answer, rest[0].Content), rest[1:]
	}
	if previous != nil {
		req.Shown = slices.Concat(previous.rejection, req.Shown)
	}
	if turn.Recalled != nil {
		req.Recalled = len(turn.Recalled.Rows)
	}
	return req
}

// ErrNoBody says that the store does not have the bytes of a request.
var ErrNoBody = errors.New("the bytes of this request were not kept")

// Body returns the bytes that the provider got.
func (r *Run) Body(ctx context.Context, req *Request) (body []byte, err error) {
	versions := store.Versions(store.RowRef{Run: r.Key, ID: req.row}, func(at store.RowRef) *store.Turn {
		if turn := r.turns[at.ID]; turn != nil {
			return turn
		}
		var blob *store.Blob
		if blob, _, err = r.store.Get(ctx, at.Run, at.ID); err != nil { // It is of an earlier message of the thread.
			return nil
		}
		r.turns[at.ID] = blob.Turn
		return blob.Turn
	})
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return nil, err
	} else if versions == nil {
		return nil, ErrNoBody
	}
	return []byte(text.Patch(versions)), nil
}
