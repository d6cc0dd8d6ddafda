package durable_test

import (
	"database/sql"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/url"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/testenv"
	"github.com/weir/weir/internal/testenv/need"
	"github.com/weir/weir/worker"
)

// A relay gives a server that comes and goes one address.
type relay struct {
	address string

	mu     sync.Mutex
	target string
	open   []net.Conn
}

func newRelay(t *testing.T, target string) *relay {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	r := &relay{address: listener.Addr().String(), target: target}
	t.Cleanup(func() { _ = listener.Close(); r.point("") })
	go func() {
		for {
			from, err := listener.Accept()
			if err != nil {
				return
			}
			r.forward(from)
		}
	}()
	return r
}

func (r *relay) forward(from net.Conn) {
	r.mu.Lock()
	defer r.mu.Unlock()
	to, err := net.Dial("tcp", r.target)
	if err != nil {
		_ = from.Close()
		return
	}
	r.open = append(r.open, from, to)
	pump := func(dst, src net.Conn) { _, _ = io.Copy(dst, src); _ = dst.Close() }
	go pump(from, to)
	go pump(to, from)
}

// point cuts all connections, and sends new ones to target. With none they are refused.
func (r *relay) point(target string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, c := range r.open {
		_ = c.Close()
	}
	r.target, r.open = target, nil
}

// lines counts what a logger writes.
type lines struct{ atomic.Int64 }

func (l *lines) Write(p []byte) (int, error) { l.Add(1); return len(p), nil }

// sitOut takes the store away twice: while a tool that cannot be repeated is
// running, and while an approval arrives.
func sitOut(t *testing.T, database string, setDown func(bool)) {
	w, busy, warnings := new(world), newLatch(t), new(lines)
	c := testenv.Client(t, database)
	g := build("g", w.step("a", "input.n", busy.hold, private), w.step("b", "a", nil, private), graph.Edge("a", "b"))
	testenv.Host(t, worker.Config{Client: c, Logger: slog.New(slog.NewTextHandler(warnings, nil))}, g)
	run := start(t, c, g, input{})
	during := func(event func()) {
		before := warnings.Load()
		setDown(true)
		event()
		eventually(t, "the worker has failed to reach the store", func() bool { return warnings.Load() >= before+3 })
		equal(t, "effects while the store is away", w.String(), "a(0)")
		setDown(false)
	}

	busy.await(t)
	during(busy.open)
	run.want(wire.Waiting)
	id := run.pending()[0].ID
	during(func() { ok(t, run.signal(id, true)) })

	r := run.want(wire.Completed)
	equal(t, "output", string(r.Output), "2")
	equal(t, "label", r.Label, secret)
	equal(t, "effects", w.String(), "a(0) b(1)")
	equal(t, "audit log", run.rulings(), "a:allowed b:approved")
	journal(t, run.store(), run.await(wire.Completed).Key)
}

func TestAStoreThatIsDownDelaysARun(t *testing.T) {
	t.Parallel()
	location := must(url.Parse(need.Env(t, "WEIR_TEST_POSTGRES")))
	admin, name := must(sql.Open("pgx", location.String())), "weir_"+wire.NewID()
	must(admin.ExecContext(t.Context(), "CREATE DATABASE "+name))
	t.Cleanup(func() { _, _ = admin.Exec("DROP DATABASE " + name + " WITH (FORCE)"); _ = admin.Close() })
	postgres := location.Host
	r := newRelay(t, postgres)
	location.Host, location.Path = r.address, name
	sitOut(t, location.String(), func(down bool) { r.point(map[bool]string{false: postgres}[down]) })
}

// fillable returns the path of a store, and a switch for triggers that stand in for
// a full disk: reads succeed, and every write fails.
func fillable(t *testing.T) (path string, setFull func(bool)) {
	path = filepath.Join(t.TempDir(), "weir.db")
	db := must(sql.Open("sqlite", "file:"+path+"?_pragma=busy_timeout(30000)"))
	t.Cleanup(func() { _ = db.Close() })
	return path, func(full bool) {
		for _, table := range []string{"weir_runs", "weir_blobs", "weir_claims", "weir_steps", "weir_audit", "weir_approvals"} {
			statement := "DROP TRIGGER full_" + table
			if full {
				statement = fmt.Sprintf("CREATE TRIGGER full_%s BEFORE INSERT ON %[1]s BEGIN SELECT RAISE(ABORT, 'database or disk is full'); END", table)
			}
			must(db.ExecContext(t.Context(), statement))
		}
	}
}

func TestAStoreThatIsFullDelaysARun(t *testing.T) {
	t.Parallel()
	path, setFull := fillable(t)
	sitOut(t, path, setFull)
}

func TestAnOutageInALocalStepAddsNothingToHistory(t *testing.T) {
	t.Parallel()
	path, setFull := fillable(t)
	server, _ := testenv.Temporal(t)
	w, busy, warnings, c := new(world), newLatch(t), new(lines), testenv.Client(t, path)
	g := build("g", w.step("a", "input.n", busy.hold, private, graph.Fast()))
	testenv.Host(t, worker.Config{Client: c, Logger: slog.New(slog.NewTextHandler(warnings, nil))}, g)
	run := start(t, c, g, input{})
	busy.await(t)
	setFull(true)
	busy.open()
	eventsAfter := func(attempts int64) int {
		eventually(t, "the step has been tried again", func() bool { return warnings.Load() >= attempts })
		return len(testenv.Histories(t, server, run.id)[0].GetEvents())
	}
	early := eventsAfter(5)
	equal(t, "events, over ten seconds later", eventsAfter(10), early)
	setFull(false)
	equal(t, "output", string(run.want(wire.Completed).Output), "1")
}
