package httpapi

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/problem"
)

// bodyTimeout is how long a request's body may take to arrive.
const bodyTimeout = 10 * time.Second

// readBody reads a request's body within the limits of size and time.
func readBody(w http.ResponseWriter, r *http.Request) (body []byte, err error) {
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(bodyTimeout)) // A writer without deadlines has its server's.
	if r.ContentLength <= spec.MaxInput {
		body, err = io.ReadAll(http.MaxBytesReader(w, r.Body, spec.MaxInput))
	}
	switch _, large := errors.AsType[*http.MaxBytesError](err); {
	case large || r.ContentLength > spec.MaxInput:
		return nil, problem.New(http.StatusRequestEntityTooLarge, fmt.Sprintf("a body may be %d MiB", spec.MaxInput>>20))
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, problem.New(http.StatusRequestTimeout, fmt.Sprintf("the body did not arrive within %s", bodyTimeout))
	case err != nil:
		return nil, problem.New(http.StatusBadRequest, "the body is cut short or wrongly framed")
	}
	_ = control.SetReadDeadline(time.Time{})
	return body, nil
}

// How long a request is held for a run that is still running.
const (
	defaultWait = 30 * time.Second
	maxWait     = 60 * time.Second
)

// waitFor reads RFC 7240's "Prefer: wait=N".
func waitFor(r *http.Request, otherwise time.Duration) time.Duration {
	for preference := range strings.SplitSeq(r.Header.Get("Prefer"), ",") {
		if value, ok := strings.CutPrefix(strings.TrimSpace(preference), "wait="); ok {
			if seconds, err := strconv.ParseUint(value, 10, 16); err == nil {
				return min(time.Duration(seconds)*time.Second, maxWait)
			}
		}
	}
	return otherwise
}
