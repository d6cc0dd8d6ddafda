package store

import (
	"context"
	"database/sql"
	"errors"
	"time"
)

// sessionLock is how long a process that has died keeps others from changing a session.
const sessionLock = 20 * time.Second

// OpenSession stores a session of the inbox, and deletes those that have expired.
func (s *Store) OpenSession(ctx context.Context, id, sealed string, expires time.Time) error {
	return s.write(ctx, func(b *batch) {
		b.exec(`DELETE FROM weir_sessions WHERE expires < $1`, time.Now().UnixMicro())
		b.exec(`INSERT INTO weir_sessions (id, sealed, expires, locked_until) VALUES ($1, $2, $3, 0)`, id, sealed, expires.UnixMicro())
	})
}

// Session returns a session that has not ended, or [ErrNotFound].
func (s *Store) Session(ctx context.Context, id string) (sealed string, err error) {
	err = s.db.QueryRowContext(ctx, `SELECT sealed FROM weir_sessions WHERE id = $1 AND expires > $2`, id, time.Now().UnixMicro()).Scan(&sealed)
	if errors.Is(err, sql.ErrNoRows) {
		err = ErrNotFound
	}
	return sealed, err
}

// CloseSession ends a session, if there is one.
func (s *Store) CloseSession(ctx context.Context, id string) error {
	return s.write(ctx, func(b *batch) { b.exec(`DELETE FROM weir_sessions WHERE id = $1`, id) })
}

// ChangeSession replaces a session with what change makes of it, unless that
// fails. Processes take turns, and no transaction is open while change runs.
func (s *Store) ChangeSession(ctx context.Context, id string, change func(sealed string) (string, error)) error {
	for locked := false; ; time.Sleep(50 * time.Millisecond) {
		now := time.Now()
		until := now.Add(sessionLock).UnixMicro()
		if err := s.write(ctx, func(b *batch) {
			locked = 0 < b.exec(`UPDATE weir_sessions SET locked_until = $2 WHERE id = $1 AND locked_until < $3`, id, until, now.UnixMicro())
		}); err != nil {
			return err
		}
		sealed, err := s.Session(ctx, id)
		if err != nil {
			return err
		} else if !locked {
			continue
		}
		changed, err := change(sealed)
		if err == nil {
			sealed = changed
		}
		return errors.Join(err, s.write(context.WithoutCancel(ctx), func(b *batch) {
			b.exec(`UPDATE weir_sessions SET sealed = $2, locked_until = 0 WHERE id = $1 AND locked_until = $3`, id, sealed, until)
		}))
	}
}
