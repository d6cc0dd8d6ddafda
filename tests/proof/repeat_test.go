package proof

import (
	"fmt"
	"math/rand/v2"

	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/inproc"
)

// repeatTasks loses some results in the second run of a rough case. The first
// run loses none, so the comparison of the two also shows that a repeat changes nothing.
func (c *testCase) repeatTasks(r *inproc.Run) {
	o := c.now
	if o.variant == 0 || !c.rough {
		return
	}
	random := rand.New(rand.NewPCG(c.seed, 0))
	r.Deliver = func(wire.Task) inproc.Delivery {
		if random.IntN(3) > 0 {
			return inproc.Arrives
		}
		return []inproc.Delivery{inproc.Retried, inproc.Moved, inproc.Dropped}[random.IntN(3)]
	}
	// What a lost attempt reached has been searched for dye. It is compared only if it must not happen again.
	r.Lost = func(task wire.Task, _ wire.Result) {
		o.lost++
		if o.countEffect(r, task); !r.Repeatable(task) {
			o.low[task.Node], o.high[task.Node] = append(o.low[task.Node], o.newLow...), append(o.high[task.Node], o.newHigh...)
		}
		o.newLow, o.newHigh, o.newViews = nil, nil, nil
	}
}

// countEffect notes that the task in progress ran a tool that is not safe to repeat, if it did.
func (o *observation) countEffect(r *inproc.Run, task wire.Task) {
	if !r.Repeatable(task) && len(o.newHigh) > 0 {
		o.effects[task.Call.Tool+" "+task.Call.ID]++
	}
}

// repeats returns the effects that happened more than once.
func (o *observation) repeats(count tally) (faults []string) {
	count["results lost"] += o.lost
	for call, n := range o.effects {
		if o.lost > 0 {
			count["effects in runs that lost results"]++
		}
		if n > 1 {
			faults = append(faults, fmt.Sprintf("%s ran %d times", call, n))
		}
	}
	return faults
}
