// Package agui translates AG-UI 1.0 for the gateway, which decides all about access.
//
// An AG-UI thread is one of the caller's threads, and each new user's message starts
// a run of the graph. AG-UI's own "run" is one request: it follows the graph's run
// until that ends, or has a question or an approval for the caller.
package agui

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/gateway"
	"github.com/weir/weir/internal/problem"
	"github.com/weir/weir/internal/sse"
	"github.com/weir/weir/internal/text"
	"github.com/weir/weir/security/token"
)

// Routes is a [gateway.Protocol].
func Routes(g *gateway.Gateway) ([]gateway.Route, error) {
	return []gateway.Route{{
		Method: http.MethodPost, Path: "/ag-ui",
		Summary: "Takes an AG-UI 1.0 RunAgentInput, and answers with its events.",
		Serve: func(w http.ResponseWriter, r *http.Request, caller token.Caller) error {
			s := &session{Gateway: g, caller: caller, answered: map[string]bool{}, withdrawn: map[string]bool{}}
			return s.serve(w, r)
		},
	}}, nil
}

// An input is all that is read of AG-UI's RunAgentInput. Its state, tools and context are not.
type input struct {
	ThreadID string `json:"threadId"`
	RunID    string `json:"runId"`
	// Of the Messages only the last is read, so no history that a client sends reaches a model.
	Messages       []json.RawMessage `json:"messages"`
	Resume         []resumption      `json:"resume"`
	ForwardedProps json.RawMessage   `json:"forwardedProps"`
}

// A session is one request.
type session struct {
	*gateway.Gateway
	caller token.Caller
	input
	// run is the id of the graph's run.
	run string
	// resumed is the last event that an earlier request sent.
	resumed wire.StreamID
	// answered holds the calls whose interrupts this request has answered, and withdrawn the messages to leave out.
	answered, withdrawn map[string]bool
	send                func(lines string)
}

func invalid(format string, args ...any) error {
	return problem.New(http.StatusUnprocessableEntity, fmt.Sprintf(format, args...))
}

func (s *session) serve(w http.ResponseWriter, r *http.Request) error {
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	body, err := text.Decode(gateway.Body(r))
	if err == nil {
		err = cmp.Or(text.CheckJSON(body), json.Unmarshal(body, &s.input)) // Fields that are not read are no error.
	}
	if err != nil {
		return problem.New(http.StatusBadRequest, fmt.Sprintf("the body is not AG-UI's RunAgentInput: %.300s", err))
	} else if s.ThreadID == "" || s.RunID == "" {
		return invalid("give a threadId and a runId")
	}
	var history []message
	if len(s.input.Resume) > 0 {
		err = s.resume(ctx)
	} else if err = s.start(ctx, r.Header.Values(wire.LabelsHeader)); err == nil && s.run == "" {
		history, err = s.history(ctx)
	}
	if err != nil {
		return err
	}
	send, stop := sse.Open(w, cancel)
	defer stop()
	s.send = send
	s.stream(ctx, history)
	return nil
}

// start starts a run, if the request has a new message or an input. The message's id makes a repeat the same run.
func (s *session) start(ctx context.Context, labels []string) (err error) {
	var last struct {
		ID, Role string
		Content  json.RawMessage
	}
	if n := len(s.Messages); n > 0 && json.Unmarshal(s.Messages[n-1], &last) != nil {
		return invalid("a message is an object with an id, a role and its content")
	}
	var props struct{ Input json.RawMessage }
	_ = json.Unmarshal(s.ForwardedProps, &props) // They may be any JSON.
	key := s.RunID
	switch {
	case last.Role == "user" && last.ID == "":
		return invalid("give the message an id")
	case last.Role == "user" && !strings.HasSuffix(last.ID, inputEnding):
		if key = last.ID; props.Input == nil {
			props.Input, err = s.inputOf(last.Content)
		}
	case len(s.Messages) > 0 || props.Input == nil:
		return nil
	}
	if err == nil {
		s.run, err = s.Start(ctx, s.caller, gateway.Request{
			Input: props.Input, Key: wire.Digest("ag-ui", s.ThreadID, key), Labels: labels, Thread: s.ThreadID, Busy: wire.Refuse,
		})
	}
	if p, ok := errors.AsType[*problem.Problem](err); ok {
		reworded := *p
		reworded.Detail = inOwnTerms.Replace(p.Detail)
		return &reworded
	}
	return err
}

// inOwnTerms rewords what the gateway says of a header that AG-UI's clients do not send.
var inOwnTerms = strings.NewReplacer("Idempotency-Key", "message id", "use a new key", "use a new one")

// inputOf returns the graph's input for a message's content, which is text or a list of parts.
func (s *session) inputOf(content json.RawMessage) (json.RawMessage, error) {
	var said string
	var parts []struct{ Type, Text string }
	if json.Unmarshal(content, &said) != nil && json.Unmarshal(content, &parts) != nil {
		return nil, invalid("a message's content is text, or a list of parts")
	}
	for i, part := range parts {
		if part.Type != "text" {
			return nil, invalid("only text is taken, and the message has a part of the type %.40q", part.Type)
		} else if i > 0 {
			said += "\n"
		}
		said += part.Text
	}
	data, err := s.Graph.InputOfText(said)
	if err != nil {
		return nil, invalid("%v, so give its input as forwardedProps.input", err)
	} else if strings.TrimSpace(said) == "" {
		return nil, invalid("the message is empty")
	}
	return data, nil
}

// The ids of a run's input and its answer, as messages, end so.
const (
	inputEnding  = ":input"
	answerEnding = ":answer"
)

type message struct {
	ID      string `json:"id"`
	Role    string `json:"role"`
	Content string `json:"content"`
}

// history returns the thread's own latest messages, up to the input of the session's run. With no run yet, that becomes the last.
func (s *session) history(ctx context.Context) (all []message, _ error) {
	thread, err := s.Thread(ctx, s.caller, s.ThreadID, gateway.Page{Limit: 1})
	if err == nil {
		thread, err = s.Thread(ctx, s.caller, s.ThreadID, gateway.Page{Offset: max(thread.Count-gateway.MaxPage, 0), Limit: gateway.MaxPage})
	}
	if err != nil {
		return nil, err
	} else if len(thread.Messages) == 0 {
		return nil, problem.New(http.StatusNotFound, "there is no such thread")
	}
	for i, m := range thread.Messages {
		all = append(all, message{m.Run.ID + inputEnding, "user", textOf(m.Input)})
		// Later ones, sent by another protocol, wait for one that is open.
		if m.Run.ID == s.run || s.run == "" && (!m.Run.Status.Closed() || i == len(thread.Messages)-1) {
			s.run = m.Run.ID
			break
		} else if answer, isText := asText(m.Run.Output); isText {
			all = append(all, message{m.Run.ID + answerEnding, "assistant", answer})
		}
	}
	return all, nil
}

// textOf returns an input as its user typed it, or else as JSON.
func textOf(input json.RawMessage) string {
	var fields map[string]json.RawMessage
	if json.Unmarshal(input, &fields) == nil && len(fields) == 1 {
		for _, only := range fields {
			input = only
		}
	}
	if said, isText := asText(input); isText {
		return said
	} else if string(input) == "null" {
		return withheldText
	}
	return string(input)
}

func asText(data json.RawMessage) (s string, ok bool) {
	ok = json.Unmarshal(data, &s) == nil && s != ""
	return s, ok
}
