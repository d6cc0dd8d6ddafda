package agui

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/gateway"
	"github.com/weir/weir/internal/problem"
)

// The reasons for an interrupt.
const (
	forApproval = "tool_call"
	forAnswer   = "input_required"
)

var responseSchemas = map[string]json.RawMessage{
	forAnswer: json.RawMessage(`{"type":"string"}`),
	forApproval: json.RawMessage(`{"type":"object","required":["approved"],"additionalProperties":false,"properties":{` +
		`"approved":{"type":"boolean"},"reason":{"type":"string","description":"For the agent, if the call is denied."}}}`),
}

// An interrupt's ID joins its reason, its run, the id of its question or approval, and
// that of the event at which the stream stopped. So any worker can take the answer.
type interrupt struct {
	ID             string          `json:"id"`
	Reason         string          `json:"reason"`
	Message        string          `json:"message"`
	ToolCallID     string          `json:"toolCallId,omitempty"`
	ResponseSchema json.RawMessage `json:"responseSchema"`
	ExpiresAt      time.Time       `json:"expiresAt"`
	Metadata       metadata        `json:"metadata"`

	call string
}

// interrupts returns what a run has for its caller to answer, after the event with the given id.
func (s *session) interrupts(run wire.Answer, after string) (all []interrupt) {
	add := func(id string, i interrupt) {
		i.ID, i.ResponseSchema = strings.Join([]string{i.Reason, run.ID, id, after}, "/"), responseSchemas[i.Reason]
		if !s.answered[i.call] {
			all = append(all, i)
		}
	}
	for _, w := range run.Waits {
		if w.For == spec.ForAnswer {
			add(w.ID, interrupt{Reason: forAnswer, Message: w.Question, ExpiresAt: w.Until, Metadata: metadata{details{Label: &w.Label}}, call: w.ID})
		}
	}
	for _, a := range run.Approvals {
		if a.Yours {
			add(a.ID, interrupt{
				Reason: forApproval, Message: "Approve " + a.Tool + "?", ToolCallID: a.Call, ExpiresAt: a.Expires,
				Metadata: metadata{details{Label: &a.Label, Approval: &a}}, call: a.Call,
			})
		}
	}
	return all
}

// A resumption is the client's answer to one interrupt.
type resumption struct {
	InterruptID string          `json:"interruptId"`
	Status      string          `json:"status"`
	Payload     json.RawMessage `json:"payload"`
}

// resume passes on each answer, once it has found all of them valid.
func (s *session) resume(ctx context.Context) error {
	var sends []func(wire.Answer) error
	for _, r := range s.input.Resume {
		parts := append(strings.Split(r.InterruptID, "/"), "", "", "")
		reason, run, id := parts[0], parts[1], parts[2]
		after, err := wire.ParseStreamID(parts[3])
		if err != nil || responseSchemas[reason] == nil || id == "" || s.run != "" && s.run != run {
			return invalid("%.100q is not the id of an interrupt of this run", r.InterruptID)
		}
		s.run, s.resumed = run, after
		var answer string
		var decision struct {
			Approved *bool  `json:"approved"`
			Reason   string `json:"reason"`
		}
		switch abandoned := r.Status == "cancelled"; {
		case !abandoned && r.Status != "resolved":
			return invalid("the status of an answer is resolved or cancelled")
		case reason == forAnswer && !abandoned && (json.Unmarshal(r.Payload, &answer) != nil || answer == ""):
			return invalid("the payload for a question is its answer, as text")
		case reason == forAnswer:
			sends = append(sends, func(run wire.Answer) error { return s.answer(ctx, run, id, answer) })
		case !abandoned && (spec.DecodeStrictly(r.Payload, &decision) != nil || decision.Approved == nil):
			return invalid(`the payload for an approval is {"approved": true}, or {"approved": false} with any reason; a call cannot be edited`)
		default:
			d := gateway.Decision{Run: run, Approve: !abandoned && *decision.Approved, Reason: decision.Reason}
			sends = append(sends, func(wire.Answer) error { return s.decide(ctx, id, d, abandoned) })
		}
	}
	run, err := s.Read(ctx, s.caller, s.run, 0, "")
	if err == nil && run.Thread != s.ThreadID {
		err = problem.New(http.StatusNotFound, "there is no such interrupt in this thread")
	}
	for _, send := range sends {
		if err == nil {
			err = send(run)
		}
	}
	return err
}

// answer answers a question or, with no text, cancels its run. One that is no longer open is passed over, so a request can be repeated.
func (s *session) answer(ctx context.Context, run wire.Answer, id, text string) error {
	switch s.answered[id] = true; {
	case !slices.ContainsFunc(run.Waits, func(w wire.OpenWait) bool { return w.ID == id }):
		return nil
	case text == "":
		return s.Cancel(ctx, s.caller, s.run, "")
	}
	return s.Answer(ctx, s.caller, s.run, id, text)
}

// decide decides an approval. To abandon one is to deny it, unless it has expired or somebody else has decided.
func (s *session) decide(ctx context.Context, id string, d gateway.Decision, abandoned bool) error {
	a, err := s.Decide(ctx, s.caller, id, d)
	if p, refused := errors.AsType[*problem.Problem](err); refused && p.Status == http.StatusConflict && abandoned {
		a, err = s.Approval(ctx, s.caller, id)
	}
	s.answered[a.Call] = true
	return err
}
