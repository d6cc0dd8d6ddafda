// Package llm asks an OpenAI-compatible provider for one turn of a
// conversation, on the Chat Completions API or the Responses API. Call
// [Complete]; the caller decides whether to try again later.
package llm

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/url"
	"regexp"
	"time"

	"github.com/sashabaranov/go-openai"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
)

// Function is a tool as the model sees it.
type Function struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	// Parameters is a JSON Schema. Empty means that the tool takes none.
	Parameters json.RawMessage `json:"parameters,omitempty"`
}

func (f Function) definition() openai.FunctionDefinition {
	if len(f.Parameters) == 0 {
		f.Parameters = json.RawMessage(`{"type":"object","properties":{}}`)
	}
	return openai.FunctionDefinition{Name: f.Name, Description: f.Description, Parameters: f.Parameters}
}

// Request is a conversation that awaits the model's turn.
type Request struct {
	Messages []wire.Message
	Tools    []Function
	// Answer is an optional JSON Schema of the final answer. It is only a hint
	// to some providers: the caller also states it in a message, and validates.
	Answer json.RawMessage
	// Listener, if there is one, has the reply streamed.
	Listener Listener
}

// Reply is the model's turn and its cost as the provider counts it.
type Reply struct {
	// Message is the turn as it goes into the transcript.
	Message wire.Message
	// Answer is what the model says to the user, without its thinking.
	Answer string
	// Flaw is set when the turn is neither calls nor an answer. It is fixed
	// text that tells the model why.
	Flaw string
	// Warnings are fixed text for the operator.
	Warnings                  []string
	InputTokens, OutputTokens int
	// CachedTokens are a part of the input, and ReasoningTokens a part of the output.
	CachedTokens, ReasoningTokens int
	// Model was asked, and Took so long. Body is the last request that it was sent, if any.
	Model string
	Took  time.Duration
	Body  []byte
}

// Complete makes one attempt. If the provider refuses a part of the request
// that can be done without, the attempt includes a request that lacks it.
//
// Every error is an [*Error]. The reply that comes with it has the tokens that
// the attempt used and, if the model itself is at fault, a Flaw and an empty message.
func Complete(ctx context.Context, m spec.Model, req Request) (reply Reply, _ error) {
	live := &liveText{listener: req.Listener}
	if req.Listener != nil {
		defer func() { live.settle(reply.spoken()) }()
	}
	bounded, cancel := context.WithTimeout(ctx, cmp.Or(m.Timeout, spec.DefaultModelTimeout))
	defer cancel()
	began, failure := time.Now(), checkSettings(m)
	if failure == nil {
		reply, failure = attempt{model: m, Request: req, api: apiFor(m), live: live}.sendWithFallbacks(bounded)
	}
	reply.Model, reply.Took = m.Name, time.Since(began)
	if failure != nil {
		if failure.Kind == BadCall {
			reply.Message, reply.Flaw = wire.Message{Role: wire.AssistantRole}, flawBadCall
		}
		failure.cause = ctx.Err()
		failure.Detail = scrub(failure.Detail, m.APIKey)
		return reply, failure
	}
	if len(reply.Message.Calls) == 0 {
		reply.Answer, reply.Flaw = readAnswer(reply.Answer, req)
	}
	if reply.Message.InputTokens = reply.InputTokens; truncated(req.Messages, reply.InputTokens) {
		reply.Warnings = append(reply.Warnings, warnTruncated)
	}
	return reply, nil
}

// An attempt is a request, and the form in which it is sent.
type attempt struct {
	Request
	model spec.Model
	api   string
	live  *liveText
	// These are set once the provider has refused what they name.
	noImages, noReasoning, noStream, apiChanged bool
}

func (a attempt) streams() bool { return a.Listener != nil && !a.noStream }

// send makes one HTTP request.
func (a attempt) send(ctx context.Context) (reply Reply, _ *Error) {
	config := openai.DefaultConfig(a.model.APIKey)
	if a.model.AzureAPIVersion != "" {
		config = openai.DefaultAzureConfig(a.model.APIKey, a.model.BaseURL)
		config.APIVersion = a.model.AzureAPIVersion
		config.AzureModelMapperFunc = url.PathEscape
	}
	config.BaseURL = cmp.Or(a.model.BaseURL, config.BaseURL)
	call := &exchange{model: a.model, streams: a.streams()}
	defer func() { reply.Body = call.sent }()
	config.HTTPClient, config.EmptyMessagesLimit = call, maxStream // A provider may send comments for as long as its model thinks.
	send, read := a.sendChat, readChat
	if a.api == responsesAPI {
		send, read = a.sendResponses, readResponse
	}
	err := send(ctx, openai.NewClientWithConfig(config), call)
	switch {
	case call.failure != nil:
		return Reply{}, call.failure
	case errors.Is(err, openai.ErrReasoningToolsRequireResponses):
		return Reply{}, newError(WrongAPI, err.Error())
	case err != nil:
		return Reply{}, newError(BadRequest, err.Error())
	}
	return read(call.body, a.Messages)
}

func (a attempt) sendChat(ctx context.Context, client *openai.Client, call *exchange) error {
	request := a.chatRequest()
	if call.fields = a.chatFields(); !a.streams() {
		_, err := client.CreateChatCompletion(ctx, request)
		return err
	}
	request.StreamOptions = &openai.StreamOptions{IncludeUsage: true}
	events, err := client.CreateChatCompletionStream(ctx, request)
	if err == nil {
		call.receive(events, &chatStream{byIndex: map[string]*partialCall{}}, a.live)
	}
	return err
}

func (a attempt) sendResponses(ctx context.Context, client *openai.Client, call *exchange) error {
	var request openai.CreateResponseRequest
	if request, call.fields = a.responsesRequest(); !a.streams() {
		_, err := client.CreateResponse(ctx, request)
		return err
	}
	events, err := client.CreateResponseStream(ctx, request)
	if err == nil {
		call.receive(events, new(responseStream), a.live)
	}
	return err
}

// schemaModel matches OpenAI's models that take a JSON Schema as their response format.
var schemaModel = regexp.MustCompile(`^gpt-(4o-mini|4\.1|[5-9](\.\d+)?)(-(mini|nano|sol|terra|luna|astra))?(-[\d-]+)?$`)

// sendsAnswerSchema reports whether the answer's schema goes into the request.
// Other providers refuse a schema, or stop calling tools when given one.
func (a attempt) sendsAnswerSchema() bool {
	var root struct{ Type string }
	return a.model.BaseURL == "" && schemaModel.MatchString(a.model.Name) && json.Unmarshal(a.Answer, &root) == nil && root.Type == "object"
}
