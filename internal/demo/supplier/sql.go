package supplier

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
)

// once runs create unless the caller has used the request's Idempotency-Key,
// and returns the id of what that key made. A refused request leaves its key
// unused.
func once[T any](db *sql.DB, r *http.Request, prefix string, body T, create func(tx *sql.Tx, id string) error) (id string, err error) {
	ctx, key := r.Context(), r.Header.Get("Idempotency-Key")
	if key == "" || len(key) > 255 {
		return "", refuse(http.StatusBadRequest, "send an Idempotency-Key header of up to 255 characters")
	}
	canonical, err := json.Marshal(body)
	if err != nil {
		return "", err
	}
	request := fmt.Sprintf("%s %x", r.URL.Path, sha256.Sum256(canonical))
	err = transact(ctx, db, func(tx *sql.Tx) error {
		var first string
		err := tx.QueryRowContext(ctx, `SELECT request, result FROM idempotency_keys WHERE client = ? AND key = ?`, client(r), key).Scan(&first, &id)
		if err == nil && first != request {
			return refuse(http.StatusConflict, "this Idempotency-Key was used for another request: use a new key")
		}
		if !errors.Is(err, sql.ErrNoRows) {
			return err
		}
		id = prefix + rand.Text()[:10]
		if err := create(tx, id); err != nil {
			return err
		}
		_, err = tx.ExecContext(ctx, `INSERT INTO idempotency_keys VALUES (?, ?, ?, ?)`, client(r), key, request, id)
		return err
	})
	return id, err
}

func transact(ctx context.Context, db *sql.DB, work func(*sql.Tx) error) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // Does nothing after a commit.
	if err := work(tx); err != nil {
		return err
	}
	return tx.Commit()
}

func list[T any](ctx context.Context, db *sql.DB, columns func(*T) []any, query string, args ...any) ([]T, error) {
	rows, err := db.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer func() { _ = rows.Close() }()
	out := []T{}
	for rows.Next() {
		var row T
		if err := rows.Scan(columns(&row)...); err != nil {
			return nil, err
		}
		out = append(out, row)
	}
	return out, rows.Err()
}
