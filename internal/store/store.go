// Package store keeps, in SQLite or PostgreSQL, all that must stay out of
// Temporal's history or outlive it: large and non-public values, transcripts,
// claims on effects, and each run's journal.
package store

import (
	"context"
	"database/sql"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"
)

// Memory is the location of a store that lasts until it is closed.
const Memory = ":memory:"

// busyTimeout is how long SQLite waits for another process's write.
const busyTimeout = "busy_timeout(30000)"

// ErrNotFound is returned for a row that does not exist.
var ErrNotFound = errors.New("not in the store")

//go:embed migrations/*.sql
var migrations embed.FS

// A Store is safe for concurrent use, by several processes too.
type Store struct {
	// writer is db, except for an SQLite file. There it is one connection, so that no write waits behind many readers.
	db, writer *sql.DB
	dialect    goose.Dialect
	writes     writeQueue
	watcher    watcher
	// dropsWrites is set in the view that [Store.WithoutWrites] returns.
	dropsWrites bool
}

// Open opens the store at a postgres:// URL, at PostgreSQL's "host=… dbname=…", or
// at an SQLite file's path, and brings its tables up to date.
func Open(ctx context.Context, location string) (*Store, error) {
	s, err := connect(location)
	if err != nil {
		return nil, fmt.Errorf("open the store: %w", err)
	}
	err = s.migrate(ctx)
	for try := 1; err != nil && s.dialect == goose.DialectSQLite3 && try <= 4; try++ {
		// SQLite has no lock for migrations, so another process may just have made the tables.
		time.Sleep(time.Duration(try) * 50 * time.Millisecond)
		err = s.migrate(ctx)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("open the store: %w", err), s.Close())
	}
	return s, nil
}

func connect(location string) (*Store, error) {
	scheme, _, isURL := strings.Cut(location, "://")
	switch {
	case location == "":
		return nil, errors.New("no location is given: name a postgres:// URL or an SQLite file")
	case isURL && (scheme == "postgres" || scheme == "postgresql"), keywords.MatchString(location):
		return dialPostgres(location)
	case isURL && !strings.ContainsAny(scheme, "=@"):
		return nil, fmt.Errorf("%.20s:// is not supported: name a postgres:// URL or an SQLite file", scheme)
	case isURL || otherAddress.MatchString(location):
		return nil, errors.New("its location looks like a database's address, in a form that is not supported: write postgres://USER:PASSWORD@HOST/DATABASE")
	case location == Memory:
		return dialSQLite(Memory, 1), nil
	}
	path, err := filepath.Abs(location)
	if err != nil {
		return nil, err
	}
	// SQLite would make the file readable by everyone. Closing a second handle on
	// one that is in use would drop this process's locks, so only a new one is opened.
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil {
		err = file.Close()
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	options := url.Values{"_txlock": {"immediate"}, "_pragma": {busyTimeout, "journal_mode(WAL)", "synchronous(FULL)", "secure_delete(ON)"}}
	source := url.URL{Scheme: "file", OmitHost: true, Path: filepath.ToSlash(path), RawQuery: options.Encode()}
	s := dialSQLite(source.String(), 8)
	s.writer = dialSQLite(source.String(), 1).db
	return s, nil
}

func newStore(db *sql.DB, dialect goose.Dialect, connections int) *Store {
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	return &Store{db: db, writer: db, dialect: dialect}
}

func (s *Store) migrate(ctx context.Context) error {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	options := []goose.ProviderOption{goose.WithTableName("weir_migrations"), goose.WithDisableGlobalRegistry(true)}
	if s.dialect == goose.DialectPostgres {
		locker, err := lock.NewPostgresSessionLocker(lock.WithLockTimeout(1, 300))
		if err != nil {
			return err
		}
		options = append(options, goose.WithSessionLocker(locker))
	}
	provider, err := goose.NewProvider(s.dialect, s.db, files, options...)
	if err != nil {
		return err
	}
	if _, err := provider.Up(ctx); err != nil {
		return err
	}
	have, know, err := provider.GetVersions(ctx)
	if err == nil && have > know {
		err = fmt.Errorf("its format is version %d, and this Weir knows only up to %d: upgrade Weir", have, know)
	}
	return err
}

// Close closes the store.
func (s *Store) Close() error { return errors.Join(s.writer.Close(), s.db.Close()) }

// A batch is a transaction that stops at its first error.
type batch struct {
	ctx context.Context
	tx  *sql.Tx
	err error
}

// exec returns the number of rows that the statement changed.
func (b *batch) exec(query string, args ...any) (changed int64) {
	if b.err != nil {
		return 0
	}
	var result sql.Result
	if result, b.err = b.tx.ExecContext(b.ctx, query, asText(args)...); b.err == nil {
		changed, b.err = result.RowsAffected()
	}
	return changed
}

func (b *batch) doc(v any) string {
	data, err := json.Marshal(v)
	b.err = errors.Join(b.err, err)
	return string(data)
}

func (s *Store) write(ctx context.Context, fill func(*batch)) error {
	if s.dropsWrites {
		return nil
	}
	if s.dialect == goose.DialectSQLite3 {
		return s.writeQueued(ctx, fill)
	}
	return s.transact(ctx, fill)
}

func (s *Store) transact(ctx context.Context, fill func(*batch)) error {
	tx, err := s.writer.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	b := &batch{ctx: ctx, tx: tx}
	if fill(b); b.err != nil {
		_ = tx.Rollback() // The first error is the one that matters.
		s.leaveStandby(b.err)
		return b.err
	}
	return tx.Commit()
}

// asText makes each string one that PostgreSQL takes. It would refuse an id with
// a NUL in it, which would then look like an outage and be tried for ever.
func asText(args []any) []any {
	for i, arg := range args {
		if s, ok := arg.(string); ok {
			args[i] = strings.ToValidUTF8(strings.ReplaceAll(s, "\x00", "\uFFFD"), "\uFFFD")
		}
	}
	return args
}

// A Keyed is a record with the key of its run.
type Keyed[T any] struct {
	Key string
	Doc T
}

// list runs a query whose columns are a key and a doc.
func list[T any](ctx context.Context, s *Store, query string, args ...any) ([]Keyed[T], error) {
	return listWith(ctx, s, decode[T], query, args...)
}

func listWith[T any](ctx context.Context, s *Store, decode func([]byte) (T, error), query string, args ...any) ([]Keyed[T], error) {
	rows, err := s.db.QueryContext(ctx, query, asText(args)...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var all []Keyed[T]
	for rows.Next() {
		var row Keyed[T]
		var doc []byte
		if err := rows.Scan(&row.Key, &doc); err != nil {
			return nil, err
		}
		if row.Doc, err = decode(doc); err != nil {
			return nil, fmt.Errorf("a row of run %s is damaged: %w", row.Key, err)
		}
		all = append(all, row)
	}
	return all, rows.Err()
}

// one is [list] for a query that has one row, or [ErrNotFound].
func one[T any](ctx context.Context, s *Store, query string, args ...any) (Keyed[T], error) {
	all, err := list[T](ctx, s, query, args...)
	if err == nil && len(all) == 0 {
		err = ErrNotFound
	}
	if err != nil {
		return Keyed[T]{}, err
	}
	return all[0], nil
}

func docs[T any](rows []Keyed[T], err error) ([]T, error) {
	all := make([]T, len(rows))
	for i, row := range rows {
		all[i] = row.Doc
	}
	return all, err
}

// Handle carries a store inside a public type without exporting it.
type Handle struct{ store *Store }

// Holder is any type that embeds a [Handle].
type Holder interface{ held() *Store }

func (h Handle) held() *Store { return h.store }

// Hold returns a Handle that carries s.
func Hold(s *Store) Handle { return Handle{s} }

// Of returns the store that h carries.
func Of(h Holder) *Store { return h.held() }
