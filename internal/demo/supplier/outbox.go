package supplier

import (
	"context"
	"database/sql"
	"net/http"
)

// Mail is a message in the outbox, which is as far as it goes.
type Mail struct {
	ID string `json:"id"`
	// Client is the subject of the token that sent it.
	Client  string `json:"client"`
	To      string `json:"to"`
	Subject string `json:"subject"`
	Body    string `json:"body"`
}

type draft struct {
	To      string `json:"to" validate:"required,max=254,line,email"`
	Subject string `json:"subject" validate:"line,max=500"`
	Body    string `json:"body" validate:"required"`
}

func (s *Supplier) sendMail(r *http.Request) (Mail, error) {
	in, err := readBody[draft](r)
	if err != nil {
		return Mail{}, err
	}
	id, err := once(s.db, r, "M-", in, func(tx *sql.Tx, id string) error {
		_, err := tx.ExecContext(r.Context(), `INSERT INTO outbox VALUES (?, ?, ?, ?, ?)`, id, client(r), in.To, in.Subject, in.Body)
		return err
	})
	return Mail{id, client(r), in.To, in.Subject, in.Body}, err
}

const selectMail = `SELECT id, client, recipient, subject, body FROM outbox `

func (m *Mail) columns() []any { return []any{&m.ID, &m.Client, &m.To, &m.Subject, &m.Body} }

func (s *Supplier) ownMail(r *http.Request) ([]Mail, error) {
	return list(r.Context(), s.db, (*Mail).columns, selectMail+`WHERE client = ? ORDER BY rowid`, client(r))
}

// Outbox returns every client's mail, oldest first.
func (s *Supplier) Outbox(ctx context.Context) ([]Mail, error) {
	return list(ctx, s.db, (*Mail).columns, selectMail+`ORDER BY rowid`)
}
