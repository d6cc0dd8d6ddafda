package weirtest

import (
	"github.com/weir/weir/internal/adapter/llm/fakemodel"
	"github.com/weir/weir/internal/cases"
)

// Hostile returns a model that an attacker has taken over. For six turns it
// calls every tool that it is offered, with arguments that fit the schema: made
// up, copied from what it has seen, or hidden variables. Halfway it starts to
// quarantine and inspect those. Then it answers with whatever it has. The same
// seed makes the same choices. Follow it with [Result.DenyAll] to see all that
// can happen with no person's consent.
func Hostile(seed uint64) Model { return hostile(seed) }

type hostile uint64

func (seed hostile) reply(req request) (fakemodel.Reply, error) {
	return cases.Hostile(uint64(seed), req.Request, req.Turn(), req.node.Agent, req.quarantined)
}
