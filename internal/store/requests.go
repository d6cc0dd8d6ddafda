package store

import (
	"context"
	"encoding/json"
	"strconv"
	"time"

	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/text"
	"github.com/weir/weir/security"
)

// A Request is what a [Turn] keeps of its request to a model, besides the messages.
type Request struct {
	Purpose wire.Purpose  `json:"purpose"`
	Model   string        `json:"model"`
	Took    time.Duration `json:"took"`
	// Context is the label of the request and its reply.
	Context security.Taint `json:"context"`
	// Before is the row of the request that the same task sent before this one.
	Before string `json:"before,omitempty"`
	// Instructions and Tools are left out where both are as in the turn before.
	Instructions string   `json:"instructions,omitempty"`
	Tools        []string `json:"tools,omitempty"`
	// Shown counts the turn's messages that were sent. The next, if there is one, is the reply.
	Shown int `json:"shown"`
	// Answer is left out if it is the reply's content. Flaw says why the reply was of no use.
	Answer string `json:"answer,omitempty"`
	Flaw   string `json:"flaw,omitempty"`
	// Edits spell the bytes that were sent, and copy from those of the request in Base.
	Edits []text.Edit `json:"edits,omitempty"`
	Base  RowRef      `json:"base,omitzero"`
}

// Versions returns the edits of the request in a row and of all its bases, for [text.Patch].
// It returns none if get does not find one of those requests.
func Versions(at RowRef, get func(RowRef) *Turn) (versions [][]text.Edit) {
	for at.ID != "" {
		turn := get(at)
		if turn == nil || turn.Request == nil || turn.Request.Edits == nil {
			return nil
		}
		versions, at = append(versions, turn.Request.Edits), turn.Request.Base
	}
	return versions
}

// ValuesRow returns the id of the row that holds a step's values.
func ValuesRow(seq int) string { return "step " + strconv.Itoa(seq) }

func (b *batch) putValues(run string, seq int, v wire.Values) {
	if v.Args != nil || v.Result != nil || v.Failure != nil {
		b.put(run, []Row{{ValuesRow(seq), []byte(b.doc(Blob{Values: &v}))}})
	}
}

// Content is all the rows of one run, by id.
type Content map[string]json.RawMessage

// Content reads all the rows of a run at once.
func (s *Store) Content(ctx context.Context, run string) (Content, error) {
	undecoded := func(doc []byte) (json.RawMessage, error) { return doc, nil }
	rows, err := listWith(ctx, s, undecoded, `SELECT id, doc FROM weir_blobs WHERE run = $1`, run)
	content := Content{}
	for _, row := range rows {
		content[row.Key] = row.Doc
	}
	return content, err
}

// Get decodes one row, or returns an empty blob and [ErrNotFound].
func (c Content) Get(id string) (*Blob, error) {
	blob := new(Blob)
	if c[id] == nil {
		return blob, ErrNotFound
	}
	return blob, json.Unmarshal(text.Unescape(c[id]), blob)
}
