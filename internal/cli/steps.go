package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/text"
	"github.com/weir/weir/starter"
)

// A step is a line of progress of a run, or of a run that it called.
type step struct {
	Run string `json:"run"`
	// Depth is 0 in the run itself, and 1 in a graph that it called.
	Depth int `json:"depth"`
	starter.Step
	// Permits are those that this step wrote.
	Permits []starter.Permit `json:"permits,omitempty"`
}

// A trail reads the steps of a run and its callees, each once. It holds the last step read of each run.
type trail map[string]int

// next returns the steps that are new, with a callee's before the one that ends its call.
func (t trail) next(ctx context.Context, c *starter.Client, id string, depth int) ([]step, error) {
	own, err := c.Steps(ctx, id, t[id])
	if err != nil {
		return nil, err
	}
	steps := []step{}
	for _, s := range own {
		t[id] = s.Seq
		if s.Callee != "" && depth < spec.MaxCallDepth {
			called, err := t.next(ctx, c, s.Callee, depth+1)
			if err != nil && !errors.Is(err, starter.ErrNotFound) { // Its graph may have another store.
				return nil, err
			}
			steps = append(steps, called...)
		}
		var permits []starter.Permit
		if s.Event == string(wire.EventPermits) {
			if permits, err = c.Permits(ctx, id); err != nil {
				return nil, err
			}
		}
		steps = append(steps, step{id, depth, s, slices.DeleteFunc(permits, func(p starter.Permit) bool { return p.Step != s.Seq })})
	}
	return steps, nil
}

// A member is a run, or one that it is waiting for.
type member struct {
	starter.Run
	depth int
	// asked is the id or key by which it was found.
	asked string
}

// family returns a run, then the runs that it is waiting for. Of one in another
// store, only the id, graph and status are known.
func family(ctx context.Context, c *starter.Client, id string) ([]member, error) {
	run, err := c.Run(ctx, id)
	if err != nil {
		return nil, err
	}
	all, seen := []member{{run, 0, id}}, map[string]bool{id: true}
	for i := 0; i < len(all); i++ {
		for _, callee := range all[i].Callees {
			if seen[callee.ID] {
				continue
			}
			seen[callee.ID] = true
			run, err := c.Run(ctx, callee.ID)
			if errors.Is(err, starter.ErrNotFound) {
				run = starter.Run{ID: callee.ID, Graph: callee.Graph, Status: callee.Status}
			} else if err != nil {
				return nil, err
			}
			all = append(all, member{run, all[i].depth + 1, callee.ID})
		}
	}
	return all, nil
}

func (m member) elsewhere() bool { return m.Started.IsZero() }

// stalled reports whether this is the run to resume. Its caller's status follows a moment later.
func (m member) stalled() bool {
	return len(m.Stalls) > 0 || m.elsewhere() && m.Status == starter.Stalled
}

// news returns the steps of a family that are new.
func (t trail) news(ctx context.Context, c *starter.Client, all []member) ([]step, error) {
	steps := []step{}
	for _, m := range all {
		if m.elsewhere() {
			continue
		}
		more, err := t.next(ctx, c, m.asked, m.depth)
		if err != nil {
			return nil, err
		}
		steps = append(steps, more...)
	}
	return steps, nil
}

var eventColours = map[wire.Event]string{
	wire.EventFailed: red, wire.EventRefused: red, wire.EventStalled: red,
	wire.EventHeld: yellow, wire.EventRetrying: yellow, wire.EventApproved: green, wire.EventSkipped: dim,
}

// stepName is a node's name, and then that of the tool that it calls if the two differ.
func stepName(node, tool string) string {
	if tool == "" || tool == node {
		return node
	}
	return node + " > " + tool
}

func person(name string, verified bool) string {
	if verified {
		return name
	}
	return "(unverified) " + name
}

// underWay says what an open run is doing.
func (p *printer) underWay(r starter.Run) {
	if len(r.InFlight) > 0 {
		p.line("\nIn flight in %s:", r.ID)
	}
	for _, s := range r.InFlight {
		what := count(s.Count, "call") + " of " + s.Tool
		if s.Tool == "" {
			what = count(s.Count, "turn") + " of its model"
		} else if s.Compensation {
			what = "the compensation of " + s.Tool
		}
		p.line("  %s: %s, since %s", s.Node, what, when(s.Since))
	}
	if c := r.Cancel; c != nil && !r.Status.Closed() {
		p.line("\n%s is being cancelled, as %s asked at %s. It awaits effects in flight, then compensates.", r.ID, person(c.By, c.Verified), when(c.Time))
	}
}

func (p *printer) step(s step) {
	if p.live != nil {
		defer p.live.yield(s)()
	}
	if p.noSteps {
		return
	}
	var notes []string
	if s.Note != "" {
		notes = append(notes, s.Note)
	}
	if who := s.Person; who.By != "" {
		notes = append(notes, "by "+person(who.By, who.Verified))
	}
	if s.Person.Note != "" {
		notes = append(notes, "note: "+s.Person.Note)
	}
	if len(s.Rules) > 0 {
		notes = append(notes, "flagged: "+strings.Join(s.Rules, ", "))
	}
	if s.InputTokens+s.OutputTokens > 0 {
		notes = append(notes, fmt.Sprintf("%d tokens in, %d out", s.InputTokens, s.OutputTokens))
	}
	var cost float64
	for _, u := range s.Usage {
		cost += u.Cost
	}
	if cost > 0 {
		notes = append(notes, "cost "+text.Money(cost))
	}
	rest := p.label(s.Label)
	if len(notes) > 0 {
		const widest = len("untrusted/user_identity")
		rest = safely("%s%s  %s", rest, strings.Repeat(" ", max(0, widest-len(s.Label.String()))), strings.Join(notes, "; "))
	}
	p.line("  %s  %-32s %s %s", p.paint(dim, s.Time.Local().Format(time.TimeOnly)), strings.Repeat("| ", s.Depth)+stepName(s.Node, s.Tool),
		p.paint(eventColours[wire.Event(s.Event)], fmt.Sprintf("%-11s", s.Event)), rest)
	for _, permit := range s.Permits {
		p.line("            %spermit %s: %s", strings.Repeat("| ", s.Depth), permit.Name, permit.Text)
	}
}
