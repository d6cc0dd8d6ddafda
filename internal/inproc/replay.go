package inproc

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"github.com/weir/weir/activities"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/record"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/security"
	"github.com/weir/weir/security/guard"
)

// A Treatment is what the gate does with a call.
type Treatment string

// The treatments.
const (
	Allowed Treatment = "allowed"
	Held    Treatment = "held"
	Blocked Treatment = "blocked"
)

// Judged is a stored call, with what the gate did with it and would do today.
type Judged struct {
	// Step is the number of the call's first step. Tool is [wire.ModelSink] for a turn.
	Step       int
	Node, Tool string
	Was, Now   Treatment
	// Violations are today's, and Check is the answer of today's check.
	Violations []security.Violation
	Check      security.Verdict
	// Invalid says that the call no longer gets as far as the gate.
	Invalid bool
}

// Replayed is a stored run as today's graph sees it. It holds none of the run's content.
type Replayed struct {
	// Calls are those that today's graph comes to, and Unreached counts the others.
	Calls     []Judged
	Unreached int
	// Lacks says why the run could not be replayed at all.
	Lacks string
}

// Replay feeds a stored run's replies and results to a graph. Each call goes to the
// gate, and then ends as it did. No tool runs, no model is asked and nothing is stored.
func Replay(ctx context.Context, g *spec.Graph, s *store.Store, run wire.Run) (Replayed, error) {
	stored, err := record.Read(ctx, s, run)
	if err != nil {
		return Replayed{}, err
	}
	if err := stored.CheckFork(g.Name, wire.WholeRecord); err != nil {
		return Replayed{Lacks: err.Error()}, nil
	}
	today := *g
	today.Security.AuditLog, today.Security.Scanning = true, guard.Off // What the scanner finds changes no label.
	today.Tools = withStoredArguments(g.Tools, stored)
	r := Start(activities.Env{Graph: &today, Store: s.WithoutWrites(), Replay: stored, Logger: slog.New(slog.DiscardHandler)}, nil)
	j := &judge{do: r.do, originals: map[string]string{}, rulings: map[string]wire.Audit{}}
	r.do, r.direct = j.watch, true
	if err := r.Settle(ctx); err != nil {
		return Replayed{}, err
	}
	if r.Begun == nil {
		return Replayed{Lacks: run.ID + " cannot begin with today's graph: " + r.Run.Failure.Message}, nil
	} else if r.Dispute != nil {
		return Replayed{Lacks: run.ID + " lacks some of its rows, or is too large to be replayed in memory"}, nil
	}
	return j.compare(stored), nil
}

// withStoredArguments lets each tool whose server was not asked for its schema take the arguments that a run gave it.
func withStoredArguments(tools map[string]*spec.Tool, stored *record.Run) map[string]*spec.Tool {
	given := map[string][]string{}
	for _, s := range stored.Steps {
		if tool := tools[s.Tool]; tool != nil && tool.Guessed {
			others, _ := s.Args[spec.OtherArguments].Fields()
			given[s.Tool] = slices.AppendSeq(slices.AppendSeq(given[s.Tool], maps.Keys(s.Args)), maps.Keys(others))
		}
	}
	tools = maps.Clone(tools)
	for name, arguments := range given {
		tools[name] = new(*tools[name])
		tools[name].Input = spec.AnyValues(append(arguments, tools[name].Input.Fields()...))
	}
	return tools
}

// A judge collects the gate's rulings in a replay.
type judge struct {
	do activities.Activity
	// originals gives each call's id in the stored run, and rulings the audit record by that id.
	originals map[string]string
	rulings   map[string]wire.Audit
}

// watch performs a task, and takes its journal in place of the store.
func (j *judge) watch(ctx context.Context, task wire.Task) (wire.Result, error) {
	if task.Call != nil {
		return wire.Result{}, errors.New("a replay was about to run " + task.Call.Tool)
	}
	if task.Prepare != nil {
		j.originals[task.Prepare.Call] = task.Original
	}
	if task.Journal != nil {
		for _, a := range task.Journal.Audit {
			j.rulings[j.originals[a.Call]] = a
		}
	}
	task.Journal, task.Expected = nil, nil
	r, err := j.do(ctx, task)
	if task.Turn != nil && r.Failure != nil && r.Failure.Kind == wire.Refused {
		j.rulings[task.Original] = wire.Audit{Outcome: wire.Blocked, Violations: []security.Violation{{Kind: security.AboveCap}}}
	} else if task.Turn != nil {
		j.rulings[task.Original] = wire.Audit{Outcome: wire.Allowed}
	}
	return r, err
}

// compare sets today's rulings beside the stored ones. Of the turns, it keeps those that are treated otherwise.
func (j *judge) compare(stored *record.Run) (all Replayed) {
	seen := map[string]bool{"": true}
	for _, s := range stored.Steps {
		id, was := treatment(stored, s)
		if seen[id] {
			continue
		}
		seen[id] = true
		// What a fork reused was judged in its original, and what it held as a repeat says nothing of the policy.
		if s.Reused || was == "" || was == Held && strings.Contains(s.Note, string(wire.RepeatedEffect)) {
			continue
		}
		a, reached := j.rulings[id]
		call := Judged{Step: s.Seq, Node: s.Node, Tool: s.Tool, Was: was, Now: Allowed, Violations: a.Violations, Check: a.Check, Invalid: a.Outcome == wire.Malformed}
		if a.Outcome == wire.Pending {
			call.Now = Held
		} else if a.Outcome == wire.Blocked || call.Invalid {
			call.Now = Blocked
		}
		switch turn := s.Call == ""; {
		case !turn && !reached:
			all.Unreached++
		case !turn:
			all.Calls = append(all.Calls, call)
		case reached && call.Now != was:
			call.Tool = wire.ModelSink
			all.Calls = append(all.Calls, call)
		}
	}
	return all
}

// treatment returns the call or turn that a step is of, and what the gate did with it if this is its
// first step. The treatment is empty if it never came to the gate, and the id too if the step does not say.
func treatment(stored *record.Run, s record.Step) (id string, was Treatment) {
	switch id = stored.Ended(s); {
	case s.Event == wire.EventHeld:
		return s.Call, Held
	case s.Cleared:
		return s.Call, Allowed
	case id == "" || s.Event == wire.EventPermits:
		return "", ""
	case s.Call == "" && (s.Failure == nil || s.Failure.Kind != wire.Refused):
		return id, Allowed
	case s.Call == "" || s.Args != nil:
		return id, Blocked
	}
	return id, ""
}
