package agui

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strconv"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/gateway"
	"github.com/weir/weir/internal/text"
	"github.com/weir/weir/security"
)

const (
	protocolVersion = "1.0"
	// withheldText stands for text that is above the caller's clearance.
	withheldText = "[withheld]"
)

// An event is any of AG-UI's. Each type has a few of these fields.
type event struct {
	Type            string          `json:"type"`
	ThreadID        string          `json:"threadId,omitempty"`
	RunID           string          `json:"runId,omitempty"`
	ProtocolVersion string          `json:"protocolVersion,omitempty"`
	StepName        string          `json:"stepName,omitempty"`
	MessageID       string          `json:"messageId,omitempty"`
	Role            string          `json:"role,omitempty"`
	ToolCallID      string          `json:"toolCallId,omitempty"`
	ToolCallName    string          `json:"toolCallName,omitempty"`
	Delta           string          `json:"delta,omitempty"`
	Content         string          `json:"content,omitempty"`
	Messages        []message       `json:"messages,omitzero"`
	Outcome         outcome         `json:"outcome,omitzero"`
	Result          json.RawMessage `json:"result,omitempty"`
	Message         string          `json:"message,omitempty"`
	Code            string          `json:"code,omitempty"`
	Name            string          `json:"name,omitempty"`
	Value           *gateway.Step   `json:"value,omitempty"`
	Metadata        metadata        `json:"metadata,omitzero"`
}

type outcome struct {
	Type       string      `json:"type"`
	Interrupts []interrupt `json:"interrupts,omitempty"`
}

type metadata struct {
	Weir details `json:"weir"`
}

// details are what AG-UI has no field for.
type details struct {
	Run      string             `json:"run,omitempty"`
	Label    *security.Label    `json:"label,omitempty"`
	Withheld bool               `json:"withheld,omitempty"`
	Approval *wire.OpenApproval `json:"approval,omitempty"`
	Effects  []wire.Effect      `json:"effects,omitempty"`
	// EffectsIncomplete says that a call may have run although Effects lacks it.
	EffectsIncomplete bool `json:"effects_incomplete,omitempty"`
}

func (s *session) write(e event) {
	data, _ := text.Marshal(e) // Its parts were decoded from JSON, and it is written on one line.
	s.send("data: " + string(data))
}

// errWithdrawn says that the client has been sent text which no longer stands.
var errWithdrawn = errors.New("a message was withdrawn")

// stream sends all of the request's events. With a history, the client's messages are replaced by that first.
func (s *session) stream(ctx context.Context, history []message) {
	s.write(event{Type: "RUN_STARTED", ThreadID: s.ThreadID, RunID: s.RunID, ProtocolVersion: protocolVersion, Metadata: metadata{details{Run: s.run}}})
	last, err := s.follow(ctx, history)
	for errors.Is(err, errWithdrawn) { // AG-UI can take a message back only by replacing them all.
		if history, err = s.history(ctx); err == nil {
			last, err = s.follow(ctx, history)
		}
	}
	if errors.Is(err, context.DeadlineExceeded) {
		last = event{Type: "RUN_ERROR", Code: "401", Message: "the token has expired, and the run goes on; send the request again with a new one"}
	} else if p := s.Problem(ctx, err); p != nil {
		last = event{Type: "RUN_ERROR", Code: strconv.Itoa(p.Status), Message: p.Detail}
	} else if last.Type == "RUN_FINISHED" {
		last.ThreadID, last.RunID = s.ThreadID, s.RunID
	}
	s.write(last)
}

// A reading is one pass over a run's stream. It begins at the start, and sends nothing until it is past what the client has.
type reading struct {
	*session
	muted bool
	// steps are those that have been started and not finished.
	steps map[string]bool
	// texts are the messages that have been begun, by id, and newest is the last to have grown.
	texts  map[string]*said
	newest *said
	// seen holds the calls that have had a step, and called those that the client has been told of.
	seen, called map[string]bool
}

type said struct {
	node, text string
	label      security.Label
	open       bool
}

// follow sends the run's events, and returns the one that ends the request.
func (s *session) follow(ctx context.Context, history []message) (event, error) {
	r := &reading{session: s, steps: map[string]bool{}, texts: map[string]*said{}, newest: &said{}, seen: map[string]bool{}, called: maps.Clone(s.answered)}
	if history != nil {
		// A client keeps in their places the messages whose ids it knows, so it is emptied first.
		s.write(event{Type: "MESSAGES_SNAPSHOT", Messages: []message{}})
		s.write(event{Type: "MESSAGES_SNAPSHOT", Messages: history})
		s.resumed, r.called = wire.StreamID{}, map[string]bool{}
	}
	events, err := s.Events(ctx, s.caller, s.run, wire.StreamID{})
	if err != nil {
		return event{}, err
	}
	defer r.closeAll()
	for e, err := range events {
		if err != nil {
			return event{}, err
		}
		id, _ := wire.ParseStreamID(e.ID) // The gateway wrote it.
		past := slices.Compare(id[:], s.resumed[:])
		r.muted = past <= 0 && e.Type != wire.StreamEnd
		switch e.Type {
		case wire.StreamText:
			r.text(e)
		case wire.StreamWithdraw:
			if !r.muted && r.texts[e.Message] != nil {
				s.withdrawn[e.Message] = true
				return event{}, errWithdrawn
			}
		case wire.StreamCall:
			r.startStep(e.Node)
			r.call(e.Call.ID, e.Call.Tool, e.Call.Arguments, details{Label: &e.Label, Withheld: e.Withheld})
		case wire.StreamStep:
			r.step(e)
		case wire.StreamEnd:
			return r.end(*e.Run), nil
		}
		if past >= 0 && e.Step != nil && slices.Contains([]wire.Event{wire.EventHeld, wire.EventWaiting}, e.Step.Event) || e.Status == wire.Stalled {
			r.muted = false
			if last, err := r.pause(ctx, e); err != nil || last.Type != "" {
				return last, err
			}
		}
	}
	return event{}, ctx.Err()
}

func (r *reading) emit(e event) {
	if !r.muted {
		r.write(e)
	}
}

// pause returns the event that ends the request, if the run now needs a person.
func (r *reading) pause(ctx context.Context, at gateway.Event) (event, error) {
	run, err := r.Read(ctx, r.caller, r.run, 0, "")
	if err != nil {
		return event{}, err
	} else if at.Step == nil {
		if run.Status == wire.Stalled {
			return event{Type: "RUN_ERROR", Code: string(run.Status), Message: cmp.Or(run.Error, "the run is stalled")}, nil
		}
		return event{}, nil
	}
	open := r.interrupts(run, at.ID)
	if open == nil || slices.ContainsFunc(open, func(i interrupt) bool { return !r.seen[i.call] }) { // The run is ahead of this reading.
		return event{}, nil
	}
	for _, i := range open {
		if a := i.Metadata.Weir.Approval; a != nil {
			r.call(a.Call, a.Tool, a.Arguments, details{Label: &a.Label})
		}
	}
	return event{Type: "RUN_FINISHED", Outcome: outcome{"interrupt", open}}, nil
}

func (r *reading) end(run wire.Answer) event {
	about := details{Label: &run.Label, Withheld: run.Withheld, Effects: run.Effects, EffectsIncomplete: run.EffectsIncomplete}
	last := event{Type: "RUN_FINISHED", Outcome: outcome{Type: "success"}, Metadata: metadata{about}}
	answer, isText := asText(run.Output)
	switch {
	case run.Status == wire.Failed:
		return event{Type: "RUN_ERROR", Code: string(run.Status), Message: cmp.Or(run.Error, "the run failed"), Metadata: last.Metadata}
	case run.Status == wire.Cancelled:
		last.Outcome.Type = "cancelled"
	case string(run.Output) != "null":
		last.Result = run.Output
	case run.Withheld:
		answer, isText = withheldText, r.newest.text == ""
	}
	if isText && answer != r.newest.text { // Its agent does not stream.
		r.text(gateway.Event{Message: run.ID + answerEnding, Text: answer, Label: run.Label})
	}
	return last
}

func (r *reading) text(e gateway.Event) {
	if e.Withheld {
		e.Text = withheldText
	}
	if e.Text == "" || r.withdrawn[e.Message] {
		return
	}
	r.startStep(e.Node)
	m := cmp.Or(r.texts[e.Message], &said{node: e.Node})
	if !m.open && !r.muted {
		m.open = true
		r.emit(event{Type: "TEXT_MESSAGE_START", MessageID: e.Message, Role: "assistant"})
	}
	m.text, m.label, r.texts[e.Message], r.newest = m.text+e.Text, m.label.Join(e.Label), m, m
	r.emit(event{Type: "TEXT_MESSAGE_CONTENT", MessageID: e.Message, Delta: e.Text, Metadata: metadata{details{Label: &m.label}}})
}

// call tells of a call once. Its arguments are known if its agent streams, or if the caller is to decide it.
func (r *reading) call(id, tool string, arguments map[string]json.RawMessage, about details) {
	if r.called[id] {
		return
	}
	r.called[id] = true
	data := []byte("{}")
	if arguments != nil {
		data, _ = text.Marshal(arguments) // They were decoded from JSON.
	}
	r.emit(event{Type: "TOOL_CALL_START", ToolCallID: id, ToolCallName: tool, Metadata: metadata{about}})
	r.emit(event{Type: "TOOL_CALL_ARGS", ToolCallID: id, Delta: string(data)})
	r.emit(event{Type: "TOOL_CALL_END", ToolCallID: id})
}

func (r *reading) step(e gateway.Event) {
	step, node := e.Step, r.Graph.Node(e.Node)
	if step.Event == wire.EventSkipped || e.Node == spec.InputRoot || e.Node == wire.WholeRun {
		return
	}
	r.seen[step.Call] = true
	r.startStep(e.Node)
	r.closeTexts(func(m *said) bool { return m.node == e.Node })
	ended := slices.Contains([]wire.Event{wire.EventDone, wire.EventFailed, wire.EventRefused}, step.Event)
	tool := r.Graph.Tools[step.Tool]
	switch {
	case step.Call == "" || tool == nil:
	case !ended:
		r.emit(event{Type: "CUSTOM", Name: "weir.step", Value: step})
	case tool.Wait == nil:
		r.call(step.Call, step.Tool, nil, details{Label: &e.Label, Withheld: true})
		r.emit(event{Type: "TOOL_CALL_RESULT", MessageID: step.Call + ":result", ToolCallID: step.Call, Content: cmp.Or(step.Note, string(step.Event))})
	}
	if ended && (step.Tool == "" || node != nil && node.Agent == nil) {
		r.finishStep(e.Node)
	}
}

func (r *reading) startStep(node string) {
	if node != "" && !r.steps[node] && !r.muted {
		r.steps[node] = true
		r.emit(event{Type: "STEP_STARTED", StepName: node})
	}
}

func (r *reading) finishStep(node string) {
	if r.steps[node] {
		delete(r.steps, node)
		r.emit(event{Type: "STEP_FINISHED", StepName: node})
	}
}

func (r *reading) closeTexts(which func(*said) bool) {
	for id, m := range r.texts {
		if m.open && which(m) {
			m.open = false
			r.emit(event{Type: "TEXT_MESSAGE_END", MessageID: id})
		}
	}
}

func (r *reading) closeAll() {
	r.closeTexts(func(*said) bool { return true })
	for node := range r.steps {
		r.finishStep(node)
	}
}
