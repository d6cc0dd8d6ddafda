// Package fakemodel makes a Go function into an OpenAI-compatible provider, so
// that what stands in for a model is reached the way a real one is.
package fakemodel

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strconv"
	"strings"

	"github.com/sashabaranov/go-openai"

	"github.com/weir/weir/internal/engine/spec"
)

// A Request is what a provider is sent.
type Request struct {
	Model    string                         `json:"model"`
	Messages []openai.ChatCompletionMessage `json:"messages"`
	Tools    []Tool                         `json:"tools"`
	Stream   bool                           `json:"stream"`
	// Body is the request as it came.
	Body []byte `json:"-"`
}

// A Tool is a tool as the model is offered it.
type Tool struct {
	Function struct {
		Name       string          `json:"name"`
		Parameters json.RawMessage `json:"parameters"`
	} `json:"function"`
}

// Turn counts the model's earlier replies in the conversation.
func (r Request) Turn() (n int) {
	for _, m := range r.Messages {
		if m.Role == openai.ChatMessageRoleAssistant {
			n++
		}
	}
	return n
}

var placeholder = regexp.MustCompile(`"variable":"(\[var_\w+\])"`)

// Variables returns the references that the model has been given, oldest first.
func (r Request) Variables() (refs []string) {
	for _, m := range r.Messages {
		if m.Role != openai.ChatMessageRoleSystem { // In a thread, one can stand for an earlier reply.
			for _, match := range placeholder.FindAllStringSubmatch(m.Content, -1) {
				refs = append(refs, match[1])
			}
		}
	}
	return refs
}

// Unfence returns the text inside the first fence of a message, or else all of it.
func Unfence(content string) string {
	_, rest, fenced := strings.Cut(content, "<<<data ")
	boundary, _, _ := strings.Cut(rest, " ")
	_, inner, _ := strings.Cut(rest, ">>>\n")
	if inner, _, closed := strings.Cut(inner, "\n<<<end "+boundary+">>>"); fenced && closed {
		return inner
	}
	return content
}

// A Reply is calls or, with none, an answer.
type Reply struct {
	Content string
	Calls   []Call
}

// A Call is one tool call. An empty ID gets a made-up one.
type Call struct{ ID, Name, Arguments string }

// A Model answers requests.
type Model func(Request) Reply

// ServeHTTP answers a chat completion. It counts four bytes as a token.
func (m Model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var req Request
	var err error
	if req.Body, err = io.ReadAll(http.MaxBytesReader(w, r.Body, 4*spec.MaxResult)); err == nil {
		err = json.Unmarshal(req.Body, &req)
	}
	if err != nil {
		http.Error(w, "the body is not a chat completion request", http.StatusBadRequest)
		return
	}
	for i, message := range req.Messages {
		if len(message.MultiContent) > 0 { // Its text comes before its images.
			req.Messages[i].Content = message.MultiContent[0].Text
		}
	}
	reply := m(req)
	choice := openai.ChatCompletionChoice{
		Message:      openai.ChatCompletionMessage{Role: openai.ChatMessageRoleAssistant, Content: reply.Content},
		FinishReason: openai.FinishReasonStop,
	}
	written := len(reply.Content)
	for i, c := range reply.Calls {
		if c.ID == "" {
			c.ID = "call_" + strconv.Itoa(len(req.Messages)) + "_" + strconv.Itoa(i)
		}
		call := openai.ToolCall{ID: c.ID, Type: openai.ToolTypeFunction, Function: openai.FunctionCall{Name: c.Name, Arguments: c.Arguments}}
		choice.Message.ToolCalls, choice.FinishReason = append(choice.Message.ToolCalls, call), openai.FinishReasonToolCalls
		written += len(c.Name) + len(c.Arguments)
	}
	whole := openai.ChatCompletionResponse{
		Model: req.Model, Choices: []openai.ChatCompletionChoice{choice},
		Usage: openai.Usage{PromptTokens: len(req.Body) / 4, CompletionTokens: written / 4},
	}
	if req.Stream {
		stream(w, whole)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(whole) // A failed write means that the client has gone.
}

// RoundTrip answers a request without a socket.
func (m Model) RoundTrip(r *http.Request) (*http.Response, error) {
	defer r.Body.Close()
	recorder := httptest.NewRecorder()
	m.ServeHTTP(recorder, r)
	return recorder.Result(), nil
}

// Spec returns the settings that reach m in this process, at no cost.
func (m Model) Spec() *spec.Model {
	return &spec.Model{Name: "fake", BaseURL: "http://model.invalid/v1", HTTPClient: &http.Client{Transport: m}, Price: &spec.Price{}}
}
