package store

import (
	"context"
	"errors"
	"time"

	"github.com/weir/weir/internal/engine/wire"
)

// A Thread is a chain of runs of one graph, for one caller.
type Thread struct {
	// Key tells apart threads that have the same name.
	Key   string `json:"key"`
	Name  string `json:"name"`
	Graph string `json:"graph"`
	// Caller is the HTTP client that it belongs to. It is empty for a thread of Go or the command line.
	Caller   string    `json:"caller,omitempty"`
	Messages int       `json:"messages"`
	Started  time.Time `json:"started"`
	// Updated is when its last message came.
	Updated time.Time `json:"updated"`
}

const threadsWhere = `SELECT thread, name, graph, caller, messages, started, updated FROM weir_threads t WHERE `

// threads runs a query that begins with [threadsWhere].
func (s *Store) threads(ctx context.Context, query string, args ...any) (all []Thread, err error) {
	rows, err := s.db.QueryContext(ctx, query, asText(args)...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var t Thread
		var started, updated int64
		if err := rows.Scan(&t.Key, &t.Name, &t.Graph, &t.Caller, &t.Messages, &started, &updated); err != nil {
			return nil, err
		}
		t.Started, t.Updated = time.UnixMicro(started).UTC(), time.UnixMicro(updated).UTC()
		all = append(all, t)
	}
	return all, rows.Err()
}

func firstThread(all []Thread, err error) (Thread, error) {
	if err != nil {
		return Thread{}, err
	} else if len(all) == 0 {
		return Thread{}, ErrNotFound
	}
	return all[0], nil
}

// Thread returns one caller's thread of a graph.
func (s *Store) Thread(ctx context.Context, graph, caller, name string) (Thread, error) {
	return firstThread(s.threads(ctx, threadsWhere+`name = $1 AND graph = $2 AND caller = $3`, name, graph, caller))
}

// ThreadOf returns the thread that the run with this key was sent to.
func (s *Store) ThreadOf(ctx context.Context, run string) (Thread, error) {
	return firstThread(s.threads(ctx, threadsWhere+`thread = (SELECT thread FROM weir_messages WHERE run = $1)`, run))
}

// ThreadsNamed lists the threads, of any graph and caller, that have this name or this key.
func (s *Store) ThreadsNamed(ctx context.Context, name string) ([]Thread, error) {
	return s.threads(ctx, threadsWhere+`name = $1 OR thread = $1 ORDER BY started`, name)
}

// Threads lists threads, the last used first. An empty graph means any.
func (s *Store) Threads(ctx context.Context, graph string, page Page) ([]Thread, error) {
	return s.threads(ctx, threadsWhere+`$1 IN ('', graph) ORDER BY updated DESC, thread LIMIT $2 OFFSET $3`, graph, page.limit(), page.Offset)
}

// ThreadsOf is [Store.Threads] for one graph and one caller.
func (s *Store) ThreadsOf(ctx context.Context, graph, caller string, page Page) ([]Thread, error) {
	return s.threads(ctx, threadsWhere+`graph = $1 AND caller = $2 ORDER BY updated DESC, thread LIMIT $3 OFFSET $4`, graph, caller, page.limit(), page.Offset)
}

// IdleThreads lists the threads whose runs all ended before a time.
func (s *Store) IdleThreads(ctx context.Context, before time.Time) ([]Thread, error) {
	return s.threads(ctx, threadsWhere+`updated < $1 AND NOT EXISTS (SELECT 1 FROM weir_messages m JOIN weir_runs r ON r.run = m.run
		WHERE m.thread = t.thread AND (r.updated >= $1 OR r.`+isOpen+`)) ORDER BY started`, before.UnixMicro())
}

// ErrInUse says that a thread has an open run, or has had a message since it was read.
var ErrInUse = errors.New("the thread has a message that has not ended")

// DropThread erases a thread's name, its memories and its runs' content, all or
// nothing. It returns those runs, for [Store.Forget] to finish with.
func (s *Store) DropThread(ctx context.Context, t Thread) ([]wire.Run, error) {
	runs, err := s.runs(ctx, `SELECT r.status, r.doc FROM weir_messages m JOIN weir_runs r ON r.run = m.run WHERE m.thread = $1 ORDER BY m.seq`, t.Key)
	if err != nil {
		return nil, err
	}
	for _, r := range runs {
		if !r.Status.Closed() {
			return nil, ErrInUse
		}
	}
	if _, err := s.Forks(ctx, runs...); err != nil {
		return nil, err
	}
	return runs, s.write(ctx, func(b *batch) {
		if b.exec(`DELETE FROM weir_threads WHERE thread = $1 AND messages = $2`, t.Key, t.Messages) == 0 && b.err == nil {
			b.err = ErrInUse
		}
		b.exec(`DELETE FROM weir_blobs WHERE run IN (SELECT run FROM weir_messages WHERE thread = $1)`, t.Key)
		b.exec(`DELETE FROM weir_blobs WHERE run = $1`, t.Key)
		b.exec(`DELETE FROM weir_memories WHERE thread = $1`, t.Key)
		b.exec(`DELETE FROM weir_messages WHERE thread = $1`, t.Key)
	})
}
