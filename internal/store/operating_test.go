package store

import (
	"bytes"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/testenv/need"
)

func TestForgetSaysWhenAReaderKeepsTheContent(t *testing.T) {
	defer func(usual time.Duration) { logPatience = usual }(logPatience)
	logPatience = 0
	path, ctx := filepath.Join(t.TempDir(), "weir.db"), t.Context()
	s, run := open(t, path), record("key", "id", wire.Completed, 1)
	ok(t, s.Record(ctx, "key", &wire.Journal{Run: run}, textRow("the guest's name")))
	inFiles := func() bool {
		return bytes.Contains(append(must(os.ReadFile(path)), must(os.ReadFile(path+"-wal"))...), []byte("the guest's name"))
	}
	reader := must(open(t, path).db.QueryContext(ctx, `SELECT id FROM weir_blobs`))
	defer reader.Close()
	reader.Next()

	if err := s.Forget(ctx, []wire.Run{*run}); !errors.Is(err, ErrStillInLog) || !inFiles() {
		t.Errorf("with a reader: %v, and the content is in the files: %t", err, inFiles())
	}
	ok(t, reader.Close())
	ok(t, s.Forget(ctx, nil))
	equal(t, "the content is in the files", inFiles(), false)
}

// A session keeps the setting that it began with, as it keeps the server that it first reached.
func TestTheStoreLeavesAReadOnlyServer(t *testing.T) {
	onBoth(t, func(t *testing.T, location string) {
		ctx := t.Context()
		ok(t, open(t, location).Ping(ctx))
		if !strings.Contains(location, "://") {
			return
		}
		admin := must(sql.Open("pgx", need.Env(t, "WEIR_TEST_POSTGRES")))
		defer admin.Close()
		readOnly := func(on bool) {
			must(admin.ExecContext(ctx, fmt.Sprintf("ALTER DATABASE %s SET default_transaction_read_only = %t", must(url.Parse(location)).Path[1:], on)))
		}
		writer, watched := open(t, location), open(t, location)
		readOnly(true)
		for _, s := range []*Store{writer, watched} {
			s.reconnect()
			if err := s.Ping(ctx); !errors.Is(err, errReadOnly) {
				t.Errorf("the health of a read-only server: %v", err)
			}
			must(s.Graphs(ctx)) // Reading goes on, and leaves a read-only session in the pool.
		}
		readOnly(false)
		ok(t, watched.Ping(ctx))
		if err := writer.Record(ctx, "run", nil, textRow("a")); err == nil {
			t.Fatal("the pool had no read-only session")
		}
		ok(t, writer.Record(ctx, "run", nil, textRow("a")))
	})
}

func TestKeywordsAreAPostgreSQLAddress(t *testing.T) {
	onBoth(t, func(t *testing.T, location string) {
		if !strings.Contains(location, "://") {
			open(t, filepath.Join(filepath.Dir(location), "year=2030 me@home.db"))
			return
		}
		u := must(url.Parse(location))
		password, _ := u.User.Password()
		s := open(t, fmt.Sprintf("host=%s port=%s user=%s password='%s' dbname=%s sslmode=disable", u.Hostname(), u.Port(), u.User.Username(), password, u.Path[1:]))
		ok(t, s.Record(t.Context(), "run", nil, Row{"a", textRow("shared").Doc}))
		equal(t, "read by URL", must(open(t, location).Resolve(t.Context(), "run", wire.Handle{Ref: "a"})).String(), "shared")
	})
}

// None of these can be parsed, so no connection is tried.
func TestAPasswordNeverBecomesAFileName(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, location := range []string{
		"host=db password = hunter2 port=none", "password='hunter2", "Server=db;Password=hunter2", "postgres:/weir:hunter2@db",
		"weir:hunter2@tcp(db)", "pwd=hunter2://x", "postgres://weir:hunter2@db:none/weir",
	} {
		if _, err := Open(t.Context(), location); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v", location, err)
		}
	}
	equal(t, "files", len(must(os.ReadDir("."))), 0)
}

func TestStraysAreInputThatNoStartOrRunNeeds(t *testing.T) {
	onBoth(t, func(t *testing.T, location string) {
		s, ctx := open(t, location), t.Context()
		for _, id := range []string{"starting", "failed", "started after all"} {
			ok(t, s.Stage(ctx, id, Row{"ref", textRow(id).Doc}))
			must(s.Reserve(ctx, id, "digest"))
			if id != "starting" {
				ok(t, s.StartFailed(ctx, id, "ref"))
			}
		}
		ok(t, s.Record(ctx, "key", &wire.Journal{Run: record("key", "started after all", wire.Running, 0)}, textRow("other")))
		equal(t, "strays", must(s.Strays(ctx)), []Stray{{"failed", "ref"}})
		ok(t, s.Unstage(ctx, "failed", "ref"))
		ok(t, s.ForgetRequests(ctx))
		equal(t, "the keys are free", []bool{must(s.Reserve(ctx, "failed", "new")), must(s.Reserve(ctx, "starting", "new"))}, []bool{true, false})
	})
}

func TestALostRunCanBeFound(t *testing.T) {
	onBoth(t, func(t *testing.T, location string) {
		s, ctx := open(t, location), t.Context()
		ok(t, s.Record(ctx, "key", &wire.Journal{Run: record("key", "id", wire.Waiting, 1), Approvals: []wire.Approval{{ID: "a", Status: wire.Pending}}}))
		state := func() string {
			return fmt.Sprint(must(s.Run(ctx, "id")).Status, " ", len(must(s.Runs(ctx, RunQuery{Status: wire.Stalled}))), len(must(s.Pending(ctx, "", Page{}))), len(must(s.OpenRuns(ctx, "g", "", 9))), must(s.CountOpen(ctx)))
		}
		ok(t, s.MarkLost(ctx, "key"))
		equal(t, "lost", state(), "stalled 1 0 1 [{g 1}]")
		ok(t, s.MarkFound(ctx, "key"))
		equal(t, "found", state(), "waiting 0 1 1 [{g 1}]")
		ok(t, s.MarkLost(ctx, "key"))
		ok(t, s.Record(ctx, "key", &wire.Journal{Run: record("key", "id", wire.Waiting, 2)}))
		equal(t, "after its workflow has written", state(), "waiting 0 1 1 [{g 1}]")
	})
}

func TestARefusedStartHidesNoRun(t *testing.T) {
	onBoth(t, func(t *testing.T, location string) {
		s, ctx := open(t, location), t.Context()
		for i, key := range []string{"first", "refused", "third"} {
			j := &wire.Journal{Run: record(key, "id", wire.Failed, 1), Steps: []wire.Step{{Seq: 1}}}
			if j.Run.Started = noon.Add(time.Duration(i) * time.Hour); key == "refused" {
				j.Steps = nil
			}
			ok(t, s.Record(ctx, key, j))
			equal(t, "the id's run after "+key, must(s.Run(ctx, "id")).Key, []string{"first", "first", "third"}[i])
			equal(t, "the key's run", must(s.Run(ctx, key)).Key, key)
		}
	})
}

func TestAdmitCountsExactly(t *testing.T) {
	onBoth(t, func(t *testing.T, location string) {
		stores, ctx := []*Store{open(t, location), open(t, location)}, t.Context()
		s := stores[0]
		var all sync.WaitGroup
		var admitted atomic.Int32
		for i := range 12 {
			all.Go(func() {
				if must(stores[i%2].Admit(ctx, "g", "crowd", fmt.Sprint("run", i), 3)) {
					admitted.Add(1)
				}
			})
		}
		all.Wait()
		equal(t, "admitted at once", admitted.Load(), 3)

		admit := func(id string) bool { return must(s.Admit(ctx, "g", "shop", id, 1)) }
		equal(t, "first, repeat, second", []bool{admit("a"), admit("a"), admit("b")}, []bool{true, true, false})
		ok(t, s.Record(ctx, "key", &wire.Journal{Run: record("key", "a", wire.Waiting, 1)}))
		equal(t, "while the first is open", admit("b"), false)
		ok(t, s.Record(ctx, "key", &wire.Journal{Run: record("key", "a", wire.Completed, 2)}))
		equal(t, "second, first again, third", []bool{admit("b"), admit("a"), admit("c")}, []bool{true, true, false})
	})
}
