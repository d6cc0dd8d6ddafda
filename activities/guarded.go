package activities

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/weir/weir/internal/engine/spec"
)

// judgementTimeout bounds a condition or a check.
const judgementTimeout = 30 * time.Second

// guarded runs a user's code. A panic, or running past the timeout, is an error
// that leaves the outcome unknown.
func guarded[T any](ctx context.Context, timeout time.Duration, fn func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	type answer struct {
		value T
		err   error
	}
	answered := make(chan answer, 1)
	go func() {
		a := answer{err: &spec.UnknownOutcomeError{Err: errors.New("it ended its goroutine")}}
		defer func() {
			if p := recover(); p != nil {
				a.err = &spec.UnknownOutcomeError{Err: fmt.Errorf("panic: %v", p)}
			}
			answered <- a
		}()
		value, err := fn(ctx)
		if err != nil {
			_ = err.Error() // A nil pointer in an error panics here, where that is caught.
		}
		a = answer{value, err}
	}()
	var a answer
	select {
	case a = <-answered:
		if a.err == nil || ctx.Err() == nil {
			return a.value, a.err
		}
	case <-ctx.Done():
	}
	return a.value, &spec.UnknownOutcomeError{Err: fmt.Errorf("it did not finish within %s", timeout)}
}
