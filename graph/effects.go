package graph

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/text"
)

// Idempotent declares that repeating a call with the same [CallID] does no harm,
// so that it is retried after an error or a crash. Any other tool runs at most
// once: if a crash leaves its outcome unknown, the run stalls for a person.
func Idempotent() ToolOption { return declare(func(t *spec.Tool) { t.Idempotent = true }) }

// Fast declares that a tool only reads, and returns within moments. It runs
// without a round trip to Temporal, and may be repeated after a crash.
func Fast() ToolOption { return declare(func(t *spec.Tool) { t.Fast = true }) }

// Concurrent declares that a tool's calls are safe beside any others. Without it,
// the calls of one turn of a model run one at a time, in the order asked.
func Concurrent() ToolOption { return declare(func(t *spec.Tool) { t.Concurrent = true }) }

// Attempts is how often an idempotent tool is tried before its error is final. The default is 6.
func Attempts(n int) ToolOption { return declare(func(t *spec.Tool) { t.Attempts = n }) }

// Timeout bounds one attempt. The default is two minutes.
func Timeout(d time.Duration) ToolOption { return declare(func(t *spec.Tool) { t.Timeout = d }) }

// Compensate undoes a finished call when its run fails or is cancelled. It gets
// the call's arguments and result, and may be repeated, so it must be idempotent.
func Compensate[In, Out any](undo func(context.Context, In, Out) error) ToolOption {
	return toolOption(func(t toolBuilder) error {
		t.Compensate = func(ctx context.Context, args, result json.RawMessage) error {
			var in In
			var out Out
			if err := errors.Join(text.UnmarshalExact(args, &in), text.UnmarshalExact(result, &out)); err != nil {
				return Permanent(err)
			}
			return undo(ctx, in, out)
		}
		return errors.Join(sameType[In]("compensation", t.def.in), sameType[Out]("compensation", t.def.out))
	})
}

// Permanent marks a tool's error as one that trying again will not change, such
// as "sold out". An agent is told at once; a step takes its error path or fails
// the run. Permanent(nil) is nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return &spec.PermanentError{Err: err}
}

// Vouch declares that the text of a tool's error holds nothing from a third
// party, so that a model may read it and stay trusted. Vouch(nil) is nil.
func Vouch(err error) error {
	if err == nil {
		return nil
	}
	return &spec.VouchedError{Err: err}
}

// OutcomeUnknown marks an error after which the tool's effect may have happened
// or not, such as a lost connection. Unless the tool is idempotent, the run
// stalls for a person. OutcomeUnknown(nil) is nil.
func OutcomeUnknown(err error) error {
	if err == nil {
		return nil
	}
	return &spec.UnknownOutcomeError{Err: err}
}
