package record

import (
	"fmt"
	"slices"

	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/store"
)

// firstTurn is the number of a run's first step after its input.
const firstTurn = 2

// CheckFork says why a graph cannot reuse the run's steps before the given one, if it cannot.
func (r *Run) CheckFork(graph string, step int) error {
	stored := 0
	for stored < len(r.Steps) && r.Steps[stored].Seq == stored+1 { // Those after a gap may depend on the missing one.
		stored++
	}
	switch {
	case r.Graph != graph:
		return fmt.Errorf("%s is a run of %s, and not of %s", r.ID, r.Graph, graph)
	case r.Erased:
		return fmt.Errorf("%s has been forgotten, so it lacks its input, replies and results", r.ID)
	case r.Input == nil && r.Engine == 0 && stored > 0:
		return fmt.Errorf("%s was stored by the first release, and lacks its input and the results of its calls", r.ID)
	case r.Engine > 0 && len(r.Lacks) > 0:
		return fmt.Errorf("%s lacks some of its content, since the store does not have it", r.ID)
	case r.Input == nil:
		return fmt.Errorf("%s lacks an input, since it has not accepted one", r.ID)
	case r.Engine == 0 && step > firstTurn:
		return fmt.Errorf("%s was stored by the first release, and lacks the arguments and results of its calls: only its input can be reused, by a fork at step %d", r.ID, firstTurn)
	case step < 1 || step > stored+1 && step != wire.WholeRecord:
		return fmt.Errorf("%s has the steps 1 to %d, which weir show --transcript numbers", r.ID, stored)
	}
	return nil
}

// Called names the tools that the run, or one that it was forked from, may have run.
// That is any tool if it is still going, or was ended with calls unaccounted for.
func (r *Run) Called() (tools []string) {
	if !r.Status.Closed() || r.Version >= wire.ClosedFromOutside || r.Failure != nil && r.Failure.Kind == wire.Diverged {
		return []string{wire.AnyTool}
	}
	if r.Fork != nil {
		tools = slices.Clone(r.Fork.Called)
	}
	for _, s := range r.Steps {
		tried := s.Event == wire.EventDone || s.Event == wire.EventFailed || s.Event == wire.EventRetrying || s.Event == wire.EventStalled
		if tried && s.Tool != "" && s.Tool != wire.ModelSink {
			tools = append(tools, s.Tool)
		}
	}
	slices.Sort(tools)
	return slices.Compact(tools)
}

// Ended returns the id of the call, the turn or the request for permits that a step ended, or "".
func (r *Run) Ended(s Step) string {
	switch {
	case s.EndsCall():
		return s.Call
	case s.Event == wire.EventPermits:
		return s.At.OfAgent().ID(r.Key, s.Node, wire.PermitsStep)
	case s.Tool == "" && s.At.Turn > 0 && (s.Event == wire.EventTurn || s.Event == wire.EventDone || s.Event == wire.EventFailed):
		return s.At.ID(r.Key, s.Node, wire.ModelSink)
	}
	return ""
}

// Turn returns the request of a step that is a turn which the model answered, or nil. The step may be nil.
func (s *Step) Turn() *Request {
	if s == nil || len(s.Requests) == 0 {
		return nil
	}
	if last := s.Requests[len(s.Requests)-1]; last.Purpose == wire.ForTurn && last.Reply != nil {
		return last
	}
	return nil
}

// Row returns a row that the run may have, or nil.
func (r *Run) Row(id string) *store.Blob {
	if blob, err := r.content.Get(id); err == nil {
		return blob
	}
	return nil
}
