package llm

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/weir/weir/internal/engine/spec"
)

const maxResponse = 8 << 20

var defaultClient = &http.Client{
	Transport: &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		ForceAttemptHTTP2:   true,
		TLSHandshakeTimeout: 10 * time.Second,
		IdleConnTimeout:     90 * time.Second,
		// The default of two would make parallel agents reconnect on most turns.
		MaxIdleConnsPerHost: 64,
	},
}

// exchange is go-openai's HTTP client for one request. It completes the request
// and keeps the response, since go-openai drops the headers of an error and
// unknown fields, and fails on some providers' replies.
type exchange struct {
	model spec.Model
	// fields are added to the request.
	fields  object
	streams bool

	// sent is the request's body.
	sent []byte
	// events is set in place of body while a streamed reply is read.
	events  *eventBody
	body    []byte
	failure *Error
}

// Do implements openai.HTTPDoer.
func (e *exchange) Do(req *http.Request) (*http.Response, error) {
	if e.body, e.failure = e.send(req); e.failure != nil {
		return nil, e.failure
	}
	if e.events != nil {
		return &http.Response{StatusCode: http.StatusOK, Body: e.events}, nil
	}
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader("{}"))}, nil
}

func (e *exchange) send(req *http.Request) ([]byte, *Error) {
	body, err := io.ReadAll(req.Body)
	if err == nil {
		body, err = completeBody(body, e.fields, e.model.ExtraBody)
	}
	if err != nil {
		return nil, newError(BadRequest, err.Error())
	}
	if !utf8.Valid(body) { // A provider's own fields go back as they came.
		body = bytes.ToValidUTF8(body, []byte("\uFFFD"))
	}
	e.sent = body
	req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
	req.Body, req.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))

	// A redirect would take the conversation, and Azure's key header, to a host
	// that nobody chose.
	client := *cmp.Or(e.model.HTTPClient, defaultClient)
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	resp, err := client.Do(req)
	if err != nil {
		if wrapped, ok := errors.AsType[*url.Error](err); ok {
			err = wrapped.Err // The URL may hold credentials.
		}
		return nil, newError(Unreachable, err.Error())
	}
	if e.streams && resp.StatusCode == http.StatusOK && strings.Contains(resp.Header.Get("Content-Type"), "event-stream") {
		e.events = &eventBody{ReadCloser: resp.Body}
		return nil, nil
	}
	defer func() { _ = resp.Body.Close() }()

	answer, err := io.ReadAll(io.LimitReader(resp.Body, maxResponse+1))
	switch {
	case resp.StatusCode >= http.StatusMultipleChoices:
		failure := classify(resp.StatusCode, answer)
		failure.RetryAfter = max(failure.RetryAfter, retryAfter(resp.Header, time.Now()))
		return nil, failure
	case err != nil:
		return nil, newError(Unreachable, err.Error())
	case len(answer) > maxResponse:
		return nil, tooLarge()
	}
	return answer, nil
}

func tooLarge() *Error {
	return &Error{Kind: Unreadable, Detail: fmt.Sprintf("the reply is larger than the limit of %d bytes", maxResponse)}
}
