package llm

import (
	"math/rand/v2"
	"strings"
	"time"
)

// Kind is the cause of a failed attempt.
type Kind string

// The kinds of failure. Each one's message says what it means.
const (
	Unreachable  Kind = "unreachable"
	RateLimit    Kind = "rate_limit"
	OverRate     Kind = "over_rate_limit"
	ServerError  Kind = "server_error"
	Unreadable   Kind = "unreadable_reply"
	BadKey       Kind = "bad_key"
	UnknownModel Kind = "unknown_model"
	Quota        Kind = "quota"
	BadSettings  Kind = "bad_settings"
	BadRequest   Kind = "bad_request"
	WrongAPI     Kind = "wrong_api"
	BadCall      Kind = "bad_call"
	Overflow     Kind = "context_overflow"
	Filtered     Kind = "content_filter"
	Refusal      Kind = "refusal"
	CutOff       Kind = "cut_off"
)

var messages = map[Kind]string{
	Unreachable:  "the model provider cannot be reached or did not answer in time: check the base URL (OPENAI_BASE_URL) and that the provider is running, or allow it more time (WEIR_MODEL_TIMEOUT)",
	RateLimit:    "the model provider is limiting the rate of requests: wait, or run fewer at once",
	OverRate:     "this one request is larger than the account's rate limit at the model provider, so waiting cannot help: raise that limit, or show the model less at once (WEIR_MODEL_SHOWN_BYTES)",
	ServerError:  "the model provider had a server error: try again later",
	Unreadable:   "the model provider's reply is not a readable chat completion or response: check that the base URL (OPENAI_BASE_URL) is an OpenAI-compatible API, usually ending in /v1",
	BadKey:       "the model provider rejected the API key: set a valid one (OPENAI_API_KEY) that may use this model",
	UnknownModel: "the model provider does not know this model: check its name (OPENAI_MODEL) and the base URL (OPENAI_BASE_URL), which usually ends in /v1",
	Quota:        "the account at the model provider has no quota or credit left: add some, or use another key",
	BadSettings:  "the model's settings are not usable: it needs a name, a base URL such as https://host/v1 with no query or redirect, and valid options",
	BadRequest:   "the model provider rejected the request: check that the model supports tools and the chosen temperature, token limit, reasoning effort and extra body",
	WrongAPI:     "this model takes tools only on the Responses API: set the API to responses (WEIR_MODEL_API) or, if the model allows it, the reasoning effort to none (WEIR_MODEL_REASONING_EFFORT)",
	BadCall:      "the model wrote a tool call or an answer that its provider could not parse: use a model that is better at tool calls, or simpler schemas",
	Overflow:     "the conversation is longer than the model's context window: use smaller tool results, fewer turns or a model with a larger window",
	Filtered:     "the model provider's content filter blocked the request or the answer: change the input or the filter's settings",
	Refusal:      "the model refused to answer: change the instructions or the input",
	CutOff:       "the model's answer was cut off at its token limit: raise the limit, or ask for a shorter answer",
}

// Stalls reports whether the fault lies in the operator's settings or account,
// so that the same request can succeed once a person has fixed them.
func (k Kind) Stalls() bool {
	return k == BadKey || k == UnknownModel || k == Quota || k == OverRate || k == BadSettings || k == BadRequest || k == WrongAPI
}

// Error is a failed attempt.
type Error struct {
	Kind Kind
	// Retry says that the same request may succeed later with no change.
	Retry bool
	// RetryAfter is the wait that the provider asked for, or zero.
	RetryAfter time.Duration
	// Detail holds the provider's words without the API key. They may quote the
	// conversation, so they are as sensitive and as untrusted as it is.
	Detail string

	// status is the HTTP status, or zero.
	status int
	cause  error
}

// Error returns fixed text, which is safe for logs and workflow history.
func (e *Error) Error() string { return messages[e.Kind] }

// Wait returns how long to wait before the next attempt, at least. After a rate
// limit it has a random part, so that runs that were refused together do not
// come back together.
func (e *Error) Wait() time.Duration {
	if e.Kind != RateLimit {
		return e.RetryAfter
	}
	return max(e.RetryAfter, time.Second) + rand.N(e.RetryAfter/4+4*time.Second) //nolint:gosec // Jitter is no secret.
}

// Unwrap returns the context's error, if the context had ended.
func (e *Error) Unwrap() error { return e.cause }

func newError(kind Kind, detail string) *Error {
	retry := kind == Unreachable || kind == RateLimit || kind == ServerError || kind == Unreadable
	return &Error{Kind: kind, Retry: retry, Detail: detail}
}

// scrub removes the key before it shortens the text, so no part of it is left.
func scrub(detail, key string) string {
	if key != "" {
		inJSON := strings.ReplaceAll(key, "/", `\/`)
		detail = strings.NewReplacer(key, "[API key]", inJSON, "[API key]").Replace(detail)
	}
	return strings.ToValidUTF8(detail[:min(len(detail), 2000)], "")
}
