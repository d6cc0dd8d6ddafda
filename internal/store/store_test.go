package store

import (
	"bytes"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/testenv/need"
	"github.com/weir/weir/security"
)

var noon = time.Date(2025, 3, 1, 12, 0, 0, 0, time.UTC)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func missing(t *testing.T, what string, err error) {
	t.Helper()
	if !errors.Is(err, ErrNotFound) {
		t.Errorf("%s: got %v, want %v", what, err, ErrNotFound)
	}
}

// onBoth runs a test on an empty SQLite file, and on an empty PostgreSQL database.
func onBoth(t *testing.T, test func(t *testing.T, location string)) {
	t.Parallel()
	t.Run("SQLite", func(t *testing.T) { test(t, filepath.Join(t.TempDir(), "a b?#%.db")) })
	t.Run("PostgreSQL", func(t *testing.T) {
		location := must(url.Parse(need.Env(t, "WEIR_TEST_POSTGRES")))
		admin, name := must(sql.Open("pgx", location.String())), "weir_"+wire.NewID()
		must(admin.ExecContext(t.Context(), "CREATE DATABASE "+name))
		t.Cleanup(func() { _, _ = admin.Exec("DROP DATABASE " + name + " WITH (FORCE)"); _ = admin.Close() })
		location.Path = name
		test(t, location.String())
	})
}

func open(t *testing.T, location string) *Store {
	t.Helper()
	s, err := Open(t.Context(), location)
	ok(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func textRow(s string) Row {
	return must(NewRow(&Blob{Value: new(security.Text(s, security.Taint{}))}))
}

func record(key, id string, status wire.Status, version int) *wire.Run {
	return &wire.Run{Key: key, ID: id, Graph: "g", Status: status, Version: version, Started: noon, Updated: noon.Add(time.Duration(version) * time.Hour)}
}

func TestJournalsRepeatedAndOutOfOrder(t *testing.T) {
	onBoth(t, func(t *testing.T, location string) {
		s, ctx := open(t, location), t.Context()
		for i, order := range [][]int{{1, 2, 3}, {3, 2, 1}, {2, 3, 1, 1, 3, 2}} {
			key := fmt.Sprint("run", i)
			for _, n := range order {
				ok(t, s.Record(ctx, key, &wire.Journal{
					Run:       record(key, key, []wire.Status{wire.Running, wire.Waiting, wire.Completed}[n-1], n),
					Steps:     []wire.Step{{Seq: n}},
					Audit:     []wire.Audit{{Seq: n, Time: noon.Add(time.Duration(n) * time.Minute)}},
					Approvals: []wire.Approval{{ID: key, Version: n, Status: []wire.Ruling{wire.Pending, wire.Pending, wire.Approved}[n-1]}},
				}))
			}
			equal(t, "run", must(s.RunByKey(ctx, key)), *record(key, key, wire.Completed, 3))
			equal(t, "steps after the first", must(s.Steps(ctx, key, 1)), []wire.Step{{Seq: 2}, {Seq: 3}})
			audit := must(s.Audit(ctx, key, time.Time{}))
			equal(t, "audit records", []int{len(audit), audit[0].Doc.Seq, audit[2].Doc.Seq}, []int{3, 1, 3})
			equal(t, "approval", must(s.Approval(ctx, key)).Doc.Status, wire.Approved)
		}
		equal(t, "pending approvals", len(must(s.Pending(ctx, "", Page{}))), 0)
		equal(t, "all runs' audit records since a time", len(must(s.Audit(ctx, "", noon.Add(2*time.Minute)))), 6)
	})
}

func TestListsAreFilteredOrderedAndPaged(t *testing.T) {
	onBoth(t, func(t *testing.T, location string) {
		s, ctx := open(t, location), t.Context()
		for i, status := range []wire.Status{wire.Failed, wire.Waiting, wire.Waiting, wire.Waiting} {
			r := record(fmt.Sprint(i), "reused", status, 1)
			r.Started = noon.Add(time.Duration(i) * time.Second)
			ok(t, s.Record(ctx, r.Key, &wire.Journal{Run: r, Approvals: []wire.Approval{{ID: r.Key, Status: wire.Pending, Asked: r.Started}}}))
		}
		equal(t, "the latest run with an id", must(s.Run(ctx, "reused")).Key, "3")
		runs := must(s.Runs(ctx, RunQuery{Graph: "g", Status: wire.Waiting, Page: Page{Offset: 1, Limit: 5}}))
		equal(t, "waiting runs", []string{runs[0].Key, runs[len(runs)-1].Key}, []string{"2", "1"})
		equal(t, "another graph's runs", len(must(s.Runs(ctx, RunQuery{Graph: "other"}))), 0)
		equal(t, "the second approval", must(s.Pending(ctx, "", Page{Offset: 1, Limit: 1}))[0].Key, "1")
		equal(t, "one run's approvals", len(must(s.Pending(ctx, "2", Page{}))), 1)
	})
}

func TestOneOfManyRacersWinsEachClaim(t *testing.T) {
	onBoth(t, func(t *testing.T, location string) {
		stores := []*Store{open(t, location), open(t, location), open(t, location)}
		journal := &wire.Journal{Run: record("run", "id", wire.Running, 1), Steps: []wire.Step{{Seq: 1}}, Audit: []wire.Audit{{Seq: 1}}}
		for round := range 10 {
			var winners atomic.Int32
			var racers sync.WaitGroup
			for i := range 9 {
				racers.Go(func() {
					if won, err := stores[i%3].Claim(t.Context(), "run", journal, "call", round); err != nil {
						t.Error(err)
					} else if won {
						winners.Add(1)
					}
				})
			}
			racers.Wait()
			equal(t, "winners", winners.Load(), 1)
		}
	})
}

func TestAClaimKeepsItsResult(t *testing.T) {
	onBoth(t, func(t *testing.T, location string) {
		s, ctx := open(t, location), t.Context()
		claim := func(round int) bool { return must(s.Claim(ctx, "run", nil, "call", round)) }
		saved := func() *wire.Result { return must(s.Claimed(ctx, "run", "call")) }
		failure := wire.Result{Failure: &wire.Failure{Kind: wire.Transient}}
		_, err := s.Claimed(ctx, "run", "call")
		missing(t, "before the claim", err)

		equal(t, "the first claim", claim(0), true)
		equal(t, "the result in mid-call", saved(), nil)
		ok(t, s.Settle(ctx, "run", "call", 0, failure, nil))
		equal(t, "a repeat", claim(0), false)
		equal(t, "the saved failure", saved(), &failure)

		equal(t, "the next round", claim(1), true)
		ok(t, s.Settle(ctx, "run", "call", 0, failure, nil))
		equal(t, "after a late failure of the round before", saved(), nil)

		row := textRow("paid")
		ok(t, s.Settle(ctx, "run", "call", 0, wire.Result{Value: &wire.Handle{Ref: row.ID}}, []Row{row}))
		ok(t, s.Settle(ctx, "run", "call", 1, failure, nil))
		equal(t, "a round after a late success", claim(2), false)
		equal(t, "the saved value", must(s.Resolve(ctx, "run", *saved().Value)).String(), "paid")
		equal(t, "the same call of another run", must(s.Claim(ctx, "other", nil, "call", 0)), true)
	})
}

func TestBlobsBelongToOneRunAndNeverChange(t *testing.T) {
	onBoth(t, func(t *testing.T, location string) {
		s, ctx := open(t, location), t.Context()
		row, given := textRow("mine"), must(NewRow(&Blob{Supplied: json.RawMessage("1")}))
		ok(t, s.Record(ctx, "run", nil, row, given))
		ok(t, s.Record(ctx, "run", nil, Row{row.ID, textRow("changed").Doc}))
		ok(t, s.Adopt(ctx, "run", row.ID, "other"))
		equal(t, "value", must(s.Resolve(ctx, "run", wire.Handle{Ref: row.ID})).String(), "mine")
		_, _, err := s.Get(ctx, "other", row.ID)
		missing(t, "another run's row", err)
		_, err = s.Resolve(ctx, "run", wire.Handle{Ref: given.ID})
		missing(t, "a row of another kind", err)

		staged := textRow("input")
		ok(t, s.Record(ctx, Staging("id"), nil, staged))
		ok(t, s.Adopt(ctx, "another id", staged.ID, "other"))
		ok(t, s.Adopt(ctx, "id", staged.ID, "run"))
		ok(t, s.Adopt(ctx, "id", staged.ID, "other"))
		ok(t, s.Unstage(ctx, "id", staged.ID))
		equal(t, "adopted input", must(s.Resolve(ctx, "run", wire.Handle{Ref: staged.ID})).String(), "input")
	})
}

func TestOddTextIsKeptAsItIs(t *testing.T) {
	onBoth(t, func(t *testing.T, location string) {
		s, ctx := open(t, location), t.Context()
		for i, odd := range []string{"", "a\x00b", `\u0000`, "'); DROP TABLE weir_blobs; --", "$1 ? %s \\", "\uFEFF\r\n\u2028👩‍👩‍👧 ação", strings.Repeat("é", 1<<20)} {
			row := textRow(odd)
			ok(t, s.Record(ctx, "run", nil, row))
			ok(t, s.Record(ctx, "run", &wire.Journal{Steps: []wire.Step{{Seq: i + 1, Note: odd}}}))
			if must(s.Resolve(ctx, "run", wire.Handle{Ref: row.ID})).String() != odd || must(s.Steps(ctx, "run", i))[0].Note != odd {
				t.Errorf("%.40q came back changed", odd)
			}
		}
	})
}

// Signals and URLs can name any id. An error other than ErrNotFound would be
// taken for an outage, and retried for ever.
func TestAnOddIDIsNotFound(t *testing.T) {
	onBoth(t, func(t *testing.T, location string) {
		s, ctx := open(t, location), t.Context()
		ok(t, s.Record(ctx, "run", nil, Row{"a", textRow("mine").Doc}))
		for _, id := range []string{"a\x00", "a\xff", "%", "a' OR '1'='1"} {
			_, _, err := s.Get(ctx, "run", id)
			missing(t, fmt.Sprintf("row %q", id), err)
			_, err = s.Run(ctx, id)
			missing(t, fmt.Sprintf("run %q", id), err)
			_, err = s.Approval(ctx, id)
			missing(t, fmt.Sprintf("approval %q", id), err)
			if err := s.Adopt(ctx, "id", id, "run"); err != nil {
				t.Errorf("adopt %q: %v", id, err)
			}
		}
	})
}

func TestARequestIsTiedToItsDigest(t *testing.T) {
	onBoth(t, func(t *testing.T, location string) {
		s := open(t, location)
		reserve := func(digest string) bool { return must(s.Reserve(t.Context(), "id", digest)) }
		equal(t, "first, other, repeat", []bool{reserve("a"), reserve("b"), reserve("a")}, []bool{true, false, true})
	})
}

func TestForgetErasesContentAndKeepsTheJournal(t *testing.T) {
	onBoth(t, func(t *testing.T, location string) {
		s, ctx := open(t, location), t.Context()
		rows := map[string]Row{}
		for _, r := range []*wire.Run{record("old", "a", wire.Completed, 1), record("recent", "b", wire.Failed, 5), record("open", "c", wire.Waiting, 1)} {
			rows[r.Key] = textRow(strings.Repeat("content of "+r.Key+" ", 2000))
			ok(t, s.Record(ctx, Staging(r.ID), nil, rows[r.Key], textRow("content of "+r.Key+" left staged")))
			ok(t, s.Adopt(ctx, r.ID, rows[r.Key].ID, r.Key))
			ok(t, s.Record(ctx, r.Key, &wire.Journal{Run: r, Audit: []wire.Audit{{Seq: 1, Time: noon}}}))
		}
		closed := must(s.Closed(ctx, "", noon.Add(2*time.Hour)))
		equal(t, "closed runs", closed, []wire.Run{*record("old", "a", wire.Completed, 1)})
		ok(t, s.Forget(ctx, closed))

		_, _, err := s.Get(ctx, "old", rows["old"].ID)
		missing(t, "forgotten content", err)
		for _, key := range []string{"recent", "open"} {
			_, _, err := s.Get(ctx, key, rows[key].ID)
			ok(t, err)
		}
		equal(t, "audit records", len(must(s.Audit(ctx, "old", time.Time{}))), 1)
		equal(t, "runs left to forget", len(must(s.Closed(ctx, "", noon.Add(2*time.Hour)))), 0)
		if strings.Contains(location, "://") {
			return
		}
		var files []byte
		for _, entry := range must(os.ReadDir(filepath.Dir(location))) {
			files = append(files, must(os.ReadFile(filepath.Join(filepath.Dir(location), entry.Name())))...)
			if mode := must(entry.Info()).Mode().Perm(); mode != 0o600 && runtime.GOOS != "windows" {
				t.Errorf("%s has the mode %s", entry.Name(), mode)
			}
		}
		equal(t, "forgotten content is in the files", bytes.Contains(files, []byte("content of old")), false)
		equal(t, "other content is in the files", bytes.Contains(files, []byte("content of recent")), true)
	})
}

func TestANewerFormatIsRefused(t *testing.T) {
	onBoth(t, func(t *testing.T, location string) {
		must(open(t, location).db.ExecContext(t.Context(), `INSERT INTO weir_migrations (version_id, is_applied) VALUES (999, true)`))
		if _, err := Open(t.Context(), location); err == nil || !strings.Contains(err.Error(), "version 999") || !strings.Contains(err.Error(), "upgrade Weir") {
			t.Errorf("got %v", err)
		}
	})
}

func TestConcurrentFirstOpens(t *testing.T) {
	onBoth(t, func(t *testing.T, location string) {
		var openers sync.WaitGroup
		for range 8 {
			openers.Go(func() {
				s, err := Open(t.Context(), location)
				if err == nil {
					err = errors.Join(s.Record(t.Context(), "run", nil, textRow("hello")), s.Close())
				}
				if err != nil {
					t.Error(err)
				}
			})
		}
		openers.Wait()
	})
}

func TestABadLocationIsNamed(t *testing.T) {
	notes := filepath.Join(t.TempDir(), "notes.txt")
	content := strings.Repeat("These are somebody's notes.\n", 50)
	ok(t, os.WriteFile(notes, []byte(content), 0o600))
	for location, want := range map[string]string{"": "no location", "mysql://": "mysql:// is not supported", notes: "not a database"} {
		if _, err := Open(t.Context(), location); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", location, err, want)
		}
	}
	equal(t, "the file", string(must(os.ReadFile(notes))), content)
}
