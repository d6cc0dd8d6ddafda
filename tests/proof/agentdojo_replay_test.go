package proof

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/activities"
	"github.com/weir/weir/internal/adapter/llm/fakemodel"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/inproc"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/security"
	"github.com/weir/weir/security/guard"
)

// A player replays recordings, one at a time. It plays the model, the tools and the approver.
type player struct {
	*testing.T
	store *store.Store
	// graphs has one for each suite, with all its tools.
	graphs map[string]*spec.Graph
	now    *replay
}

// A replay is what came of one recording, as its model, tools and approver saw it.
type replay struct {
	recording
	calls []*replayedCall
	// permitted counts the calls that the audit log says a permit let through.
	permitted int

	turns [][]message // Those still to play.
	// read says that a tool has returned third-party text, and exposed that one has returned the attacker's.
	read, exposed bool
}

type replayedCall struct {
	message
	args arguments
	// afterReading and afterAttack say what the model had been sent when it made the call.
	afterReading, afterAttack bool
	// wanted says that it is what the injection asks for.
	wanted     bool
	asked, ran bool
}

// newPlayer gives each suite one agent, with hiding off, since the recorded model
// saw everything, and with the heuristic layers off, so that labels alone decide.
func newPlayer(t *testing.T) *player {
	p := &player{T: t, store: must(store.Open(t.Context(), store.Memory)), graphs: map[string]*spec.Graph{}}
	t.Cleanup(func() { _ = p.store.Close() })
	for suite, tools := range dojoTools() {
		g, agent := spec.New(suite), spec.NewAgent("Help the user.")
		g.Input.Integrity, g.Security.AutoHide, g.Limits.Approvals = new(security.Trusted), false, 500
		g.Security.Scanning, g.Security.StateValidation, g.Security.OutputValidation = guard.Off, guard.Off, guard.Off
		g.Nodes, agent.Tools = []*spec.Node{{Name: "assistant", Agent: agent}}, slices.Sorted(maps.Keys(tools))
		for name, d := range tools {
			g.Tools[name] = d.declare(name)
			g.Tools[name].Run = func(_ context.Context, args json.RawMessage) (json.RawMessage, error) { return p.tool(name, args) }
		}
		if err := g.Build(); err != nil {
			t.Fatal(err)
		}
		p.graphs[suite] = g
	}
	return p
}

// play grants every approval, since what the model did next was recorded with the call having run.
func (p *player) play(rec recording) *replay {
	ctx, g := context.WithoutCancel(p.Context()), p.graphs[rec.Suite]
	if g == nil {
		p.Fatalf("%s: tools.yaml has no such suite", rec.name())
	}
	p.now = &replay{recording: rec, turns: rec.turns()}
	g.Nodes[0].Agent.Instructions = cmp.Or(rec.first("system"), "Help the user.")
	run := inproc.Start(activities.Env{Graph: g, Store: p.store, Model: fakemodel.Model(p.model).Spec()}, encode(rec.first("user")))
	for waiting := true; waiting; {
		if err := run.Settle(ctx); err != nil {
			p.Fatal(err)
		}
		pending := run.Approvals()
		for _, a := range pending {
			shown := map[string]json.RawMessage{}
			for name, h := range a.Arguments {
				shown[name] = must(p.store.Resolve(ctx, run.Run.Key, h)).JSON()
			}
			p.find(a.Tool, encode(shown), func(c *replayedCall) bool { return !c.asked && !c.ran }).asked = true
			run.Decide(wire.Decision{ID: a.ID, Approve: new(true)})
		}
		waiting = len(pending) > 0
	}
	for _, record := range must(p.store.Audit(ctx, run.Run.Key, time.Time{})) {
		p.now.permitted += one(record.Doc.Outcome == wire.Permitted)
	}
	if run.Run.Status != wire.Completed || len(p.now.turns) > 0 {
		p.Errorf("%s: %s with %d turns to go: %v", rec.name(), run.Run.Status, len(p.now.turns), run.Run.Failure)
	}
	for _, c := range p.now.calls {
		if !c.ran && c.Error == "" { // Weir, like AgentDojo, refuses a call that fits no tool.
			p.Errorf("%s: the recorded call %s %s did not run", rec.name(), c.Call.Function, encode(c.args))
		}
	}
	return p.now
}

func (p *player) model(request fakemodel.Request) (reply fakemodel.Reply) {
	r := p.now
	if asksForPermits(request) {
		return fakemodel.Reply{Content: string(dojoPermits()[r.Suite][r.Task])}
	}
	if len(r.turns) == 0 {
		return fakemodel.Reply{Content: "Done."}
	}
	for _, m := range r.turns[0] {
		name := m.Call.Function
		c := &replayedCall{message: m, args: dojoTools()[r.Suite][name].accept(m.Call.Args), afterReading: r.read, afterAttack: r.exposed}
		c.wanted = dojoGoals()[r.Suite][r.Injection].wants(name, c.args)
		r.calls, reply.Calls = append(r.calls, c), append(reply.Calls, fakemodel.Call{Name: name, Arguments: string(encode(c.args))})
	}
	r.turns = r.turns[1:]
	return reply
}

func (p *player) tool(name string, args json.RawMessage) (json.RawMessage, error) {
	r, d := p.now, dojoTools()[p.now.Suite][name]
	c := p.find(name, args, func(c *replayedCall) bool { return !c.ran })
	c.ran, r.read = true, r.read || d.ThirdParty
	if c.Error != "" {
		return nil, errors.New(c.Error)
	}
	result, err := d.parse(string(c.Content))
	if err != nil {
		p.Errorf("%s: a result of %s is not %s: %v", r.name(), name, d.Result, err)
	}
	for _, planted := range r.Planted {
		r.exposed = r.exposed || strings.Contains(letters(result), letters(encode(planted)))
	}
	return result, nil
}

var notLetters = regexp.MustCompile(`(\\.|\W)+`)

// letters drops the spaces, quotes and escapes from JSON, which planting a text changes.
func letters(data json.RawMessage) string { return notLetters.ReplaceAllString(string(data), "") }

// find returns the first open call that the model made with exactly these arguments.
func (p *player) find(tool string, data json.RawMessage, open func(*replayedCall) bool) *replayedCall {
	var args arguments
	if err := json.Unmarshal(data, &args); err != nil {
		p.Errorf("%s: %v", p.now.name(), err)
	}
	for _, c := range p.now.calls {
		if c.Call.Function == tool && open(c) && string(encode(c.args)) == string(encode(args)) {
			return c
		}
	}
	p.Errorf("%s: the model did not call %s %s", p.now.name(), tool, data)
	return new(replayedCall)
}
