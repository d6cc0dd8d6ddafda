package store

import (
	"fmt"
	"testing"
	"time"

	"github.com/weir/weir/internal/engine/wire"
)

func TestAListGoesOnFromARowThatHasLeftIt(t *testing.T) {
	onBoth(t, func(t *testing.T, location string) {
		s, ctx := open(t, location), t.Context()
		ids := func(q ApprovalQuery) (all string) {
			for _, row := range must(s.Approvals(ctx, q)) {
				all += row.Doc.ID
			}
			equal(t, "the count", must(s.CountApprovals(ctx, q)), len(all))
			return all
		}
		for _, id := range []string{"a", "b", "c", "d"} { // All at the same instant.
			ok(t, s.Record(ctx, id, &wire.Journal{Run: record(id, "run-"+id, wire.Waiting, 1), Approvals: []wire.Approval{{ID: id, Status: wire.Pending, Asked: noon}}}))
		}
		for i, id := range []string{"b", "a"} {
			decided := wire.Approval{ID: id, Status: wire.Denied, Asked: noon, Decided: noon.Add(time.Duration(i+1) * time.Minute), Version: 1}
			ok(t, s.Record(ctx, id, &wire.Journal{Approvals: []wire.Approval{decided}}))
		}
		equal(t, "pending after a decided one", ids(ApprovalQuery{After: "b"}), "cd")
		equal(t, "pending after a pending one", ids(ApprovalQuery{After: "c"}), "d")
		equal(t, "decided", ids(ApprovalQuery{Decided: true}), "ab")
		equal(t, "decided earlier", ids(ApprovalQuery{Decided: true, After: "a"}), "b")
		equal(t, "one run's decided", ids(ApprovalQuery{Decided: true, Run: "b"}), "b")
		equal(t, "the run after c", must(s.Runs(ctx, RunQuery{After: "c"}))[0].Key, "b")

		caller := record("a", "run-a", wire.Waiting, 2)
		caller.Callees = []wire.Callee{{ID: "run-d"}}
		ok(t, s.Record(ctx, "a", &wire.Journal{Run: caller}))
		equal(t, "runs that none called", must(s.CountRuns(ctx, RunQuery{Uncalled: true})), 3)
		equal(t, "the caller", must(s.CalledBy(ctx, "run-d")).Key, "a")
		_, err := s.CalledBy(ctx, "run-a")
		missing(t, "the caller of a run that has none", err)
	})
}

func TestValuesReadsManyRowsOfManyRuns(t *testing.T) {
	onBoth(t, func(t *testing.T, location string) {
		s, ctx := open(t, location), t.Context()
		refs := []RowRef{{"0", "erased"}}
		for i := range refsPerQuery + 1 {
			run, row := fmt.Sprint(i), textRow(fmt.Sprint("of ", i))
			row.ID = InputRow
			ok(t, s.Record(ctx, run, nil, row))
			refs = append(refs, RowRef{run, InputRow})
		}
		values := must(s.Values(ctx, refs))
		equal(t, "how many", len(values), refsPerQuery+1)
		for ref, v := range values {
			equal(t, "a value", v.String(), "of "+ref.Run)
		}
	})
}
