package starter

import (
	"context"
	"database/sql"
	"fmt"
	"io"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/testenv/need"
)

// A tally counts writes. Each statement that a client sends to PostgreSQL is one.
type tally struct{ atomic.Int64 }

func (c *tally) Write(p []byte) (int, error) { c.Add(1); return len(p), nil }

// tallied returns a new database twice: as it is, and behind a relay that counts what is sent to it.
func tallied(t *testing.T, sent *tally) (direct, relayed string) {
	location, err := url.Parse(need.Env(t, "WEIR_TEST_POSTGRES"))
	mustWork(t, err)
	admin, err := sql.Open("pgx", location.String())
	mustWork(t, err)
	location.Path = "weir_" + wire.NewID()
	_, err = admin.Exec("CREATE DATABASE " + location.Path)
	mustWork(t, err)
	t.Cleanup(func() { _, _ = admin.Exec("DROP DATABASE " + location.Path + " WITH (FORCE)"); _ = admin.Close() })
	relay, err := net.Listen("tcp", "127.0.0.1:0")
	mustWork(t, err)
	t.Cleanup(func() { _ = relay.Close() })
	go func() {
		for client, err := relay.Accept(); err == nil; client, err = relay.Accept() {
			if server, err := net.Dial("tcp", location.Host); err == nil {
				go func() { _, _ = io.Copy(client, server); _ = client.Close() }()
				go func() { _, _ = io.Copy(io.MultiWriter(sent, server), client); _ = server.Close() }()
			}
		}
	}()
	behind := *location
	behind.Host = relay.Addr().String()
	return location.String(), behind.String()
}

func mustWork(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestWaitingCallersShareOneStatement(t *testing.T) {
	const callers, tick = 1000, 25 * time.Millisecond
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	var sent tally
	direct, relayed := tallied(t, &sent)
	other, err := store.Open(ctx, direct)
	mustWork(t, err)
	defer other.Close()
	record := func(i, version int, status Status) {
		id := fmt.Sprint("run", i)
		mustWork(t, other.Record(ctx, id, &wire.Journal{Run: &wire.Run{ID: id, Key: id, Graph: "g", Status: status, Version: version}}))
	}
	c, err := New(ctx, Config{DatabaseURL: relayed})
	mustWork(t, err)
	defer c.Close()

	var waiting sync.WaitGroup
	defer func() { cancel(); waiting.Wait() }()
	var asked atomic.Int64
	returned := make(chan Run, callers)
	for i := range callers {
		record(i, 1, Waiting)
		waiting.Go(func() {
			run, _ := c.WaitUntil(ctx, fmt.Sprint("run", i), func(s Status) bool { asked.Add(1); return s != Waiting })
			returned <- run
		})
	}
	// Each reads its run at the start, once it is watching, and when the watcher first sees it.
	for asked.Load() < 3*callers && ctx.Err() == nil {
		time.Sleep(tick)
	}
	began, before := time.Now(), sent.Load()
	time.Sleep(40 * tick)
	// On a slow machine the driver also checks a connection that it has not used for a second.
	if n, ticks := sent.Load()-before, int64(time.Since(began)/tick); n > 2*ticks {
		t.Errorf("%d callers sent %d statements in %d ticks", callers, n, ticks)
	}

	record(7, 2, Completed)
	if run := <-returned; run.ID != "run7" || run.Status != Completed {
		t.Errorf("when run7 ended, a caller got %+v", run)
	}
	mustWork(t, other.MarkLost(ctx, "run8"))
	if run := <-returned; run.ID != "run8" || run.Status != Stalled {
		t.Errorf("when run8 was lost, a caller got %+v", run)
	}
}
