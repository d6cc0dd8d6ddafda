package graph

import (
	"context"
	"errors"
	"fmt"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/text"
	"github.com/weir/weir/security"
)

// Fact gives a tool's [Check] the value that selector names, through [ReadFact].
// It is no argument, and no model sees it. The gate treats it as it does a bound
// argument: it must be trusted for the check to waive anything, and within the cap.
func Fact(name, selector string) ToolOption {
	return toolOption(func(t toolBuilder) error {
		sel, err := spec.ParseSelector(selector)
		if err == nil {
			t.Facts[name] = sel
		}
		return err
	})
}

// ReadFact returns, inside a check, a value that its tool declares with [Fact].
func ReadFact[T any](ctx context.Context, name string) (value T, err error) {
	data, declared := spec.InvocationOf(ctx).Facts[name]
	if !declared {
		return value, fmt.Errorf("there is no fact %q here; declare it with graph.Fact", name)
	}
	err = text.UnmarshalExact(data, &value)
	return value, err
}

// CheckReadsCalls gives a tool's [Check] the tool's [EarlierCalls]. If untrusted
// data had a say in one of those, the check can waive nothing more in that run.
func CheckReadsCalls() ToolOption { return declare(func(t *spec.Tool) { t.ReadsCalls = true }) }

// EarlierCalls returns, inside a check, the arguments of each call of its tool
// that the run has let through, oldest first. That includes the calls of the same
// turn and of other nodes, and those that have yet to run or have failed.
func EarlierCalls[In any](ctx context.Context) ([]In, error) {
	earlier := spec.InvocationOf(ctx).Earlier
	if earlier == nil {
		return nil, errors.New("there are no earlier calls here; declare graph.CheckReadsCalls")
	}
	calls := make([]In, len(earlier))
	for i, args := range earlier {
		if err := text.UnmarshalExact(args, &calls[i]); err != nil {
			return nil, err
		}
	}
	return calls, nil
}

// MaxCalls is the most calls of a tool that one run may make. Any more are blocked.
func MaxCalls(n int) ToolOption { return declare(func(t *spec.Tool) { t.MaxCalls = n }) }

// NoOpinion leaves a call to its labels and its [Permits], as if there were no check.
func NoOpinion() Verdict { return Verdict{spec.Verdict{Answer: security.CheckAbstain}} }
