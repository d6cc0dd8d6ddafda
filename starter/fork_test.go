//go:build unix

package starter_test

import (
	"database/sql"
	"errors"
	"strings"
	"testing"

	"github.com/weir/weir/activities"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/inproc"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/starter"
)

func TestAForkRepeatsNoCallWhoseResultIsLost(t *testing.T) {
	d := newDesk(t, "refund A1")
	g := d.graph(nil)
	id := d.run(g)
	db, err := sql.Open("sqlite", d.file)
	d.must(err)
	defer db.Close()

	// The row goes once the fork has begun, and a new worker takes over.
	env := activities.Env{Graph: spec.Of(g), Store: store.Of(d.Client)}
	fork, err := inproc.Fork(t.Context(), env, wire.Fork{Key: id, ID: id, Step: 4})
	d.must(err)
	fork.Observe = func(task wire.Task, _ wire.Result) {
		if task.Begin != nil {
			_, err := db.ExecContext(t.Context(), `DELETE FROM weir_blobs WHERE run = $1 AND id = $2`, id, store.ValuesRow(3))
			d.must(err)
			fork.Deploy(env)
		}
	}
	d.used.Store(0)
	for range 2 {
		d.must(fork.Settle(t.Context()))
		if stalls := fork.Run.Stalls; len(stalls) != 1 || stalls[0].Tool != "refund" || d.used.Load() > 0 {
			t.Fatalf("the fork is %s after %d live steps, with the stalls %+v", fork.Run.Status, d.used.Load(), stalls)
		}
		fork.Resume(wire.Resume{Stall: fork.Run.Stalls[0].ID})
	}

	if _, err := d.Fork(t.Context(), id, 4); !errors.Is(err, starter.ErrState) || !strings.Contains(err.Error(), "lacks some of its content") {
		t.Errorf("a new fork: %v", err)
	}
}
