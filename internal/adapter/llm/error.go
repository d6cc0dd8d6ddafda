package llm

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/sashabaranov/go-openai"
)

// Kind is the cause of a failed attempt.
type Kind string

// The kinds of failure. Each one's message says what it means.
const (
	Unreachable  Kind = "unreachable"
	RateLimit    Kind = "rate_limit"
	ServerError  Kind = "server_error"
	Unreadable   Kind = "unreadable_reply"
	BadKey       Kind = "bad_key"
	UnknownModel Kind = "unknown_model"
	Quota        Kind = "quota"
	BadSettings  Kind = "bad_settings"
	BadRequest   Kind = "bad_request"
	Overflow     Kind = "context_overflow"
	Filtered     Kind = "content_filter"
	Refusal      Kind = "refusal"
	CutOff       Kind = "cut_off"
)

var messages = map[Kind]string{
	Unreachable:  "the model provider cannot be reached or did not answer in time: check the base URL (OPENAI_BASE_URL) and that the provider is running",
	RateLimit:    "the model provider is limiting the rate of requests: wait, or run fewer at once",
	ServerError:  "the model provider had a server error: try again later",
	Unreadable:   "the model provider's reply is not a readable chat completion: check that the base URL (OPENAI_BASE_URL) is an OpenAI-compatible API, usually ending in /v1",
	BadKey:       "the model provider rejected the API key: set a valid one (OPENAI_API_KEY) that may use this model",
	UnknownModel: "the model provider does not know this model: check its name (OPENAI_MODEL) and the base URL (OPENAI_BASE_URL), which usually ends in /v1",
	Quota:        "the account at the model provider has no quota or credit left: add some, or use another key",
	BadSettings:  "the model's settings are not usable: it needs a name, a base URL such as https://host/v1 with no query or redirect, and a known field for the token limit",
	BadRequest:   "the model provider rejected the request: check that the model supports tools and the chosen temperature and token limit",
	Overflow:     "the conversation is longer than the model's context window: use smaller tool results, fewer turns or a model with a larger window",
	Filtered:     "the model provider's content filter blocked the request or the answer: change the input or the filter's settings",
	Refusal:      "the model refused to answer: change the instructions or the input",
	CutOff:       "the model's answer was cut off at its token limit: raise the limit, or ask for a shorter answer",
}

// Stalls reports whether the fault lies in the operator's settings or account,
// so that the same request can succeed once a person has fixed them.
func (k Kind) Stalls() bool {
	return k == BadKey || k == UnknownModel || k == Quota || k == BadSettings || k == BadRequest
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

	cause error
}

// Error returns fixed text, which is safe for logs and workflow history.
func (e *Error) Error() string { return messages[e.Kind] }

// Unwrap returns the context's error, if the context had ended.
func (e *Error) Unwrap() error { return e.cause }

func newError(kind Kind, detail string) *Error {
	retry := kind == Unreachable || kind == RateLimit || kind == ServerError || kind == Unreadable
	return &Error{Kind: kind, Retry: retry, Detail: detail}
}

// Providers agree on few codes, and some give the cause only in prose.
var (
	saysQuota    = regexp.MustCompile(`insufficient_quota|insufficient (balance|credits)|credit balance|billing_hard_limit`)
	saysOverflow = regexp.MustCompile(`context[ _](length|window|size)|(prompt|input) is too long|input token count|maximum (prompt|model) length|reduce the length`)
	saysFiltered = regexp.MustCompile(`content_filter|content_policy|content management policy|requires moderation`)
	saysBadKey   = regexp.MustCompile(`api_key_invalid|api key not valid|(invalid|incorrect|valid)[ _]api[ _]key`)
	saysNoModel  = regexp.MustCompile(`model_not_found|(invalid|unknown)[ _]model|model not exist|not a valid model`)
)

func classify(status int, body []byte) *Error {
	body = body[:min(len(body), 64<<10)]
	words := string(body)
	var parsed openai.ErrorResponse
	if json.Unmarshal(body, &parsed) == nil && parsed.Error != nil && parsed.Error.Message != "" {
		words = parsed.Error.Message
	}
	return newError(kindOf(status, strings.ToLower(string(body))), fmt.Sprintf("HTTP %d: %s", status, words))
}

func kindOf(status int, body string) Kind {
	switch {
	case status < http.StatusBadRequest:
		return BadSettings
	case status == http.StatusUnauthorized:
		return BadKey
	case status == http.StatusPaymentRequired, saysQuota.MatchString(body):
		return Quota
	case status == http.StatusTooManyRequests:
		return RateLimit
	case status >= http.StatusInternalServerError, status == http.StatusRequestTimeout, status == http.StatusConflict:
		return ServerError
	case status == http.StatusRequestEntityTooLarge, saysOverflow.MatchString(body):
		return Overflow
	case saysFiltered.MatchString(body):
		return Filtered
	case status == http.StatusNotFound, saysNoModel.MatchString(body):
		return UnknownModel
	case status == http.StatusForbidden, saysBadKey.MatchString(body):
		return BadKey
	}
	return BadRequest
}

// retryAfter returns the longest wait that the headers ask for, up to an hour.
func retryAfter(header http.Header, now time.Time) time.Duration {
	var wait time.Duration
	if date, err := http.ParseTime(header.Get("Retry-After")); err == nil {
		wait = min(max(date.Sub(now), 0), time.Hour)
	}
	for name, unit := range map[string]time.Duration{"Retry-After": time.Second, "Retry-After-Ms": time.Millisecond} {
		if n, err := strconv.ParseFloat(header.Get(name), 64); err == nil && n > 0 {
			wait = max(wait, time.Duration(min(n*float64(unit), float64(time.Hour))))
		}
	}
	return wait
}

// scrub removes the key before it shortens the text, so no part of it is left.
func scrub(detail, key string) string {
	if key != "" {
		inJSON := strings.ReplaceAll(key, "/", `\/`)
		detail = strings.NewReplacer(key, "[API key]", inJSON, "[API key]").Replace(detail)
	}
	return strings.ToValidUTF8(detail[:min(len(detail), 2000)], "")
}
