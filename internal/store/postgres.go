package store

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
)

const (
	postgresConnections = 16
	// connectionLifetime moves a process that only reads to a new primary too.
	connectionLifetime = 5 * time.Minute
	// readOnlyTransaction is PostgreSQL's code for a write on a standby.
	readOnlyTransaction = "25006"
)

var (
	// keywords matches PostgreSQL's other form of address, such as "host=db password=x".
	keywords = regexp.MustCompile(`(^|\s)(host|hostaddr|port|dbname|user|password|passfile|service|sslmode)\s*=`)
	// otherAddress matches a mistyped URL or another driver's address, which may hold a password.
	otherAddress = regexp.MustCompile(`(?i)^postgres(ql)?:|(password|pwd)\s*=|^[^/\\]+:[^/\\]*@`)
)

var errReadOnly = errors.New("the PostgreSQL server is read-only, as a standby is")

func dialPostgres(location string) (*Store, error) {
	config, err := pgx.ParseConfig(location)
	if bad, ok := errors.AsType[*pgconn.ParseConfigError](err); ok {
		bad.ConnString = "the store's address" // The driver hides only some spellings of a password.
	}
	if err != nil {
		return nil, err
	}
	another := func(f *pgconn.FallbackConfig) bool { return f.Host != config.Host || f.Port != config.Port }
	if config.ValidateConnect == nil && slices.ContainsFunc(config.Fallbacks, another) {
		config.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	}
	db := stdlib.OpenDB(*config)
	db.SetConnMaxLifetime(connectionLifetime)
	return newStore(db, goose.DialectPostgres, postgresConnections), nil
}

// Ping reports whether the database answers, and takes writes.
func (s *Store) Ping(ctx context.Context) error {
	if s.dialect != goose.DialectPostgres {
		return s.db.PingContext(ctx)
	}
	for range 2 { // The second attempt has a new connection.
		var readOnly string
		if err := s.db.QueryRowContext(ctx, `SHOW transaction_read_only`).Scan(&readOnly); err != nil || readOnly == "off" {
			return err
		}
		s.reconnect()
	}
	return errReadOnly
}

// leaveStandby reconnects after a write that failed because the server is no longer the primary.
func (s *Store) leaveStandby(err error) {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.Code == readOnlyTransaction {
		s.reconnect()
	}
}

// reconnect closes the idle connections. New ones look the server's name up again.
func (s *Store) reconnect() {
	s.db.SetMaxIdleConns(0)
	s.db.SetMaxIdleConns(postgresConnections)
}
