package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pressly/goose/v3"

	"github.com/weir/weir/internal/engine/wire"
)

// A counter opens connections that count the watcher's statements, and all others.
type counter struct {
	driver        driver.Driver
	source        string
	polls, others atomic.Int64
}

func (c *counter) Driver() driver.Driver { return c.driver }

func (c *counter) Connect(context.Context) (driver.Conn, error) {
	conn, err := c.driver.Open(c.source)
	return countedConn{conn, c}, err
}

type countedConn struct {
	driver.Conn
	counter *counter
}

func (c countedConn) Prepare(query string) (driver.Stmt, error) {
	if strings.Contains(query, "json_each") {
		c.counter.polls.Add(1)
	} else {
		c.counter.others.Add(1)
	}
	return c.Conn.Prepare(query)
}

func TestIdleReadersSendNoStatements(t *testing.T) {
	t.Parallel()
	const readers = 1000
	location := filepath.Join(t.TempDir(), "weir.db")
	writer := open(t, location)
	c := &counter{driver: writer.db.Driver(), source: location + "?_pragma=" + busyTimeout}
	s := newStore(sql.OpenDB(c), goose.DialectSQLite3, 4)
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	var wg sync.WaitGroup
	defer func() { cancel(); wg.Wait(); _ = s.Close() }()
	woken := make(chan int, readers)
	for i := range readers {
		wg.Go(func() {
			for _, err := range s.Follow(ctx, fmt.Sprint("run", i), wire.StreamID{}) {
				if err == nil {
					woken <- i
				}
			}
		})
	}
	// Each reader reads at its start, and when the watcher first sees its run.
	const settled = 2 * readers
	for c.others.Load() < settled && ctx.Err() == nil {
		time.Sleep(watchTick)
	}
	began, polls := time.Now(), c.polls.Load()
	for c.polls.Load() < polls+2*watchIdleTicks && ctx.Err() == nil {
		time.Sleep(watchTick)
	}
	equal(t, "the readers' own statements", c.others.Load(), settled)
	if sent, ticks := c.polls.Load()-polls, int64(time.Since(began)/watchTick); sent > ticks+2 {
		t.Errorf("the watcher sent %d statements in %d ticks", sent, ticks)
	}

	ok(t, writer.StreamCall(ctx, "run7", wire.StreamEvent{Type: wire.StreamCall, Call: "c"}))
	select {
	case i := <-woken:
		equal(t, "the reader that got the event", i, 7)
	case <-ctx.Done():
		t.Error("another process's event woke no reader")
	}
}

func TestAReaderGetsEveryEventInOrderWhicheverProcessWroteIt(t *testing.T) {
	onBoth(t, func(t *testing.T, location string) {
		const each = 60
		own, other := open(t, location), open(t, location)
		ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
		var writing sync.WaitGroup
		defer func() { writing.Wait(); cancel() }()
		for w, s := range []*Store{own, own, other} {
			writing.Go(func() {
				for i := range each {
					if err := s.StreamCall(ctx, "r", wire.StreamEvent{Type: wire.StreamCall, Call: fmt.Sprint(w, " ", i)}); err != nil {
						t.Error(err)
					}
				}
			})
		}
		var n int64
		for e, err := range own.Follow(ctx, "r", wire.StreamID{}) {
			ok(t, err)
			n++
			if equal(t, "the next id", e.ID, wire.StreamID{n}); n == 3*each {
				break
			}
		}
	})
}
