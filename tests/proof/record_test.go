package proof

import (
	"context"

	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/record"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/security"
)

// checkRecord makes sure that each part of a run's transcript owns up to its dye,
// since that label is all that keeps the part from a reader.
func (c *testCase) checkRecord(ctx context.Context, s *store.Store, run wire.Run) error {
	if c.clearance < 0 {
		return nil
	}
	r, err := record.Read(ctx, s, run)
	if err != nil {
		return err
	}
	value := func(what string, v *security.Value) {
		if v != nil {
			c.labelled("the transcript's "+what, v.JSON(), v.Taint().Label())
		}
	}
	value("input", r.Input)
	for _, step := range r.Steps {
		value("result", step.Result)
		for _, arg := range step.Args {
			value("argument", &arg)
		}
		if step.Failure != nil && step.Failure.Detail != nil {
			value("error", &step.Failure.Detail.Value)
		}
		for _, req := range step.Requests {
			body, err := r.Body(ctx, req)
			if err != nil && !step.Reused { // A fork sends nothing for a reply that it reuses.
				return err
			}
			c.labelled("the transcript's request", append(body, encode([]any{req.Shown, req.Reply})...), req.Context.Label())
			for _, variable := range req.Variables {
				value("hidden value", &variable.Value)
			}
		}
	}
	return nil
}
