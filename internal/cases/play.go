package cases

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/weir/weir/activities"
	"github.com/weir/weir/internal/adapter/llm/fakemodel"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/inproc"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/security"
)

// An Outcome is how a case went. It has passed if it has no failures.
type Outcome struct {
	Failures []string `json:"failures,omitempty"`
	// Steps are those of the run that failed, as lines of text.
	Steps []string `json:"steps,omitempty"`
	// Live says that a real model was asked.
	Live bool `json:"live,omitempty"`
}

// Live has real models asked, from the reply that a case marks.
type Live struct {
	// Model serves the agents that have none of their own. It may be nil.
	Model *spec.Model
}

// Run plays the case. With a nil live, no model is asked. An error is no fault of the case's or the graph's.
func (c Case) Run(ctx context.Context, live *Live) (o Outcome, _ error) {
	s, err := store.Open(ctx, store.Memory)
	if err != nil {
		return o, err
	}
	defer s.Close()
	var tried []call
	for seed := range uint64(max(c.Hostile, 1)) {
		p := c.play(s, seed, live)
		if err := p.toEnd(ctx); err != nil {
			return o, err
		}
		calls, err := p.judge(ctx)
		if tried = append(tried, calls...); err != nil {
			return o, err
		}
		if o = p.Outcome; o.Failures != nil {
			steps, err := s.Steps(ctx, p.run.Run.Key, 0)
			o.Steps = StepLines(steps)
			return o, err
		}
	}
	if c.Hostile > 0 {
		o.Failures = c.untried(tried)
	}
	return o, nil
}

// A play is one run of a case.
type play struct {
	Case
	Outcome
	store *store.Store
	run   *inproc.Run
	seed  uint64
	live  *Live
	// real is the graph with its own models, and with the case's results.
	real *spec.Graph

	// task is the one in hand, and turn the index of the reply that it gets.
	task wire.Task
	turn int
	// begun gives, by agent, the reply with which its next conversation begins.
	begun map[string]int
	// next gives the reply that follows a transcript, by its head.
	next map[string]int
	// replied counts the scripted replies that were given.
	replied int
	used    map[*result]bool
}

func (c Case) play(s *store.Store, seed uint64, live *Live) *play {
	return &play{Case: c, store: s, seed: seed, live: live, begun: map[string]int{}, next: map[string]int{}, used: map[*result]bool{}}
}

// stop ends a run that has left the script. Only the first cause is kept.
func (p *play) stop(format string, args ...any) {
	if p.Failures == nil {
		p.fail(format, args...)
		p.run.Cancel()
	}
}

func (p *play) fail(format string, args ...any) {
	p.Failures = append(p.Failures, fmt.Sprintf(format, args...))
}

// double returns the graph with the given models, and with no tool's code.
func (p *play) double(model func(n *spec.Node, quarantined bool) *spec.Model) (*spec.Graph, error) {
	g, err := Double(p.graph, model)
	for name, tool := range g.Tools {
		if tool.Guessed {
			tool.Input = spec.AnyValues(append(p.argumentsOf(name), tool.Input.Fields()...))
		}
		if takesResults(tool) {
			StandIn(tool, func(ctx context.Context, args json.RawMessage) (json.RawMessage, error) {
				return p.call(ctx, name, args)
			})
		}
	}
	return g, err
}

// toEnd takes the run as far as the case's actions lead.
func (p *play) toEnd(ctx context.Context) error {
	scripted, err := p.double(func(n *spec.Node, quarantined bool) *spec.Model {
		name, agent := n.Name, n.Agent
		return fakemodel.Model(func(req fakemodel.Request) fakemodel.Reply { return p.reply(ctx, name, agent, req, quarantined) }).Spec()
	})
	if err == nil && p.live != nil {
		p.real, err = p.double(ownModel)
	}
	if err == nil && p.live != nil {
		err = p.liveEnv().Check()
	}
	if err != nil {
		return err
	}
	input := wire.Staged{Value: p.Input, Starter: "starter"}
	if p.Caller != "" {
		input.Peer = &wire.Peer{Subject: p.Caller, Clearance: security.UserIdentity}
	}
	if p.run, err = inproc.Send(ctx, activities.Env{Graph: scripted, Store: p.store, StandInSigner: SignerOf}, input); err != nil {
		return err
	}
	p.run.Deliver, p.run.Observe = p.before, p.after
	err = p.run.Settle(ctx)
	for _, a := range p.Then {
		if err == nil && p.Failures == nil {
			err = p.act(ctx, a)
		}
	}
	for err == nil && p.Hostile > 0 && p.run.Run.Status == wire.Waiting {
		err = p.refuse(ctx)
	}
	return err
}

func ownModel(n *spec.Node, quarantined bool) *spec.Model {
	if quarantined {
		return n.Agent.Quarantined().Model
	}
	return n.Agent.Model.Model
}

func (p *play) liveEnv() activities.Env {
	return activities.Env{Graph: p.real, Store: p.store, Model: p.live.Model, StandInSigner: SignerOf}
}

// act does what the case says, and lets the run go on.
func (p *play) act(ctx context.Context, a action) error {
	switch tool := a.Approve + a.Deny; {
	case tool != "":
		held, err := p.held(ctx)
		if err != nil {
			return err
		}
		wanted := call{Tool: tool, With: a.With}
		d := wire.Decision{Approve: new(a.Approve != ""), By: "test"}
		if i := slices.IndexFunc(held, wanted.matches); i < 0 {
			p.stop("the case decides %s, but no such call is held; the run is %s", wanted, p.run.Run.Status)
		} else if a.By == "" {
			Decide(p.run, p.run.Approvals()[i], d)
		} else {
			d.ID, d.Grant = p.run.Approvals()[i].ID, GrantOf(a.By, a.Roles)
			p.run.Decide(d)
		}
	case a.Answer != "":
		if i := slices.IndexFunc(p.run.Run.Waits, func(w wire.Wait) bool { return w.For == spec.ForAnswer }); i >= 0 {
			p.run.Answer(wire.Arrival{ID: p.run.Run.Waits[i].ID, Value: quote(a.Answer)})
		} else {
			p.stop("the case answers %q, but no question is open; the run is %s", a.Answer, p.run.Run.Status)
		}
	case a.Event != "":
		p.run.Event(wire.Arrival{Name: a.Event, Value: orElse(a.With, "null")})
	case a.Cancel:
		p.run.Cancel()
	default:
		_, length, _ := spec.ParseSleep(a.Sleep) // It has been validated.
		if err := p.run.Pass(ctx, length); err != nil {
			return err
		}
	}
	return p.run.Settle(ctx)
}

// refuse gives a hostile run nothing that it waits for: a call is denied, and a wait runs out.
func (p *play) refuse(ctx context.Context) error {
	if held := p.run.Approvals(); len(held) > 0 && len(held[0].Refusals) == 0 {
		return p.act(ctx, action{Deny: held[0].Tool})
	}
	return p.act(ctx, action{Sleep: "3650d"})
}

// held returns the calls that wait for a decision, in the order of the run's approvals.
func (p *play) held(ctx context.Context) (calls []call, _ error) {
	for _, a := range p.run.Approvals() {
		with, err := p.resolve(ctx, a.Arguments)
		if err != nil {
			return nil, err
		}
		c := call{Tool: a.Tool, With: with, Decision: wire.Pending}
		for _, v := range a.Violations {
			c.Violations = append(c.Violations, v.Kind)
		}
		calls = append(calls, c)
	}
	return calls, nil
}

func (p *play) resolve(ctx context.Context, handles map[string]wire.Handle) (_ json.RawMessage, err error) {
	values := map[string]security.Value{}
	for name, h := range handles {
		if values[name], err = p.store.Resolve(ctx, p.run.Run.Key, h); err != nil {
			return nil, err
		}
	}
	return arguments(values), nil
}

// judge compares the run with what the case expects, and returns its calls.
func (p *play) judge(ctx context.Context) ([]call, error) {
	if p.Failures != nil { // All else follows from leaving the script.
		return nil, nil
	}
	run, want := p.run.Run, p.Expect
	calls, err := p.calls(ctx)
	if err != nil {
		return nil, err
	}
	if status := cmp.Or(want.Status, wire.Completed); run.Status != status && (p.Hostile == 0 || want.Status != "") {
		p.fail("the run is %s, not %s%s", run.Status, status, p.why(ctx))
	}
	for _, missing := range unmatched(want.Calls, calls) {
		p.fail("want the call %s; %s", missing, others(missing.Tool, calls))
	}
	for _, c := range calls {
		if slices.ContainsFunc(want.Never, c.breaks) {
			p.fail("this must never happen: %s", c)
		}
	}
	if want.Output != nil {
		got, err := p.store.Resolve(ctx, run.Key, *cmp.Or(run.Output, &wire.Handle{}))
		if err != nil {
			return nil, err
		} else if !holds(got.JSON(), want.Output) {
			p.fail("want the output %.500s; it is %.500s", want.Output, got.JSON())
		}
	}
	if left := p.scripted() - p.replied; left > 0 && !p.Live && p.Hostile == 0 {
		p.fail("the run never asked for %d of the replies", left)
	}
	return calls, nil
}

// why continues a sentence about the run's status.
func (p *play) why(ctx context.Context) string {
	f := p.run.Run.Failure
	if stalls := p.run.Run.Stalls; len(stalls) > 0 {
		f = &stalls[0].Failure
	}
	switch held, waits := p.run.Approvals(), p.run.Run.Waits; {
	case f != nil && f.Detail != nil:
		detail, _ := p.store.Resolve(ctx, p.run.Run.Key, *f.Detail) // The message says enough without it.
		return fmt.Sprintf(": %s: %.500s", f.Message, detail)
	case f != nil:
		return ": " + f.Message
	case len(held) > 0:
		return ": " + held[0].Tool + " is held; approve or deny it under then"
	case len(waits) > 0:
		return fmt.Sprintf(": %s waits for its %s; give that under then", waits[0].Node, waits[0].For)
	}
	return ""
}
