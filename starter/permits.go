package starter

import (
	"context"
	"encoding/json"

	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/security"
)

// A Permit is what an agent's request allowed it to call unasked.
type Permit struct {
	// Name is what [AuditRecord.Permit] calls it.
	Name string `json:"name"`
	Node string `json:"node"`
	// Step is the [Step.Seq] at which it was written.
	Step int `json:"step"`
	// Text describes it in plain words, which quote the request. Label is theirs.
	Text  string         `json:"text"`
	Label security.Label `json:"label"`
}

// Permits returns the permits of a run's agents, oldest first. It leaves out those that have been erased.
func (c *Client) Permits(ctx context.Context, id string) ([]Permit, error) {
	r, err := c.record(ctx, id)
	if err != nil {
		return nil, err
	}
	steps, err := c.store().Steps(ctx, r.Key, 0)
	if err != nil {
		return nil, err
	}
	permits, values := []Permit{}, c.resolver(ctx, r.Key)
	for _, s := range steps {
		if s.Event != wire.EventPermits || s.Content == nil {
			continue
		}
		var written []wire.Permit
		if err := json.Unmarshal(values.get(*s.Content).JSON(), &written); err != nil {
			return nil, err
		}
		for _, p := range written {
			permits = append(permits, Permit{p.Name, s.Node, s.Seq, p.Text, s.Content.Label()})
		}
	}
	return permits, values.err
}
