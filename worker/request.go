package worker

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/weir/weir/internal/problem"
	"github.com/weir/weir/internal/spec"
	"github.com/weir/weir/internal/text"
	"github.com/weir/weir/internal/wire"
	"github.com/weir/weir/security"
)

const (
	// bodyTimeout is how long a request's body may take to arrive.
	bodyTimeout = 10 * time.Second
	maxKey      = 255
	maxLabels   = 64 << 10
)

// readBody reads a request's body within the limits of size and time, or answers with the reason.
func readBody(w http.ResponseWriter, r *http.Request) (body []byte, ok bool) {
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(bodyTimeout)) // A writer without deadlines has its server's.
	var err error
	if r.ContentLength <= spec.MaxInput {
		body, err = io.ReadAll(http.MaxBytesReader(w, r.Body, spec.MaxInput))
	}
	switch _, large := errors.AsType[*http.MaxBytesError](err); {
	case large || r.ContentLength > spec.MaxInput:
		problem.Write(w, http.StatusRequestEntityTooLarge, fmt.Sprintf("a body may be %d MiB", spec.MaxInput>>20))
	case errors.Is(err, os.ErrDeadlineExceeded):
		problem.Write(w, http.StatusRequestTimeout, fmt.Sprintf("the body did not arrive within %s", bodyTimeout))
	case err != nil:
		problem.Write(w, http.StatusBadRequest, "the body is cut short or wrongly framed")
	default:
		_ = control.SetReadDeadline(time.Time{})
		return body, true
	}
	return nil, false
}

// readLabels returns what the caller says of its input, or nil if it says
// nothing. No slip of the caller's may lose a label: it is refused, or it raises.
func readLabels(r *http.Request, input json.RawMessage) (*wire.Labels, error) {
	headers := r.Header.Values(wire.LabelsHeader)
	if len(headers) == 0 {
		return nil, nil
	} else if len(headers) > 1 || len(headers[0]) > maxLabels {
		return nil, fmt.Errorf("send it once, in at most %d KiB", maxLabels>>10)
	}
	var sent struct {
		wire.Labels
		Context *security.Label `json:"context"`
	}
	if err := decodeStrictly([]byte(headers[0]), &sent); err != nil {
		return nil, err
	}
	if sent.Context == nil || sent.Depth < 0 || sent.Depth > spec.MaxCallDepth {
		return nil, fmt.Errorf("it needs a context label, and a depth of at most %d", spec.MaxCallDepth)
	}
	labels := &sent.Labels
	labels.Context = *sent.Context
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(input, &fields) // Any other input has no fields.
	for name, label := range labels.Fields {
		if fields[name] == nil {
			labels.Context = labels.Context.Join(label)
			delete(labels.Fields, name)
		}
	}
	return labels, nil
}

func decodeStrictly[T any](data []byte, into *T) error {
	data, err := text.Decode(data)
	if err == nil {
		err = spec.CheckSize(data, spec.MaxInput)
	}
	if err == nil {
		err = text.CheckJSON(data)
	}
	if err != nil {
		return err
	}
	dec := json.NewDecoder(bytes.NewReader(data))
	dec.DisallowUnknownFields()
	return dec.Decode(into)
}
