package store

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/weir/weir/internal/engine/permit"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/text"
	"github.com/weir/weir/security"
)

// A Blob is an immutable row of one run's content. One of its fields is set,
// so a reference to one kind cannot be read as another.
type Blob struct {
	Value *security.Value `json:"value,omitempty"`
	// Input is what a run was started with, and Supplied is the result that a person supplied.
	Input    *wire.Staged    `json:"input,omitempty"`
	Supplied json.RawMessage `json:"given,omitempty"`
	// Message is Input for a message of a thread. The first release would run an Input outside its thread.
	Message *wire.Staged `json:"message,omitempty"`
	// Fork stands for Input in a fork, which the first release would run from the start.
	Fork *wire.Fork `json:"fork,omitempty"`
	// Raised is kept with a result, for a replay under another policy.
	Raised *spec.Raised `json:"raised,omitempty"`
	// FileDigest goes with Input. If it is set, only that version of the graph may begin the run.
	FileDigest string `json:"file_digest,omitempty"`
	// Agents are the graph's agents as they were when the run started.
	Agents map[string]*spec.Agent `json:"agents,omitempty"`
	Turn   *Turn                  `json:"turn,omitempty"`
	// Values are those of one step.
	Values *wire.Values `json:"values,omitempty"`
	// List is what a map runs over, and Items are some of its outputs.
	List  []security.Value `json:"list,omitempty"`
	Items []wire.Item      `json:"items,omitempty"`
	// Permits are an agent's, and Cleared is a call that a check may read later.
	Permits *permit.Set `json:"permits,omitempty"`
	Cleared *Cleared    `json:"cleared,omitempty"`
	// Key is the secret with which the names of readers are digested.
	Key []byte `json:"key,omitempty"`
	// Trace is the W3C trace context of the run's own span.
	Trace string `json:"trace,omitempty"`
	// Chunk is a piece of state that is too large for a checkpoint.
	Chunk []byte `json:"page,omitempty"`
}

// A Turn is one link of a transcript: what a model was shown, then its reply.
type Turn struct {
	Previous string         `json:"previous,omitempty"`
	Messages []wire.Message `json:"messages"`
	// Variables are the parts that were hidden from it in these messages.
	Variables map[string]Variable `json:"variables,omitempty"`
	// Results are those of the tools that declare choices, by tool.
	Results map[string][]wire.Handle `json:"results,omitempty"`
	// Context is the model's after these messages. Only an agent that remembers a thread keeps it.
	Context security.Taint `json:"context,omitzero"`
	// Recalled is, in a first turn, what the model was shown before it.
	Recalled *Recalled `json:"recalled,omitempty"`
	// Earlier marks a turn of an [AgentMemory], and Summary the one that stands for its oldest messages.
	Earlier bool `json:"earlier,omitempty"`
	Summary bool `json:"summary,omitempty"`
	// CopiedFrom is, in such a turn, the agent's last turn in that message.
	CopiedFrom RowRef `json:"copied_from,omitzero"`
	// Request is set if these messages were sent to a model, except in runs of the first release.
	Request *Request `json:"request,omitempty"`
}

// Recalled names rows of a thread, each of which holds a [Turn].
type Recalled struct {
	Thread string   `json:"thread"`
	Rows   []string `json:"rows"`
}

// Cleared is one link of the chain of a tool's calls.
type Cleared struct {
	Previous string         `json:"previous,omitempty"`
	Call     string         `json:"call"`
	Args     security.Value `json:"args"`
}

// A Variable is a hidden value.
type Variable struct {
	Value security.Value `json:"value"`
	// Typed says that the model chose its schema, and so may refer to its fields.
	Typed bool `json:"typed,omitempty"`
}

// A Row is a blob as it is about to be stored.
type Row struct {
	ID  string
	Doc []byte
}

// NewRow encodes a blob under a random id.
func NewRow(blob *Blob) (Row, error) {
	doc, err := text.Marshal(blob)
	return Row{wire.NewID(), doc}, err
}

func (b *batch) put(run string, rows []Row) {
	for _, row := range rows {
		b.exec(`INSERT INTO weir_blobs (run, id, doc) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`, run, row.ID, string(row.Doc))
	}
}

// Get returns one of a run's blobs, and its size in bytes.
func (s *Store) Get(ctx context.Context, run, id string) (*Blob, int, error) {
	row, err := one[json.RawMessage](ctx, s, `SELECT run, doc FROM weir_blobs WHERE run = $1 AND id = $2`, run, id)
	if err != nil {
		return nil, 0, err
	}
	var blob Blob
	return &blob, len(row.Doc), json.Unmarshal(text.Unescape(row.Doc), &blob) // The first release stored escapes.
}

// Resolve returns the value behind a handle of the given run.
func (s *Store) Resolve(ctx context.Context, run string, h wire.Handle) (security.Value, error) {
	if h.Ref == "" {
		return h.Value, nil
	}
	blob, _, err := s.Get(ctx, run, h.Ref)
	if err != nil {
		return h.Value, err
	}
	if blob.Value == nil {
		return h.Value, ErrNotFound
	}
	return *blob.Value, nil
}

// InputRow holds a run's input with its labels, once the run has accepted it.
const InputRow = "input"

// A RowRef names a row of the run with the key Run.
type RowRef struct {
	Run string `json:"run"`
	ID  string `json:"id"`
}

// refsPerQuery is small, since SQLite's driver takes quadratic time to bind arguments.
const refsPerQuery = 50

var decodeValue = memoized[struct{ Value *security.Value }]()

// Values returns the values in many rows at once. Those that have been erased are left out.
func (s *Store) Values(ctx context.Context, refs []RowRef) (map[RowRef]security.Value, error) {
	values := make(map[RowRef]security.Value, len(refs))
	for some := range slices.Chunk(refs, refsPerQuery) {
		var c clauses
		byName, comma := map[string]RowRef{}, ""
		for _, ref := range some {
			c.write(comma+`(?, ?)`, ref.Run, ref.ID)
			byName[ref.Run+" "+ref.ID], comma = ref, ", "
		}
		rows, err := listWith(ctx, s, decodeValue, `SELECT run || ' ' || id, doc FROM (VALUES `+c.sql+`) wanted
			JOIN weir_blobs ON run = wanted.column1 AND id = wanted.column2`, c.args...)
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			if row.Doc.Value != nil {
				values[byName[row.Key]] = *row.Doc.Value
			}
		}
	}
	return values, nil
}
