package store

import (
	"errors"
	"testing"

	"github.com/weir/weir/internal/engine/wire"
)

func TestForgetErasesForksAndNamesOneThatIsOpen(t *testing.T) {
	onBoth(t, func(t *testing.T, location string) {
		ctx, s := t.Context(), open(t, location)
		keys := []string{"original", "fork", "its fork", "open fork", "other"}
		for _, key := range keys {
			run := record(key, key, wire.Completed, 1)
			if key == "open fork" {
				run.Status = wire.Waiting
			}
			ok(t, s.Record(ctx, key, &wire.Journal{Run: run}, textRow("content")))
		}
		ok(t, errors.Join(s.LinkFork(ctx, "fork", "original"), s.LinkFork(ctx, "its fork", "fork"), s.LinkFork(ctx, "open fork", "fork")))
		ok(t, s.WithoutWrites().LinkFork(ctx, "other", "original"))

		if err := s.Forget(ctx, []wire.Run{must(s.RunByKey(ctx, "original"))}); !errors.Is(err, ErrForkOpen) {
			t.Errorf("Forget returned %v", err)
		}
		var rows []int
		for _, key := range keys {
			rows = append(rows, len(must(s.Content(ctx, key))))
		}
		equal(t, "rows", rows, []int{0, 0, 0, 1, 1})
	})
}
