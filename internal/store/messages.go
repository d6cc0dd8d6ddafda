package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"time"

	"github.com/weir/weir/internal/engine/wire"
)

// holdsThread is true of a run that later messages wait for. One that Temporal has lost will not go on.
const holdsThread = `r.status IN ('running', 'waiting', 'stalled')`

// openMessages continues a query with the open messages of the thread $1. It reads none of those before the last to enter.
const openMessages = ` FROM weir_messages m CROSS JOIN weir_runs r WHERE r.run = m.run AND m.thread = $1
	AND m.seq >= (SELECT entered FROM weir_threads WHERE thread = $1) AND ` + holdsThread

// scan reads one row into its arguments, and reports whether there was one.
func (b *batch) scan(query string, args []any, into ...any) bool {
	if b.err != nil {
		return false
	}
	err := b.tx.QueryRowContext(b.ctx, query, asText(args)...).Scan(into...)
	if !errors.Is(err, sql.ErrNoRows) {
		b.err = err
	}
	return err == nil
}

// Append makes a run whose workflow has started the next message of a thread, and
// stores its record. So no message waits for one that never starts. Both the sender
// and the run call it, and whichever is second gets the same place as the first.
func (s *Store) Append(ctx context.Context, r wire.Run, to wire.Address) (p wire.Place, err error) {
	err = s.write(ctx, func(b *batch) {
		var last, open int
		// This also locks the thread's row.
		b.scan(`INSERT INTO weir_threads (thread, graph, caller, name, messages, entered, bits, started, updated) VALUES ($1, $2, $3, $4, 0, 1, 0, $5, $5)
			ON CONFLICT (name, graph, caller) DO UPDATE SET updated = excluded.updated RETURNING thread, messages`,
			[]any{"a-thread-" + wire.NewID(), r.Graph, r.Caller, to.Name, time.Now().UnixMicro()}, &p.Key, &last)
		if b.scan(`SELECT thread, seq FROM weir_messages WHERE run = $1`, []any{r.Key}, &p.Key, &p.Seq) {
			return
		}
		if to.Busy != wire.Refuse || !b.scan(`SELECT m.seq`+openMessages+` LIMIT 1`, []any{p.Key}, &open) {
			p.Seq = last + 1
			b.exec(`UPDATE weir_threads SET messages = $1 WHERE thread = $2`, p.Seq, p.Key)
		}
		b.exec(`INSERT INTO weir_messages (run, thread, seq) VALUES ($1, $2, $3)`, r.Key, p.Key, p.Seq)
		r.Thread = &wire.InThread{Place: p}
		b.journal(r.Key, &wire.Journal{Run: &r})
	})
	return p, err
}

// Enter gives a message its turn. It returns nil while an earlier one is open.
func (s *Store) Enter(ctx context.Context, p wire.Place) (entered *wire.Entered, err error) {
	err = s.write(ctx, func(b *batch) {
		var from, bits, open int
		var doc []byte
		if !b.scan(`UPDATE weir_threads SET bits = bits WHERE thread = $1 RETURNING entered, bits`, []any{p.Key}, &from, &bits) && b.err == nil {
			b.err = ErrNotFound
		}
		if b.scan(`SELECT m.seq`+openMessages+` AND m.seq < $2 LIMIT 1`, []any{p.Key, p.Seq}, &open) {
			return
		}
		if from < p.Seq { // Only the last message to enter can have spent more.
			var last wire.Run
			if b.scan(`SELECT r.doc FROM weir_messages m JOIN weir_runs r ON r.run = m.run WHERE m.thread = $1 AND m.seq = $2`, []any{p.Key, from}, &doc) {
				b.err = json.Unmarshal(doc, &last)
			}
			bits = max(bits, last.SecretBits)
			b.exec(`UPDATE weir_threads SET entered = $1, bits = $2 WHERE thread = $3`, p.Seq, bits, p.Key)
		}
		entered = &wire.Entered{SecretBits: bits}
	})
	return entered, err
}

// OpenMessages lists the runs of a thread that have not ended, in order.
func (s *Store) OpenMessages(ctx context.Context, thread string, page Page) ([]wire.Run, error) {
	return s.runs(ctx, `SELECT r.status, r.doc`+openMessages+` ORDER BY m.seq LIMIT $2 OFFSET $3`, thread, page.limit(), page.Offset)
}

// Messages lists a thread's runs in order. The first has the number page.Offset+1, and none is missing.
func (s *Store) Messages(ctx context.Context, thread string, page Page) ([]wire.Run, error) {
	return s.runs(ctx, `SELECT r.status, r.doc FROM weir_messages m JOIN weir_runs r ON r.run = m.run
		WHERE m.thread = $1 AND m.seq > $2 ORDER BY m.seq LIMIT $3`, thread, page.Offset, page.limit())
}

// An AgentMemory is what one agent is shown of a thread.
type AgentMemory struct {
	// Through is the last message in it.
	Through int `json:"through"`
	// Rows are the thread's own, and each holds a [Turn]: a summary first, if
	// there is one, and then one for each later message.
	Rows []string `json:"rows,omitempty"`
}

// Memory returns the named memory of a thread, which is empty at first.
func (s *Store) Memory(ctx context.Context, thread, name string) (AgentMemory, error) {
	row, err := one[AgentMemory](ctx, s, `SELECT thread, doc FROM weir_memories WHERE thread = $1 AND name = $2`, thread, name)
	if errors.Is(err, ErrNotFound) {
		err = nil
	}
	return row.Doc, err
}

// Remember stores a memory with its new rows, unless one that goes as far is there or the thread has been forgotten.
func (s *Store) Remember(ctx context.Context, thread, name string, m AgentMemory, rows []Row) error {
	return s.write(ctx, func(b *batch) {
		if 0 < b.exec(`UPDATE weir_threads SET bits = bits WHERE thread = $1`, thread) &&
			0 < b.exec(`INSERT INTO weir_memories (thread, name, through, doc) VALUES ($1, $2, $3, $4) ON CONFLICT (thread, name)
				DO UPDATE SET through = excluded.through, doc = excluded.doc WHERE weir_memories.through < excluded.through`, thread, name, m.Through, b.doc(m)) {
			b.put(thread, rows)
		}
	})
}
