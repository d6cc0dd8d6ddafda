package starter

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/record"
	"github.com/weir/weir/security"
)

// ErrWithheld says that content is above the reader's clearance.
var ErrWithheld = errors.New("above the reader's clearance")

// A Transcript is what a run's models were shown and answered, and what its tools were given and returned.
type Transcript struct {
	Input *Content         `json:"input,omitempty"`
	Steps []TranscriptStep `json:"steps"`
	// Unplaced are the turns of a run of the first release that cannot be matched to its steps.
	Unplaced []Request `json:"unplaced,omitempty"`
	// Lacks says in sentences what the store does not have.
	Lacks []string `json:"lacks,omitempty"`
}

// Content is a labelled value. It has no Value if it is Withheld, since it is above the reader's clearance.
type Content struct {
	Label    security.Label  `json:"label"`
	Value    json.RawMessage `json:"value,omitempty"`
	Withheld bool            `json:"withheld,omitempty"`
}

// A TranscriptStep is a step with its content.
type TranscriptStep struct {
	Step
	// Turn counts a conversation's turns from 1. A call has that of the turn that made it.
	Turn int `json:"turn,omitempty"`
	// Item is the index in its node's map, if it has one.
	Item int `json:"item,omitempty"`
	// Took is how long its requests, or its call, took.
	Took     time.Duration `json:"took,omitempty"`
	Requests []Request     `json:"requests,omitempty"`
	// Arguments are a call's real ones: bound arguments are there, and variables are filled in.
	Arguments map[string]Content `json:"arguments,omitempty"`
	Result    *Content           `json:"result,omitempty"`
	// Error is in the words of the tool, the check, the approver or the provider.
	Error *Content `json:"error,omitempty"`
}

// A Request is one request to a model, and its reply.
type Request struct {
	// Purpose is turn, permits, quarantine or summary.
	Purpose string        `json:"purpose"`
	Model   string        `json:"model,omitempty"`
	Took    time.Duration `json:"took,omitempty"`
	// Label is the model's context. If that is above the reader's clearance, all after Withheld is empty.
	Label security.Label `json:"label"`
	// Rose says why a turn's context is higher than that of the turn before, if it is.
	Rose     []string `json:"rose,omitempty"`
	Withheld bool     `json:"withheld,omitempty"`

	// Instructions and Tools are empty where both are as in the turn before.
	Instructions string   `json:"instructions,omitempty"`
	Tools        []string `json:"tools,omitempty"`
	// Recalls says that earlier messages of its thread came first. [Client.RequestBodies] has them.
	Recalls bool `json:"recalls,omitempty"`
	// Shown is what is new since the turn before, and Hidden has the values of its variables, by id.
	Shown  []ModelMessage     `json:"shown,omitempty"`
	Hidden map[string]Content `json:"hidden,omitempty"`
	// Reply is nil if the provider gave none.
	Reply *ModelMessage `json:"reply,omitempty"`
}

// A ModelMessage is one message of a conversation with a model.
type ModelMessage struct {
	// Role is user, assistant or tool.
	Role string `json:"role"`
	Text string `json:"text,omitempty"`
	// Calls are those that the model asks for, as it wrote them.
	Calls []ModelCall `json:"calls,omitempty"`
}

// A ModelCall is a model's request to run a tool. Its Arguments may not be valid JSON.
type ModelCall struct {
	Tool      string `json:"tool"`
	Arguments string `json:"arguments"`
}

// Transcript returns a run's transcript, as far as a reader with the given
// clearance may see it. With [security.UserIdentity] that is all of it.
func (c *Client) Transcript(ctx context.Context, id string, clearance security.Confidentiality) (Transcript, error) {
	run, err := c.readRecord(ctx, id)
	if err != nil {
		return Transcript{}, err
	}
	view := clearedView{clearance, run.Engine > 0}
	t := Transcript{Input: view.content(run.Input), Steps: make([]TranscriptStep, len(run.Steps)), Unplaced: view.requests(run.Unplaced), Lacks: run.Lacks}
	for i, s := range run.Steps {
		t.Steps[i] = view.step(s)
	}
	return t, nil
}

// RequestBodies returns the bytes that providers got in one step, which is numbered as
// in [Step.Seq]. Most steps that ask a model have one request. It fails with [ErrWithheld]
// if any is above the clearance, and with [ErrNotFound] if the store has none.
func (c *Client) RequestBodies(ctx context.Context, id string, step int, clearance security.Confidentiality) ([][]byte, error) {
	run, err := c.readRecord(ctx, id)
	if err != nil {
		return nil, err
	}
	missing := fmt.Errorf("a request that step %d of %s sent to a model: %w. %s", step, id, ErrNotFound,
		cmp.Or(strings.Join(run.Lacks, " "), "The run's transcript numbers its steps."))
	i := slices.IndexFunc(run.Steps, func(s record.Step) bool { return s.Seq == step })
	if i < 0 || len(run.Steps[i].Requests) == 0 {
		return nil, missing
	}
	if run.Steps[i].Reused {
		return nil, fmt.Errorf("%w. That step was reused from %s, and nothing was sent", missing, run.Fork.ID)
	}
	var bodies [][]byte
	for _, req := range run.Steps[i].Requests {
		if label := req.Context.Label(); !security.Cleared(clearance, label) {
			return nil, fmt.Errorf("step %d of %s holds %s data, which is %w", step, id, label.Confidentiality(), ErrWithheld)
		}
		body, err := run.Body(ctx, req)
		if errors.Is(err, record.ErrNoBody) {
			return nil, missing
		} else if err != nil {
			return nil, err
		}
		bodies = append(bodies, body)
	}
	return bodies, nil
}

func (c *Client) readRecord(ctx context.Context, id string) (*record.Run, error) {
	r, err := c.record(ctx, id)
	if err != nil {
		return nil, err
	}
	return record.Read(ctx, c.store(), r)
}

// A clearedView makes a record into a transcript. Only content and request let content through.
type clearedView struct {
	clearance security.Confidentiality
	// contexts says that the record has the context of each turn.
	contexts bool
}

func (v clearedView) content(value *security.Value) *Content {
	if value == nil {
		return nil
	}
	label := value.Taint().Label()
	if !security.Cleared(v.clearance, label) {
		return &Content{Label: label, Withheld: true}
	}
	return &Content{Label: label, Value: value.JSON()}
}

func (v clearedView) step(s record.Step) TranscriptStep {
	out := TranscriptStep{Step: publicStep(s.Step), Turn: s.At.Turn, Item: s.At.Item, Requests: v.requests(s.Requests), Result: v.content(s.Result)}
	for _, req := range s.Requests {
		out.Took += req.Took
	}
	if !s.Since.IsZero() {
		out.Took = max(out.Took, s.Time.Sub(s.Since))
	}
	if !security.Cleared(v.clearance, s.Label) {
		out.Person.Note = ""
	}
	out.Arguments = map[string]Content{}
	for name, arg := range s.Args {
		out.Arguments[name] = *v.content(&arg)
	}
	if s.Failure != nil && s.Failure.Detail != nil {
		out.Error = v.content(&s.Failure.Detail.Value)
	}
	return out
}

func (v clearedView) requests(all []*record.Request) (out []Request) {
	for _, req := range all {
		out = append(out, v.request(req))
	}
	return out
}

func (v clearedView) request(req *record.Request) Request {
	out := Request{Purpose: string(req.Purpose), Model: req.Model, Took: req.Took, Label: req.Context.Label()}
	if v.contexts && req.Purpose == wire.ForTurn {
		out.Rose = whyRose(req)
	}
	if out.Withheld = !security.Cleared(v.clearance, out.Label); out.Withheld {
		return out
	}
	out.Instructions, out.Tools, out.Recalls, out.Hidden = req.Instructions, req.Tools, req.Recalled > 0, map[string]Content{}
	for _, m := range req.Shown {
		out.Shown = append(out.Shown, modelMessage(m))
	}
	for id, variable := range req.Variables {
		out.Hidden[id] = *v.content(&variable.Value)
	}
	if req.Reply != nil {
		out.Reply = new(modelMessage(*req.Reply))
	}
	return out
}

func modelMessage(m wire.Message) ModelMessage {
	out := ModelMessage{Role: m.Role, Text: m.Content}
	for _, call := range m.Calls {
		out.Calls = append(out.Calls, ModelCall{call.Name, call.Arguments})
	}
	return out
}

// whyRose has a sentence for each axis on which a turn's context is higher than the one before.
func whyRose(req *record.Request) (reasons []string) {
	var before security.Label
	if req.Previous != nil {
		before = req.Previous.Context.Label()
	}
	now := req.Context.Label()
	if now.Integrity() != before.Integrity() {
		reasons = append(reasons, "the context became untrusted"+wire.Origin(req.Context.WhyUntrusted()))
	}
	if now.Confidentiality() != before.Confidentiality() {
		reasons = append(reasons, "the context became "+now.Confidentiality().String()+wire.Origin(req.Context.WhyConfidential()))
	} else if now.Readers() != before.Readers() {
		reasons = append(reasons, "the context got fewer readers"+wire.Origin(req.Context.WhyConfidential()))
	}
	return reasons
}
