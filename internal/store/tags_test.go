package store

import (
	"errors"
	"testing"
	"time"

	"github.com/weir/weir/internal/engine/wire"
)

func TestRunsAreSelectedAndErasedByCallerAndTag(t *testing.T) {
	onBoth(t, func(t *testing.T, location string) {
		s, ctx := open(t, location), t.Context()
		for i, c := range []struct {
			key, caller string
			status      wire.Status
			tags        []string
		}{{"a", "shop", wire.Completed, []string{"x", "y"}}, {"b", "shop", wire.Waiting, []string{"x"}}, {"c", "kiosk", wire.Failed, []string{"y"}}} {
			r := record(c.key, "id-"+c.key, c.status, 1)
			r.Caller, r.Started, r.Updated = c.caller, noon.Add(time.Duration(i)*time.Second), noon.Add(time.Duration(9-i)*time.Second)
			ok(t, s.Record(ctx, r.Key, &wire.Journal{Run: r, Approvals: []wire.Approval{{ID: c.key, Status: wire.Pending}}}))
			ok(t, errors.Join(s.Tag(ctx, r.Key, c.tags), s.Tag(ctx, r.Key, c.tags)))
		}
		must(s.db.ExecContext(ctx, `UPDATE weir_runs SET caller = NULL WHERE run = 'a'`)) // So the first release writes it.
		keys := func(q RunQuery) (all string) {
			for _, r := range must(s.Runs(ctx, q)) {
				all += r.Key
			}
			equal(t, "the count", must(s.CountRuns(ctx, q)), len(all))
			return all
		}
		equal(t, "a caller's", keys(RunQuery{Caller: new("shop")}), "ba")
		equal(t, "no caller's", keys(RunQuery{Caller: new("")}), "")
		equal(t, "with a tag", keys(RunQuery{Tags: []string{"y"}}), "ca")
		equal(t, "with two", keys(RunQuery{Tags: []string{"x", "y"}}), "a")
		equal(t, "by status", keys(RunQuery{Statuses: []wire.Status{wire.Failed, wire.Waiting}}), "cb")
		equal(t, "by change", keys(RunQuery{ByUpdate: true, UpdatedSince: noon.Add(8 * time.Second)}), "ab")
		equal(t, "the next page", keys(RunQuery{ByUpdate: true, After: "a", AfterUpdated: noon.Add(9 * time.Second)}), "bc")
		equal(t, "approvals by graph", []int{must(s.CountApprovals(ctx, ApprovalQuery{Graph: "g"})), must(s.CountApprovals(ctx, ApprovalQuery{Graph: "h"}))}, []int{3, 0})

		if _, err := s.ForgetAll(ctx, RunQuery{Tags: []string{"x"}}); !errors.Is(err, ErrOpen) {
			t.Errorf("erasing an open run: %v", err)
		}
		equal(t, "the tags that stay", must(s.Tags(ctx, "a")), []string{"x", "y"})
		equal(t, "the erased", must(s.ForgetAll(ctx, RunQuery{Tags: []string{"y"}})), []string{"id-c", "id-a"})
		equal(t, "what is left", keys(RunQuery{Tags: []string{"x"}}), "b")
	})
}
