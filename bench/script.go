package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"

	"github.com/sashabaranov/go-openai"
)

const instructions = "Look up each page, then say how many you read."

// A job is so many turns, each with a tool result of so many bytes.
type job struct {
	Turns int `json:"turns"`
	Bytes int `json:"bytes"`
}

func (j job) prompt() string { return fmt.Sprintf("Read %d pages of %d bytes.", j.Turns, j.Bytes) }

func (j job) check(answer string) error {
	if answer != strconv.Itoa(j.Turns) {
		return fmt.Errorf("a run of %d turns answered %q", j.Turns, answer)
	}
	return nil
}

type query struct {
	Page  int `json:"page"`
	Bytes int `json:"bytes"`
}

// lookup is the tool. No two pages of a run are the same.
func lookup(_ context.Context, q query) (string, error) {
	line := fmt.Sprintf("Room %d has a view of the river, and breakfast is served until ten. ", q.Page)
	return "PAGE:" + strings.Repeat(line, q.Bytes/len(line)+1)[:q.Bytes], nil
}

var promptPattern = regexp.MustCompile(`Read (\d+) pages of (\d+) bytes`)

// provide is the model. It counts the pages that it can see, without parsing
// the conversation, so a run ends well only if every result reached it.
func provide(w http.ResponseWriter, r *http.Request) {
	var body bytes.Buffer
	body.Grow(int(max(r.ContentLength, 0)) + bytes.MinRead)
	_, err := io.Copy(&body, r.Body)
	asked := promptPattern.FindSubmatch(body.Bytes())
	if err != nil || asked == nil {
		http.Error(w, "the request holds no job", http.StatusBadRequest)
		return
	}
	read := strconv.Itoa(bytes.Count(body.Bytes(), []byte("PAGE:")))
	choice := openai.ChatCompletionChoice{FinishReason: openai.FinishReasonStop}
	choice.Message.Role = openai.ChatMessageRoleAssistant
	if read == string(asked[1]) {
		choice.Message.Content = read
	} else {
		call := openai.FunctionCall{Name: "lookup", Arguments: fmt.Sprintf(`{"page":%s,"bytes":%s}`, read, asked[2])}
		choice.Message.ToolCalls = []openai.ToolCall{{ID: "call_" + read, Type: openai.ToolTypeFunction, Function: call}}
		choice.FinishReason = openai.FinishReasonToolCalls
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(openai.ChatCompletionResponse{ // A failed write means that the client has gone.
		Choices: []openai.ChatCompletionChoice{choice}, Usage: openai.Usage{PromptTokens: 1, CompletionTokens: 1},
	})
}

type message = openai.ChatCompletionMessage

func modelClient(url string) *openai.Client {
	config := openai.DefaultConfig("unused")
	config.BaseURL, config.HTTPClient = url, &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}
	return openai.NewClientWithConfig(config)
}

// offer returns a tool that takes a query, as the rivals tell a model of it.
func offer(name, description string) openai.Tool {
	return openai.Tool{Type: openai.ToolTypeFunction, Function: &openai.FunctionDefinition{Name: name, Description: description, Parameters: json.RawMessage(
		`{"type":"object","properties":{"page":{"type":"integer"},"bytes":{"type":"integer"}},"required":["page","bytes"],"additionalProperties":false}`)}}
}

// asker returns the rivals' call of the model, which is offered lookup and any other tools.
func asker(url string, others ...openai.Tool) func(context.Context, []message) (message, error) {
	c, tools := modelClient(url), append([]openai.Tool{offer("lookup", "Reads a page.")}, others...)
	return func(ctx context.Context, messages []message) (message, error) {
		reply, err := c.CreateChatCompletion(ctx, openai.ChatCompletionRequest{Model: "scripted", Messages: messages, Tools: tools})
		if err != nil {
			return message{}, err
		}
		return reply.Choices[0].Message, nil
	}
}

// loop is the agent loop of both rivals, given their durable steps.
func loop(j job, model func([]message) (message, error), tool func(query) (string, error)) (string, error) {
	messages := []message{{Role: openai.ChatMessageRoleSystem, Content: instructions}, {Role: openai.ChatMessageRoleUser, Content: j.prompt()}}
	for {
		reply, err := model(messages)
		if err != nil || len(reply.ToolCalls) == 0 {
			return reply.Content, err
		}
		call := reply.ToolCalls[0]
		var q query
		if err := json.Unmarshal([]byte(call.Function.Arguments), &q); err != nil {
			return "", err
		}
		page, err := tool(q)
		if err != nil {
			return "", err
		}
		messages = append(messages, reply, message{Role: openai.ChatMessageRoleTool, ToolCallID: call.ID, Content: page})
	}
}

type counter struct {
	N int `json:"n"`
}

// increment is the step that does next to nothing.
func increment(_ context.Context, c counter) (int, error) { return c.N + 1, nil }
