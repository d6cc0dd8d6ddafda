// Package llm asks an OpenAI-compatible provider for one turn of a
// conversation. Call [Complete]; the caller decides whether to try again.
package llm

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/url"
	"os"
	"strings"
	"unicode"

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

// Request is a conversation that awaits the model's turn.
type Request struct {
	Messages []wire.Message
	Tools    []Function
	// Answer is an optional JSON Schema of the final answer. It is only a hint
	// to some providers: the caller also states it in a message, and validates.
	Answer json.RawMessage
}

// Reply is the model's turn and its cost as the provider counts it.
type Reply struct {
	Message                   wire.Message
	InputTokens, OutputTokens int
}

// Complete makes one attempt. Every error is an [*Error]; the reply that comes
// with it has no message, but has the tokens that the attempt used.
func Complete(ctx context.Context, m spec.Model, req Request) (Reply, error) {
	reply, failure := complete(ctx, m, req)
	if failure != nil {
		failure.cause = ctx.Err()
		failure.Detail = scrub(failure.Detail, m.APIKey)
		return reply, failure
	}
	return reply, nil
}

func complete(ctx context.Context, m spec.Model, req Request) (Reply, *Error) {
	if failure := checkSettings(m); failure != nil {
		return Reply{}, failure
	}
	config := openai.DefaultConfig(m.APIKey)
	if m.AzureAPIVersion != "" {
		config = openai.DefaultAzureConfig(m.APIKey, m.BaseURL)
		config.APIVersion = m.AzureAPIVersion
		config.AzureModelMapperFunc = url.PathEscape
	}
	config.BaseURL = cmp.Or(m.BaseURL, config.BaseURL)
	call := &exchange{model: m, messages: req.Messages}
	config.HTTPClient = call

	_, err := openai.NewClientWithConfig(config).CreateChatCompletion(ctx, envelope(m, req))
	switch {
	case call.failure != nil:
		return Reply{}, call.failure
	case err != nil:
		return Reply{}, newError(BadRequest, err.Error())
	}
	return readReply(call.body, req.Messages)
}

// Check returns what is wrong with the settings, in words that quote none of them.
func Check(m spec.Model) error {
	if failure := checkSettings(m); failure != nil {
		return errors.New(failure.Detail)
	}
	return nil
}

func checkSettings(m spec.Model) *Error {
	base, err := url.Parse(m.BaseURL)
	switch {
	case m.Name == "":
		return newError(BadSettings, "the model has no name")
	case m.BaseURL == "" && m.AzureAPIVersion != "":
		return newError(BadSettings, "Azure needs the resource's address as the base URL")
	case m.BaseURL != "" && (err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https"):
		return newError(BadSettings, "the base URL must start with http:// or https:// and a host")
	case strings.ContainsAny(m.BaseURL, "?#"):
		return newError(BadSettings, "the base URL must have no query or fragment")
	case m.MaxTokensField != "" && m.MaxTokensField != maxCompletionTokens && m.MaxTokensField != maxTokens:
		return newError(BadSettings, "the field for the token limit must be "+maxCompletionTokens+" or "+maxTokens)
	case strings.ContainsFunc(m.APIKey, unicode.IsControl):
		return newError(BadKey, "the API key holds a line break or another control character")
	}
	return nil
}

// FromEnv returns the model that OPENAI_API_KEY, OPENAI_BASE_URL, OPENAI_MODEL
// and OPENAI_API_VERSION describe, and false if neither key nor URL is set.
func FromEnv() (spec.Model, bool) {
	// A .env file saved with CRLF leaves a carriage return on each value.
	env := func(name string) string { return strings.TrimSpace(os.Getenv(name)) }
	m := spec.Model{
		Name:            cmp.Or(env("OPENAI_MODEL"), openai.GPT5Dot4Mini),
		BaseURL:         env("OPENAI_BASE_URL"),
		APIKey:          env("OPENAI_API_KEY"),
		AzureAPIVersion: env("OPENAI_API_VERSION"),
	}
	if m.APIKey == "" && m.BaseURL == "" {
		return spec.Model{}, false
	}
	return m, true
}
