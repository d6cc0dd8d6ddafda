package store

import (
	"context"
	"errors"
	"path/filepath"
	"sync"
	"testing"
	"time"
)

func TestWritesThatShareACommitFailAlone(t *testing.T) {
	t.Parallel()
	s, ctx := open(t, filepath.Join(t.TempDir(), "weir.db")), t.Context()
	cancelled, cancel := context.WithCancel(ctx)
	cancel()
	refused := errors.New("refused")
	writes := []struct {
		ctx  context.Context
		want error
	}{{cancelled, context.Canceled}, {ctx, nil}, {ctx, refused}, {ctx, nil}}
	rows, batches := make([]Row, len(writes)), map[*batch]bool{}
	var writing sync.WaitGroup
	ok(t, s.write(ctx, func(*batch) { // The others queue up behind this one.
		for i, w := range writes {
			rows[i] = textRow("x")
			writing.Go(func() {
				err := s.write(w.ctx, func(b *batch) {
					b.put("run", rows[i:i+1])
					batches[b], b.err = true, w.want
				})
				if !errors.Is(err, w.want) {
					t.Errorf("write %d: got %v, want %v", i, err, w.want)
				}
			})
			for queued := 0; queued <= i; time.Sleep(time.Millisecond) {
				s.writes.mu.Lock()
				queued = len(s.writes.waiting)
				s.writes.mu.Unlock()
			}
		}
	}))
	writing.Wait()
	equal(t, "transactions", len(batches), 1)
	for i, w := range writes {
		if _, _, err := s.Get(ctx, "run", rows[i].ID); (err == nil) != (w.want == nil) {
			t.Errorf("reading the row of write %d: %v", i, err)
		}
	}
}
