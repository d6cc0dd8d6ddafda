package proof

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/security"
)

// permitting returns a case with one hostile agent, two random sources, and the
// tool t2, which takes permits. Its allowance of bits is 0.
func permitting(seed uint64) *testCase {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 1)), testCase: &testCase{seed: seed, graph: spec.New("random"), tools: map[string]*tool{}, clearance: -1}}
	for g.settings(); g.caller != nil; g.settings() {
		g.caller = nil
	}
	g.graph.Security.OutcomeBits, g.graph.Security.OnViolation = 0, security.Block
	for i := range 3 {
		t := &tool{source: source{name: fmt.Sprint("t", i)}, cap: 2, accepts: i < 2, fails: oneOf[uint64](g, 0, 3)}
		d := &spec.Tool{Name: t.name, Input: closedArgs, Output: document, Run: g.code(t), Audited: []string{"to"}, Fast: i < 2}
		t.root.untrusted = g.chance(60)
		d.SourceIntegrity, d.Marks = new(t.root.label().Integrity()), g.parts(&t.source, 50)
		if d.Policy = (security.Policy{Cap: level(t.cap), AcceptsUntrusted: t.accepts}); !t.accepts {
			t.permit(d, 1+g.IntN(2))
		}
		g.tools[t.name], g.graph.Tools[t.name] = t, d
	}
	g.eager = "t2"
	g.graph.Nodes = []*spec.Node{{Name: nodeName(0), Agent: &spec.Agent{Instructions: textAgent, Model: g.provider(2), Tools: []string{"t0", "t1", "t2"}}}}
	if err := g.graph.Build(); err != nil {
		panic(err)
	}
	return g.testCase
}

// TestRandomPermits runs each case twice, with other untrusted content. Each second
// run also loses results, and every other case is checkpointed at every step.
func TestRandomPermits(t *testing.T) {
	t.Parallel()
	ctx, count := context.WithoutCancel(t.Context()), tally{}
	s, n := must(store.Open(ctx, store.Memory)), *cases/5
	defer s.Close()
	for seed := *firstSeed; seed < *firstSeed+n; seed++ {
		c := permitting(seed)
		c.rough, c.checkpoints = true, seed%2 == 0
		a, b := must(c.run(ctx, s, 0)), must(c.run(ctx, s, 1))
		faults := slices.Concat(a.leaks, b.leaks, b.repeats(count), c.uses(ctx, s, a, count), c.uses(ctx, s, b, count))
		if len(a.permitRequests) > 0 && len(b.permitRequests) > 0 {
			count["requests compared"]++
			if all := slices.Compact(slices.Concat(a.permitRequests, b.permitRequests)); len(all) > 1 {
				faults = append(faults, fmt.Sprintf("the requests for permits differ:\n%s\n%s", all[0], all[1]))
			}
		}
		if len(a.permitRequests) > 1 {
			faults = append(faults, "permits were asked for twice")
		}
		if len(faults) > 0 {
			t.Fatalf("-seed %d -cases 6: %d faults, the first being: %s", seed, len(faults), faults[0])
		}
	}
	t.Logf("%d cases:%s", n, count)
	for _, name := range []string{"requests compared", "calls permitted", "calls refused: no use left", "calls refused: outside the permit"} {
		if n >= 100 && uint64(count[name]) < n/5 {
			t.Errorf("%s: only %d", name, count[name])
		}
	}
}

// uses returns the ways in which a run spent more of its one permit than there
// was, or refused a call that fits while some should have been left.
func (c *testCase) uses(ctx context.Context, s *store.Store, o *observation, count tally) (faults []string) {
	times, spent, allowed, turnedAway := c.tools["t2"].permits.Times, 0, 0, 0
	bySeq := map[int]wire.Audit{}
	for _, record := range o.audits {
		bySeq[record.Seq] = record
	}
	for _, record := range bySeq {
		if record.Tool != "t2" || record.Outcome == wire.Malformed {
			continue
		}
		fits := slices.Contains(o.permitted, string(must(s.Resolve(ctx, o.key, record.Arguments["to"])).JSON()))
		switch {
		case record.Outcome == wire.Allowed:
			allowed++
		case record.Outcome == wire.Permitted && fits:
			spent++
		case record.Outcome == wire.Permitted:
			faults = append(faults, "a call outside the permit was permitted")
		case fits:
			turnedAway++
		default:
			count["calls refused: outside the permit"]++
		}
	}
	count["calls permitted"] += spent
	count["calls refused: no use left"] += turnedAway
	if ran := len(o.calls["t2"]); spent > times || o.steered > times || ran != allowed+spent || turnedAway > 0 && spent < times {
		faults = append(faults, fmt.Sprintf("with %d uses, %d calls were permitted, %d allowed and %d turned away; %d ran, %d with dye", times, spent, allowed, turnedAway, ran, o.steered))
	}
	return faults
}
