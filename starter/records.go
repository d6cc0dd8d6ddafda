package starter

import (
	"context"
	"encoding/json"
	"time"

	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/store"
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
	// permits, skipped, stalled, resumed, cancelled or compensated.
	Event string         `json:"event"`
	Label security.Label `json:"label"`
	Note  string         `json:"note,omitempty"`
	// Callee is the id of the run that the call started in another graph.
	Callee string `json:"callee,omitempty"`
	// Rules are the heuristic rules that matched.
	Rules        []string `json:"rules,omitempty"`
	InputTokens  int      `json:"input_tokens,omitempty"`
	OutputTokens int      `json:"output_tokens,omitempty"`
	// Usage gives the same tokens by model, with their cost.
	Usage []Usage `json:"usage,omitempty"`
	// Person is who resumed or cancelled the run.
	Person Decider `json:"person,omitzero"`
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
		steps = append(steps, publicStep(s))
	}
	return steps, err
}

func publicStep(s wire.Step) Step {
	return Step{s.Seq, s.Time, s.Node, s.Tool, string(s.Event), s.Label, s.Note, s.Callee, s.Rules, s.Tokens.Input, s.Tokens.Output, usageOf(s), Decider(s.Decider)}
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
	Run string `json:"run"`
	// Key tells apart runs with the same id. See [Run.Key].
	Key   string `json:"key,omitempty"`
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
	// Outcome is allowed, waived, permitted, blocked, approved, denied, expired or dry_run. It is
	// withdrawn if the run ended while the call waited, and invalid if the call did not reach the gate.
	// A decision that left the call waiting is approved_in_part or decision_refused.
	// What a person did to the run is resumed, marked_done, marked_failed or cancelled.
	Outcome string `json:"outcome"`
	// Why says why a decision was refused.
	Why string `json:"why,omitempty"`
	// Permit is the name of the [Permit] that let the call run, if its outcome is permitted.
	Permit string `json:"permit,omitempty"`
	Decider
	// Arguments are those that the tool lists as audited.
	Arguments map[string]json.RawMessage `json:"arguments,omitempty"`
}

// A Decider is the person who decided, if one did.
type Decider struct {
	By string `json:"by,omitempty"`
	// Verified says that By comes from a grant or a token. Otherwise it is whatever the signal said.
	Verified bool   `json:"verified"`
	Note     string `json:"note,omitempty"`
}

// Audit returns the records made since a time: of every run that has had the id,
// of the one run with that key or, with an empty id, of all runs.
func (c *Client) Audit(ctx context.Context, id string, since time.Time) ([]AuditRecord, error) {
	wanted, err := c.audited(ctx, id)
	if err != nil {
		return nil, err
	}
	var rows []store.Keyed[wire.Audit]
	for _, r := range wanted {
		more, err := c.store().Audit(ctx, r.Key, since)
		if err != nil {
			return nil, err
		}
		rows = append(rows, more...)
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
			Run: r.ID, Key: row.Key, Graph: r.Graph, Caller: r.Caller, Seq: a.Seq, Time: a.Time, Node: a.Node, Tool: a.Tool, Call: a.Call, Policy: a.Policy,
			Context: a.Context, Label: a.Label, Violations: append([]security.Violation{}, a.Violations...), Check: a.Check,
			Outcome: string(a.Outcome), Why: a.Why, Permit: a.Permit, Decider: Decider(a.Decider), Arguments: map[string]json.RawMessage{},
		}
		for name, h := range a.Arguments {
			record.Arguments[name] = h.Value.JSON()
		}
		records = append(records, record)
	}
	return records, nil
}

// audited returns the runs that an id or a key stands for. A run without a key stands for all.
func (c *Client) audited(ctx context.Context, id string) ([]wire.Run, error) {
	if id == "" {
		return []wire.Run{{}}, nil
	}
	if runs, err := c.store().RunsByID(ctx, id); err != nil || len(runs) > 0 {
		return runs, err
	}
	r, err := c.record(ctx, id)
	return []wire.Run{r}, err
}
