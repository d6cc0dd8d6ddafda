package starter

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/text"
)

// A Resumption says what to do about a stalled step. Its zero value tries every stalled step again.
type Resumption struct {
	// Result is what the step gave, as a person found out. It is labelled like the tool's own result.
	Result json.RawMessage `json:"result,omitempty"`
	// Failed says that the step had no effect, and is not to be tried again.
	Failed bool `json:"failed,omitempty"`
	// Stall is the ID of the one stall that is meant. Result and Failed need it if there are several.
	Stall string `json:"stall,omitempty"`
	// By names who resumes the run, and Note is their remark. Both stay in its history
	// and audit log, where the name is marked as unverified.
	By   string `json:"-"`
	Note string `json:"note,omitempty"`
}

// A Cancellation says who cancels a run and why, as in a [Resumption].
type Cancellation struct{ By, Note string }

// maxRemark bounds a name and a note together, so that their signal fits however they are escaped.
const maxRemark = 2000

func senderOf(ctx context.Context, by, note string) (wire.Sender, error) {
	s := wire.SenderOf(ctx, strings.ToValidUTF8(by, "\uFFFD"), strings.ToValidUTF8(note, "\uFFFD"))
	if len(s.By)+len(s.Note) > maxRemark {
		return s, fmt.Errorf("%w: a name and a note may be %d bytes together", ErrInvalid, maxRemark)
	}
	return s, nil
}

// vouch stores the row by which a run believes that a signal's sender was verified.
func (c *Client) vouch(ctx context.Context, r wire.Run, s wire.Sender, id string) error {
	if !s.Verified {
		return nil
	}
	row, err := store.NewRow(new(store.Blob))
	if row.ID = id; err != nil {
		return err
	}
	return c.store().Record(ctx, r.Key, nil, row)
}

// Resume continues a stalled run with its labels intact or, if it only waits
// for a stalled run of another graph in the same store, that one. It returns when
// the run has taken this up; the step may of course stall again.
func (c *Client) Resume(ctx context.Context, id string, how Resumption) error {
	if how.Result != nil {
		if err := errors.Join(spec.CheckSize(how.Result, spec.MaxResult), text.CheckJSON(how.Result)); err != nil {
			return fmt.Errorf("%w: the result: %w", ErrInvalid, err)
		}
		if how.Failed {
			return fmt.Errorf("%w: a step either has a result or failed, not both", ErrInvalid)
		}
	}
	sender, err := senderOf(ctx, how.By, how.Note)
	if err != nil {
		return err
	}
	family, err := c.family(ctx, id)
	if err != nil {
		return err
	}
	at := slices.IndexFunc(family, func(r wire.Run) bool { return len(r.Stalls) > 0 })
	if at < 0 && family[0].Status == Stalled {
		return fmt.Errorf("%w: %s waits for a stalled run in another store; resume that one", ErrState, id)
	} else if at < 0 {
		return fmt.Errorf("%w: %s is %s, not stalled", ErrState, id, family[0].Status)
	}
	r := family[at]
	if store.IsLost(r) {
		if r = c.reconcile(ctx, r); store.IsLost(r) {
			return lostError(r)
		}
		return nil // Temporal has it again, which ends the stall.
	}
	var ids, choices []string
	for _, s := range r.Stalls {
		choices = append(choices, s.ID+" ("+s.Node+")")
		if how.Stall != "" && how.Stall != s.ID {
			continue
		}
		if ids = append(ids, s.ID); how.Result != nil && s.Tool == wire.ModelSink {
			return fmt.Errorf("%w: %s waits for its model, whose turn nobody can give; try it again, or mark it as failed", ErrInvalid, s.Node)
		} else if how.Result != nil && s.Failure.Kind == wire.Diverged {
			return fmt.Errorf("%w: the whole of %s is stalled, which takes no result; resume it, or mark it as failed", ErrInvalid, r.ID)
		}
	}
	if len(ids) == 0 || len(ids) > 1 && (how.Failed || how.Result != nil) {
		return fmt.Errorf("%w: name one of the stalls of %s: %s", ErrInvalid, r.ID, strings.Join(choices, ", "))
	}

	resolution := wire.Resume{Failed: how.Failed, Sender: sender}
	if how.Result != nil {
		if resolution.Result, err = c.supply(ctx, r.Key, how.Result); err != nil {
			return err
		}
	}
	for _, resolution.Stall = range ids {
		if err := c.vouch(ctx, r, sender, wire.ProofRow(resolution)); err != nil {
			return err
		}
		if err := c.signal(ctx, r.ID, wire.ResumeSignal, resolution); err != nil {
			return err
		}
	}
	return confirm(ctx, func() (bool, error) {
		now, err := c.store().RunByKey(ctx, r.Key)
		return !slices.ContainsFunc(now.Stalls, func(s wire.Stall) bool { return slices.Contains(ids, s.ID) }), err
	})
}

// Cancel asks a run to stop: it awaits effects in flight, cancels its calls to
// other graphs and compensates what it did. Use [Client.Wait] to see that end.
func (c *Client) Cancel(ctx context.Context, id string) error {
	return c.CancelWith(ctx, id, Cancellation{})
}

// CancelWith is [Client.Cancel], with a record of who asked.
func (c *Client) CancelWith(ctx context.Context, id string, how Cancellation) error {
	sender, err := senderOf(ctx, how.By, how.Note)
	if err != nil {
		return err
	}
	r, err := c.find(ctx, id)
	if err != nil {
		return err
	}
	if r.Status.Closed() {
		return fmt.Errorf("%w: %s has ended as %s", ErrState, id, r.Status)
	}
	temporal, _, err := c.Temporal()
	if err != nil {
		return err
	} else if store.IsLost(r) {
		return lostError(r)
	}
	if err := c.vouch(ctx, r, sender, wire.ProofRow(sender)); err != nil {
		return err
	}
	if err := c.signal(ctx, r.ID, wire.CancelSignal, sender); err != nil {
		return err
	}
	return c.unreachable(ctx, id, temporal.CancelWorkflow(ctx, r.ID, ""))
}
