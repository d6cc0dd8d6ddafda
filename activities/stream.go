package activities

import (
	"context"
	"math"
	"regexp"
	"sync"
	"time"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/security"
)

// streamPause is the least time between two writes of a turn's text. What comes meanwhile is one event.
const streamPause = 30 * time.Millisecond

var (
	// These match all that may be a reference, and all that may yet become one.
	wholeReference = regexp.MustCompile(`\[var_[^\[\]]*\]`)
	openReference  = regexp.MustCompile(`\[(v|va|var|var_\w*|var_\w+\.[^\[\]]*)?$`)
)

// A turnStream writes the text of one attempt at a turn to the run's stream. The
// store is written in the background, so the model never waits for it.
type turnStream struct {
	node       string
	label      security.Label
	transcript transcript
	// message names the text since the last withdrawal. It is empty while there is none.
	message string
	// held is the start of what may be a reference.
	held string
	// filled counts the bytes of the references filled in, by level, so that no secret's size affects a lower one.
	filled [security.UserIdentity + 1]int

	mu      sync.Mutex
	pending []piece

	wake, closed chan struct{}
	written      chan error
}

// A piece is a withdrawal, a filled reference, or else the model's own text.
type piece struct {
	message   string
	withdraws bool
	reference *security.Value
	text      []byte
}

// streamTurn begins the stream of a turn whose model has been shown data with the given label.
func (w *work) streamTurn(ctx context.Context, t transcript, label security.Label) *turnStream {
	s := &turnStream{node: w.Node, label: label, transcript: t, wake: make(chan struct{}, 1), closed: make(chan struct{}), written: make(chan error, 1)}
	db, run, turn, attempt := w.Store, w.RunKey, w.Turn.ID, wire.NewID()
	go func() {
		err := w.recordEarly(ctx) // The steps that led to this turn come before its text.
		if err == nil {
			err = db.BeginTurn(ctx, run, turn, attempt)
		}
		if err == nil {
			err = s.pump(func(events []wire.StreamEvent) error { return db.StreamTurn(ctx, run, turn, attempt, events) })
		}
		s.written <- err
	}()
	return s
}

// pump writes the pending events until the stream is closed and has none left.
func (s *turnStream) pump(write func([]wire.StreamEvent) error) error {
	for last := false; !last; {
		select {
		case <-s.wake:
		case <-s.closed:
			last = true
		}
		if events := s.take(); len(events) > 0 {
			if err := write(events); err != nil {
				return err
			}
			select {
			case <-time.After(streamPause):
			case <-s.closed:
			}
		}
	}
	return nil
}

func (s *turnStream) take() (events []wire.StreamEvent) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range s.pending {
		e := wire.StreamEvent{Type: wire.StreamText, Label: s.label, Node: s.node, Message: p.message, Text: p.reference}
		if p.withdraws {
			e.Type = wire.StreamWithdraw
		} else if p.reference == nil {
			e.Text = new(security.Text(string(p.text), security.Taint{}))
		}
		events = append(events, e)
	}
	s.pending = nil
	return events
}

func (s *turnStream) add(p piece) {
	if s.message == "" {
		s.message = wire.NewID()
	}
	p.message = s.message
	s.mu.Lock()
	defer s.mu.Unlock()
	if n := len(s.pending); n > 0 && p.text != nil && s.pending[n-1].text != nil {
		s.pending[n-1].text = append(s.pending[n-1].text, p.text...)
	} else {
		s.pending = append(s.pending, p)
	}
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

func (s *turnStream) say(text string) {
	if text != "" {
		s.add(piece{text: []byte(text)})
	}
}

// Text passes on what the model writes, up to any reference that it has not finished.
func (s *turnStream) Text(more string) {
	text := s.held + more
	for at := wholeReference.FindStringIndex(text); at != nil; at = wholeReference.FindStringIndex(text) {
		s.say(text[:at[0]])
		s.fill(text[at[0]:at[1]])
		text = text[at[1]:]
	}
	s.held = openReference.FindString(text)
	s.say(text[:len(text)-len(s.held)])
}

// fill gives a reference an event of its own, whatever it holds. One that names no variable is the model's own text.
func (s *turnStream) fill(reference string) {
	v, err := security.Expand(security.Text(reference, security.Taint{}).JSON(), math.MaxInt, func(id string, field security.Path) (security.Value, bool) {
		v, ok := s.transcript.lookup(id, field)
		filled, text := &s.filled[v.Taint().Label().Confidentiality()], v.String()
		if *filled += len(text); *filled > spec.MaxResult {
			text = "…"
		}
		return security.Text(text, v.Taint()), ok
	})
	if err != nil {
		s.say(reference)
		return
	}
	s.add(piece{reference: &v})
}

// Withdraw takes back the text so far.
func (s *turnStream) Withdraw() {
	if s.message != "" {
		s.add(piece{withdraws: true})
	}
	s.message, s.held = "", ""
}

// close withdraws the text unless the turn stands, and waits until all is written.
func (s *turnStream) close(r wire.Result) error {
	if r.Failure == nil && r.Turned != nil && (r.Value != nil || len(r.Turned.Calls) > 0) {
		s.say(s.held)
	} else {
		s.Withdraw()
	}
	close(s.closed)
	return <-s.written
}

// streamCall tells the stream of a call that a streaming agent is about to make.
func (w *work) streamCall(ctx context.Context) {
	if agent := w.declaredAgent(); w.Engine == 0 || agent == nil || !agent.Stream {
		return
	}
	if w.record(ctx); w.fault == nil { // The turn that made the call comes first.
		w.fail(w.Store.StreamCall(ctx, w.RunKey, wire.StreamEvent{
			Type: wire.StreamCall, Label: w.Label.Label(), Node: w.Node, Call: w.Call.ID, Tool: w.Call.Tool, Arguments: w.Call.Args,
		}))
	}
}
