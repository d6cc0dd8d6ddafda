package store

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"strings"
	"sync"

	"github.com/pressly/goose/v3"
	"modernc.org/sqlite"
)

func dialSQLite(source string, connections int) *Store {
	return newStore(sql.OpenDB(connector(source)), goose.DialectSQLite3, connections)
}

// A connector opens connections to the SQLite database that it names.
type connector string

func (connector) Driver() driver.Driver { return new(sqlite.Driver) }

func (c connector) Connect(context.Context) (driver.Conn, error) {
	conn, err := c.Driver().Open(string(c))
	if err != nil {
		return nil, err
	}
	return &preparingConn{conn.(sqliteConn), map[string]driver.Stmt{}}, nil
}

// sqliteConn leaves out the driver's Exec and Query, so that database/sql prepares each statement.
type sqliteConn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.Pinger
	driver.SessionResetter
	driver.Validator
}

// A preparingConn keeps its statements, as pgx does. SQLite takes longer to parse one than to run it.
type preparingConn struct {
	sqliteConn
	prepared map[string]driver.Stmt
}

type sqliteStmt interface {
	driver.Stmt
	driver.StmtExecContext
	driver.StmtQueryContext
}

// A keptStmt is closed only with its connection.
type keptStmt struct{ sqliteStmt }

func (keptStmt) Close() error { return nil }

func (c *preparingConn) Prepare(query string) (stmt driver.Stmt, err error) {
	if stmt = c.prepared[query]; stmt == nil {
		if stmt, err = c.sqliteConn.Prepare(query); err != nil || strings.HasPrefix(query, "PRAGMA") { // A pragma may act while it is parsed.
			return stmt, err
		}
		c.prepared[query] = stmt
	}
	return keptStmt{stmt.(sqliteStmt)}, nil
}

func (c *preparingConn) Close() (err error) {
	for _, stmt := range c.prepared {
		err = errors.Join(err, stmt.Close())
	}
	return errors.Join(err, c.sqliteConn.Close())
}

// A writeQueue holds this process's writes to SQLite, which takes one writer at a time.
// Those that come during one commit share the next, and so wait for the disk only once.
type writeQueue struct {
	mu      sync.Mutex
	waiting []*queuedWrite
	busy    bool
}

type queuedWrite struct {
	ctx  context.Context
	fill func(*batch)
	err  error
	// woken gets true if the write is to commit all that wait, and false once another has committed it.
	woken chan bool
}

func (s *Store) writeQueued(ctx context.Context, fill func(*batch)) error {
	q, own := &s.writes, &queuedWrite{ctx: ctx, fill: fill, woken: make(chan bool, 1)}
	q.mu.Lock()
	behind := q.busy
	q.waiting, q.busy = append(q.waiting, own), true
	q.mu.Unlock()
	if behind && !<-own.woken {
		return own.err
	}

	q.mu.Lock()
	group := q.waiting
	q.waiting = nil
	q.mu.Unlock()
	err := errors.New("a write that shared its transaction panicked")
	defer func() {
		for _, w := range group[1:] { // The first is its own.
			w.err = cmp.Or(w.err, err)
			w.woken <- false
		}
		q.mu.Lock()
		defer q.mu.Unlock()
		if q.busy = len(q.waiting) > 0; q.busy {
			q.waiting[0].woken <- true
		}
	}()
	// An interrupted statement would undo the others' writes too.
	err = s.transact(context.WithoutCancel(ctx), func(b *batch) {
		for _, w := range group {
			w.apply(b, len(group) > 1)
		}
	})
	return cmp.Or(own.err, err)
}

// apply makes the write in a transaction. If that is shared, an error undoes this write alone.
func (w *queuedWrite) apply(b *batch, shared bool) {
	if w.err = w.ctx.Err(); w.err != nil || b.err != nil {
		return
	} else if !shared {
		w.fill(b)
		return
	}
	b.exec(`SAVEPOINT own`)
	if w.fill(b); b.err != nil {
		w.err, b.err = b.err, nil
		b.exec(`ROLLBACK TO own`)
	}
	b.exec(`RELEASE own`)
}
