package serve

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"go.temporal.io/api/serviceerror"
)

// Await calls connect until it succeeds, and logs why it is waiting. An error
// that waiting will not fix, such as a wrong password, is returned at once.
func Await[T any](ctx context.Context, logger *slog.Logger, connect func(context.Context) (T, error)) (T, error) {
	for pause := 250 * time.Millisecond; ; pause = min(2*pause, 5*time.Second) {
		v, err := connect(ctx)
		if err == nil || !notUp(err) {
			return v, err
		}
		logger.WarnContext(ctx, "waiting for a service", "error", err)
		select {
		case <-ctx.Done():
			return v, ctx.Err()
		case <-time.After(pause):
		}
	}
}

func notUp(err error) bool {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		const cannotConnectNow = "57P03"
		return refusal.Code == cannotConnectNow
	}
	return is[*net.OpError](err) || is[*net.DNSError](err) || errors.Is(err, context.DeadlineExceeded) ||
		is[*serviceerror.Unavailable](err) || is[*serviceerror.DeadlineExceeded](err) || is[*serviceerror.NamespaceNotFound](err)
}

func is[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}
