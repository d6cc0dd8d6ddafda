package starter

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/security"
)

// A Step is one line of a run's progress.
type Step struct {
	// Seq counts from 1.
	Seq  int       `json:"seq"`
	Time time.Time `json:"time"`
	Node string    `json:"node"`
	// Tool is empty for a model's turn, and for a node as a whole.
	Tool string `json:"tool,omitempty"`
	// Event is started, turn, done, retrying, failed, refused, held, approved,
	// skipped, stalled, resumed or compensated.
	Event string         `json:"event"`
	Label security.Label `json:"label"`
	Note  string         `json:"note,omitempty"`
	// Callee is the id of the run that the call started in another graph.
	Callee string `json:"callee,omitempty"`
	// Rules are the heuristic rules that matched.
	Rules        []string `json:"rules,omitempty"`
	InputTokens  int      `json:"input_tokens,omitempty"`
	OutputTokens int      `json:"output_tokens,omitempty"`
}

// Steps returns a run's steps after the one numbered after, in order and without gaps.
func (c *Client) Steps(ctx context.Context, id string, after int) ([]Step, error) {
	r, err := c.record(ctx, id)
	if err != nil {
		return nil, err
	}
	records, err := c.store().Steps(ctx, r.Key, after)
	steps := []Step{}
	for i, s := range records {
		if s.Seq != after+1+i { // An earlier step has not been stored yet.
			break
		}
		steps = append(steps, Step{s.Seq, s.Time, s.Node, s.Tool, string(s.Event), s.Label, s.Note, s.Callee, s.Rules, s.Tokens.Input, s.Tokens.Output})
	}
	return steps, err
}

// record returns a run's record from the store, and asks Temporal only if there is none.
func (c *Client) record(ctx context.Context, id string) (wire.Run, error) {
	if r, err := c.store().Run(ctx, id); err == nil {
		return r, nil
	}
	return c.find(ctx, id)
}

// An AuditRecord is one decision about one call.
type AuditRecord struct {
	Run   string `json:"run"`
	Graph string `json:"graph"`
	// Caller is the HTTP client that started the run, if one did.
	Caller string `json:"caller,omitempty"`
	// Seq counts a run's records from 1, without gaps.
	Seq  int       `json:"seq"`
	Time time.Time `json:"time"`
	Node string    `json:"node"`
	Tool string    `json:"tool"`
	Call string    `json:"call,omitempty"`
	// Policy is the version of the tool's declaration.
	Policy string `json:"policy,omitempty"`
	// Context is the label of what decided on the call, and Label adds its arguments'.
	Context    security.Label       `json:"context"`
	Label      security.Label       `json:"label"`
	Violations []security.Violation `json:"violations"`
	Check      security.Verdict     `json:"check,omitempty"`
	// Outcome is allowed, waived, blocked, approved, denied, expired or dry_run,
	// or withdrawn if the run ended while the call waited.
	Outcome string `json:"outcome"`
	Decider
	// Arguments are those that the tool lists as audited.
	Arguments map[string]json.RawMessage `json:"arguments,omitempty"`
}

// A Decider is the person who decided, if one did.
type Decider struct {
	By string `json:"by,omitempty"`
	// Verified says that By comes from a grant. Otherwise it is whatever the signal said.
	Verified bool   `json:"verified"`
	Note     string `json:"note,omitempty"`
}

// Audit returns the records made since a time, of one run or, with an empty id, of all.
func (c *Client) Audit(ctx context.Context, id string, since time.Time) ([]AuditRecord, error) {
	var only wire.Run
	var err error
	if id != "" {
		if only, err = c.record(ctx, id); err != nil {
			return nil, err
		}
	}
	rows, err := c.store().Audit(ctx, only.Key, since)
	if err != nil {
		return nil, err
	}
	runs, records := map[string]wire.Run{}, []AuditRecord{}
	for _, row := range rows {
		r, known := runs[row.Key]
		if !known {
			r, _ = c.store().RunByKey(ctx, row.Key) // The run may be stored a moment after its first audit record.
			runs[row.Key] = r
		}
		a := row.Doc
		record := AuditRecord{
			Run: r.ID, Graph: r.Graph, Caller: r.Caller, Seq: a.Seq, Time: a.Time, Node: a.Node, Tool: a.Tool, Call: a.Call, Policy: a.Policy,
			Context: a.Context, Label: a.Label, Violations: append([]security.Violation{}, a.Violations...), Check: a.Check,
			Outcome: string(a.Outcome), Decider: Decider(a.Decider), Arguments: map[string]json.RawMessage{},
		}
		for name, h := range a.Arguments {
			record.Arguments[name] = h.Value.JSON()
		}
		records = append(records, record)
	}
	return records, nil
}

// Forget erases the content of a run that has ended: its input, transcripts,
// arguments and results. Its steps and audit records stay, and so may public
// values of up to 1 KiB, which Temporal's history holds too.
func (c *Client) Forget(ctx context.Context, id string) error {
	r, err := c.find(ctx, id)
	if err != nil {
		return err
	}
	if !r.Status.Closed() {
		return fmt.Errorf("%w: %s is %s; cancel it, or let it end, before forgetting it", ErrState, id, r.Status)
	}
	_, err = c.forget(ctx, id, r.Updated.Add(time.Second))
	return err
}

// ForgetBefore is [Client.Forget] for every run that ended before t. It returns their ids.
func (c *Client) ForgetBefore(ctx context.Context, t time.Time) ([]string, error) {
	return c.forget(ctx, "", t)
}

func (c *Client) forget(ctx context.Context, id string, before time.Time) ([]string, error) {
	runs, err := c.store().Closed(ctx, id, before)
	if err != nil {
		return nil, err
	}
	ids := make([]string, len(runs))
	for i, r := range runs {
		ids[i] = r.ID
	}
	return ids, c.store().Forget(ctx, runs)
}
