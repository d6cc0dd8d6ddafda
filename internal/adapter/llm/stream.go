package llm

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/sashabaranov/go-openai"
)

const (
	// maxStream bounds a streamed reply, in which each token comes in a JSON object of its own.
	maxStream = 16 * maxResponse
	tailBytes = 16 << 10
)

var errLongStream = fmt.Errorf("the streamed reply is larger than the limit of %d bytes", maxStream)

// An eventBody is a response of server-sent events. It keeps its last bytes,
// since go-openai tells neither [DONE] from a dropped connection, nor all of an error.
type eventBody struct {
	io.ReadCloser
	read int
	tail []byte
}

func (b *eventBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.tail = append(b.tail[max(0, len(b.tail)-tailBytes):], p[:n]...)
	if b.read += n; b.read > maxStream {
		return 0, errLongStream
	}
	return n, err
}

// ending returns the error that the provider put in the stream, if any, and whether it sent [DONE].
func (b *eventBody) ending() (failure *Error, done bool) {
	for _, line := range slices.Backward(bytes.Split(b.tail, []byte("\n"))) {
		data := bytes.TrimSpace(bytes.TrimPrefix(line, []byte("data:")))
		var said struct{ Error *wireError }
		if json.Unmarshal(data, &said) == nil && said.Error != nil {
			return said.Error.classify(), done
		}
		done = done || string(data) == "[DONE]"
	}
	return nil, done
}

// An assembler puts a stream's events together into the reply that would have come whole.
type assembler interface {
	// add takes one event, and returns the text in it.
	add(event []byte) (string, *Error)
	// whole returns nil if the reply is unfinished. The provider may have said that it is done.
	whole(done bool) []byte
}

// An eventReader is one of go-openai's streams. Its typed events drop providers' own fields.
type eventReader interface {
	RecvRaw() ([]byte, error)
	Close() error
}

// receive reads a streamed reply into e.body or e.failure. It does nothing if the provider answered whole.
func (e *exchange) receive(events eventReader, reply assembler, live *liveText) {
	defer func() { _ = events.Close() }()
	for e.events != nil && e.failure == nil {
		event, err := events.RecvRaw()
		if err == nil && len(event) > 0 {
			var text string
			text, e.failure = reply.add(event)
			live.write(text)
			continue
		}
		failure, done := e.events.ending()
		switch {
		case failure != nil:
			e.failure = failure
		case err == nil: // An empty event keeps the connection alive.
		case errors.Is(err, errLongStream):
			e.failure = &Error{Kind: Unreadable, Detail: err.Error()}
		default:
			if e.body = reply.whole(done); e.body == nil {
				e.failure = newError(Unreachable, "the stream ended before the reply did: "+err.Error())
			} else if len(e.body) > maxResponse {
				e.failure = tooLarge()
			}
			return
		}
	}
}

// responseStream assembles a reply of the Responses API, whose last event holds all of it.
type responseStream struct {
	response object
	items    []json.RawMessage
	// spoke says that an earlier item had text, and item is the last that did.
	spoke bool
	item  int
}

func (s *responseStream) add(data []byte) (string, *Error) {
	var event struct {
		Type     openai.ResponseStreamEventType
		Delta    literal
		Index    int `json:"output_index"`
		Item     json.RawMessage
		Response map[string]json.RawMessage
	}
	if err := json.Unmarshal(data, &event); err != nil {
		return "", newError(Unreadable, fmt.Sprintf("%v: %s", err, data))
	}
	switch event.Type {
	case openai.ResponseStreamEventOutputTextDelta:
		text := string(event.Delta)
		if s.spoke && s.item != event.Index {
			text = "\n\n" + text
		}
		s.spoke, s.item = true, event.Index
		return text, nil
	case openai.ResponseStreamEventOutputItemDone:
		s.items = append(s.items, event.Item)
	case openai.ResponseStreamEventCompleted, openai.ResponseStreamEventIncomplete, openai.ResponseStreamEventFailed:
		s.response = object{"output": s.items}
		for key, value := range event.Response {
			// Some providers do not repeat the items that they have sent.
			if key != "output" || len(s.items) == 0 || bytes.ContainsRune(value, '{') {
				s.response[key] = value
			}
		}
	case openai.ResponseStreamEventError:
		return "", (&wireError{data}).classify()
	}
	return "", nil
}

func (s *responseStream) whole(bool) []byte {
	if s.response == nil {
		return nil
	}
	body, _ := json.Marshal(s.response) // Each part has just been decoded.
	return body
}
