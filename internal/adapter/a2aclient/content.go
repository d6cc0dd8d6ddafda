package a2aclient

import (
	"encoding/base64"
	"encoding/json"
	"regexp"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/text"
	"github.com/weir/weir/security"
)

// A Request is the arguments of an agent that is sent only text.
type Request struct {
	Text string `json:"text" jsonschema:"The message. The agent knows nothing else of this conversation."`
}

// A Reply is the result of a call.
type Reply struct {
	Text string `json:"text"`
	// Data is the one data part, or a list if there are several.
	Data  json.RawMessage `json:"data,omitempty"`
	Files []File          `json:"files,omitempty"`
}

// A File has either its bytes, in base64, or an address, which Weir does not fetch.
type File struct {
	Name      string `json:"name,omitempty"`
	MediaType string `json:"media_type,omitempty"`
	URL       string `json:"url,omitempty"`
	Base64    string `json:"base64,omitempty"`
}

// partsOf makes a text part of the argument named text, and one data part of the others.
func partsOf(arguments json.RawMessage) (parts a2a.ContentParts) {
	var fields map[string]json.RawMessage
	var said *string
	_ = json.Unmarshal(arguments, &fields) // They fit a schema of type object.
	if json.Unmarshal(fields["text"], &said) == nil && said != nil {
		delete(fields, "text")
		parts = append(parts, a2a.NewTextPart(*said))
	}
	if len(fields) > 0 || len(parts) == 0 {
		parts = append(parts, a2a.NewDataPart(fields))
	}
	return parts
}

// replyOf gathers the parts of artifacts or messages. The text parts of one are pieces of one text.
func replyOf(contents ...a2a.ContentParts) (r Reply) {
	var texts []string
	var data []any
	for _, parts := range contents {
		var pieces strings.Builder
		for _, p := range parts {
			if p == nil {
				continue
			}
			switch content := p.Content.(type) {
			case a2a.Text:
				pieces.WriteString(string(content))
			case a2a.Data:
				data = append(data, content.Value)
			default:
				r.Files = append(r.Files, File{p.Filename, p.MediaType, string(p.URL()), base64.StdEncoding.EncodeToString(p.Raw())})
			}
		}
		if pieces.Len() > 0 {
			texts = append(texts, pieces.String())
		}
	}
	if r.Text = strings.Join(texts, "\n\n"); len(data) == 1 {
		r.Data, _ = text.Marshal(data[0]) // It was decoded from JSON.
	} else if len(data) > 1 {
		r.Data, _ = text.Marshal(data)
	}
	return r
}

// unsafeID matches what would change the path of a request about the task.
var unsafeID = regexp.MustCompile(`^\.*$|[?#%]|\.\./|/\.\.`)

func validID(id a2a.TaskID) bool { return len(id) <= 1024 && !unsafeID.MatchString(string(id)) }

var failures = map[a2a.TaskState]string{a2a.TaskStateFailed: "failed", a2a.TaskStateRejected: "was rejected", a2a.TaskStateCanceled: "was cancelled"}

// progress reads a task. Its answer is its artifacts or, if it has none, its last word.
func (a *Agent) progress(task *a2a.Task) (spec.RemoteTask, error) {
	state := task.Status.State
	if !state.Terminal() && !validID(task.ID) {
		return spec.RemoteTask{}, &spec.RemoteError{Reason: "gave its task no id that can be used"}
	}
	t := spec.RemoteTask{ID: string(task.ID), Paused: state == a2a.TaskStateAuthRequired, Failure: failures[state]}
	if state != a2a.TaskStateCompleted { // It covers all that the task read, which an answer need not hold.
		noteLabel(&t, task.Metadata)
	}
	var contents []a2a.ContentParts
	for _, artifact := range task.Artifacts {
		if artifact != nil {
			contents = append(contents, artifact.Parts)
			noteLabel(&t, artifact.Metadata)
		}
	}
	if m := task.Status.Message; m != nil {
		noteLabel(&t, m.Metadata)
		if t.Detail = a.guard.redact(replyOf(m.Parts).Text); len(contents) == 0 {
			contents = append(contents, m.Parts)
		}
	}
	if state == a2a.TaskStateCompleted {
		t.Output, _ = text.Marshal(replyOf(contents...)) // It was decoded from JSON.
	}
	return t, nil
}

// noteLabel joins a label in metadata into t's. One that cannot be read is the highest.
func noteLabel(t *spec.RemoteTask, metadata map[string]any) {
	sent, ok := metadata[wire.LabelsExtension]
	if !ok {
		return
	}
	var read struct {
		wire.Labelled
		Label *security.Label `json:"label"`
	}
	data, _ := json.Marshal(sent) // It was decoded from JSON.
	label := security.NewLabel(security.Untrusted, security.UserIdentity)
	if json.Unmarshal(data, &read) == nil && read.Label != nil {
		label = *read.Label
	}
	if t.Label != nil {
		label = label.Join(*t.Label)
	}
	t.Label, t.Withheld = &label, t.Withheld || read.Withheld
}
