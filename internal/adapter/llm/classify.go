package llm

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/internal/text"
)

// Providers agree on few codes, and some give the cause only in prose.
var (
	saysQuota    = regexp.MustCompile(`insufficient_quota|insufficient (balance|credits)|credit balance|billing_hard_limit`)
	saysOverflow = regexp.MustCompile(`context[ _](length|window|size)|(prompt|input) is too long|input token count|maximum (prompt|model|allowed input) length|reduce the length`)
	saysFiltered = regexp.MustCompile(`content_filter|content_policy|content management policy|requires moderation|invalid_prompt|bio_policy`)
	saysBadKey   = regexp.MustCompile(`api_key_invalid|api key not valid|(invalid|incorrect|valid)[ _]api[ _]key`)
	saysNoModel  = regexp.MustCompile(`model_not_found|(invalid|unknown)[ _]model|model not exist|not a valid model`)
	saysWrongAPI = regexp.MustCompile(`(use|only supported in) /?v1/responses`)
	saysBadCall  = regexp.MustCompile(`tool_use_failed|json_validate_failed|output_parse_failed|(error parsing|failed to parse) tool call`)

	rateLimitCode = regexp.MustCompile(`rate_?limit|throttl|too_?many_?requests|resource_exhausted|\b429\b`)
	saysRateLimit = regexp.MustCompile(`rate limit(ed| reached| exceeded)|ratelimiterror|throttling ?(exception|error)|too many (requests|tokens, please wait|tokens per)|tokens per (min|day)`)
	limitAndSize  = regexp.MustCompile(`limit:? (\d+),(?: used:? \d+,)? requested:? ~?(\d+)`)
	saysWait      = regexp.MustCompile(`(?:retry_?delay[\\"': ]+|(?:try again|retry) (?:in|after) )(?:((?:[\d.]+(?:ms|h|m|s))+)\b|([\d.]+) sec)`)
)

// A problem is the error in a provider's body.
type problem struct {
	Message            string
	Code, Type, Status literal
}

// readProblem finds the error, whether it is the body, its "error" field or the first of a list.
func readProblem(body []byte) problem {
	var list []json.RawMessage
	if json.Unmarshal(body, &list) == nil && len(list) > 0 {
		body = list[0]
	}
	var wrapped struct{ Error json.RawMessage }
	if json.Unmarshal(body, &wrapped) == nil && wrapped.Error != nil {
		body = wrapped.Error
	}
	var p problem
	if !json.Valid(body) {
		p.Message = string(body)
	} else if json.Unmarshal(body, &p) != nil {
		_ = json.Unmarshal(body, &p.Message) // It may be a plain string.
	}
	return p
}

// wireError is an error inside a 200, from a provider that had already sent its
// status when the model failed.
type wireError struct{ body []byte }

func (e *wireError) UnmarshalJSON(data []byte) error {
	e.body = bytes.Clone(data)
	return nil
}

func (e *wireError) classify() *Error {
	code := string(readProblem(e.body).Code)
	status, err := strconv.Atoi(code)
	switch {
	case err == nil && status >= 400 && status <= 599:
	case strings.Contains(code, "image"), saysOverflow.MatchString(code), saysFiltered.MatchString(code):
		status = http.StatusBadRequest
	default:
		status = http.StatusBadGateway
	}
	return classify(status, e.body)
}

func classify(status int, body []byte) *Error {
	body = body[:min(len(body), 64<<10)]
	p, lower := readProblem(body), strings.ToLower(string(body))
	e := newError(kindOf(status, p, lower), fmt.Sprintf("HTTP %d: %s", status, cmp.Or(p.Message, string(body))))
	if e.status = status; e.Kind == RateLimit {
		e.RetryAfter = waitInBody(lower)
	}
	return e
}

func kindOf(status int, p problem, body string) Kind {
	switch {
	case status < http.StatusBadRequest:
		return BadSettings
	case status == http.StatusUnauthorized:
		return BadKey
	case saysBadCall.MatchString(body): // First, since the rest of such a body is the model's own text.
		return BadCall
	case status == http.StatusPaymentRequired, saysQuota.MatchString(body):
		return Quota
	case status == http.StatusTooManyRequests, p.isRateLimit():
		if overRate(body) {
			return OverRate
		}
		return RateLimit
	case status >= http.StatusInternalServerError, status == http.StatusRequestTimeout, status == http.StatusConflict:
		return ServerError
	case saysWrongAPI.MatchString(body):
		return WrongAPI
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

// isRateLimit reads only the codes and the opening of the message. The rest may
// quote the conversation, which must not be able to make a run wait for ever.
func (p problem) isRateLimit() bool {
	return rateLimitCode.MatchString(strings.ToLower(string(p.Code+" "+p.Type+" "+p.Status))) || saysRateLimit.MatchString(opening(p.Message))
}

// opening returns the start of a message, in lower case.
func opening(message string) string { return strings.ToLower(message[:min(len(message), 120)]) }

// overRate reports whether a body says that one request is larger than the whole limit.
func overRate(body string) bool {
	match := limitAndSize.FindStringSubmatch(body)
	if match == nil {
		return false
	}
	limit, _ := strconv.ParseFloat(match[1], 64) // Both are digits.
	requested, _ := strconv.ParseFloat(match[2], 64)
	return requested > limit
}

// waitInBody returns the longest wait that a body asks for, up to an hour.
func waitInBody(body string) (wait time.Duration) {
	for _, match := range saysWait.FindAllStringSubmatch(body, -1) {
		if d, err := time.ParseDuration(cmp.Or(match[1], match[2]+"s")); err == nil {
			wait = max(wait, min(d, time.Hour))
		}
	}
	return wait
}

// retryAfter returns the longest wait that the headers ask for, up to an hour.
func retryAfter(header http.Header, now time.Time) time.Duration {
	wait := text.RetryAfter(header.Get("Retry-After"), now)
	if d, err := time.ParseDuration(header.Get("Retry-After-Ms") + "ms"); err == nil {
		wait = max(wait, min(d, time.Hour))
	}
	return wait
}
