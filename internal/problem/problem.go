// Package problem writes and reads RFC 9457 problem documents.
package problem

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"
)

// Problem is an HTTP error.
type Problem struct {
	Title  string `json:"title"`
	Status int    `json:"status"`
	Detail string `json:"detail,omitempty"`
	// Errors names each field of an invalid request.
	Errors []Field `json:"errors,omitempty"`
	// RetryAfter is how long to wait before the request may succeed, where that is known.
	RetryAfter time.Duration `json:"-"`
}

// Field says what is wrong with one field of a request.
type Field struct {
	Field  string `json:"field"`
	Detail string `json:"detail"`
}

// New returns the problem with the given status.
func New(status int, detail string) *Problem {
	return &Problem{Title: http.StatusText(status), Status: status, Detail: detail}
}

func (p *Problem) Error() string { return fmt.Sprintf("%d %s: %s", p.Status, p.Title, p.Detail) }

// Write answers a request with a problem document.
func Write(w http.ResponseWriter, status int, detail string, fields ...Field) {
	w.Header().Set("Content-Type", "application/problem+json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	// A failed write means that the client has gone.
	_ = json.NewEncoder(w).Encode(Problem{Title: http.StatusText(status), Status: status, Detail: detail, Errors: fields})
}

// Read returns the problem in a response. A body that is not a problem
// document leaves only the status.
func Read(resp *http.Response) *Problem {
	var p Problem
	_ = json.NewDecoder(io.LimitReader(resp.Body, 64<<10)).Decode(&p)
	p.Status, p.Title = resp.StatusCode, http.StatusText(resp.StatusCode)
	return &p
}
