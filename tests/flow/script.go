package flow

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/sashabaranov/go-openai"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/adapter/llm/fakemodel"
)

// agent returns an agent whose instructions are its name, by which its script is found.
func agent(name string, options ...graph.AgentOption) graph.Option {
	return graph.Agent(name, name, options...)
}

// scripted is a model that follows a script, which has a line for each turn:
//
//	write {"text":"[$1]"}   a call; the arguments default to {}
//	fetch & write           two calls at once
//	write#7                 a call with the id 7, or with #none an empty one
//	say TEXT                the answer, which after the last line is "done"
//
// In quarantine it answers with the prompt.
type scripted struct {
	t       testing.TB
	mu      sync.Mutex
	scripts map[string]list
	seen    []fakemodel.Request
	refs    list
}

// permitWriter starts the request for permits, and is the name of its script.
const permitWriter = "You write permits"

var numbered = regexp.MustCompile(`\[\$\d+`)

func (m *scripted) follow(main list, others map[string]list) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.scripts, m.seen = map[string]list{"agent": main}, nil
	for name, script := range others {
		m.scripts[name] = script
	}
}

func (m *scripted) spec() *graph.Model {
	model := fakemodel.Model(m.reply).Spec()
	model.HTTPClient = &http.Client{Transport: m}
	return model
}

// RoundTrip empties the ids that the script wants empty.
func (m *scripted) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := fakemodel.Model(m.reply).RoundTrip(req)
	if err != nil {
		return nil, err
	}
	body, err := io.ReadAll(resp.Body)
	resp.Body = io.NopCloser(bytes.NewReader(bytes.ReplaceAll(body, []byte(`"id":"none"`), []byte(`"id":""`))))
	return resp, err
}

func (m *scripted) reply(req fakemodel.Request) (reply fakemodel.Reply) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.seen = append(m.seen, req)
	for _, ref := range req.Variables() {
		if !slices.Contains(m.refs, ref) {
			m.refs = append(m.refs, ref)
		}
	}
	name, _, _ := strings.Cut(req.Messages[0].Content, "\n")
	if strings.HasPrefix(name, permitWriter) {
		name = permitWriter
	} else if strings.Contains(name, " ") {
		reply.Content, _, _ = strings.Cut(req.Messages[1].Content, "\n")
		return reply
	}
	line := "say done"
	if script := m.scripts[name]; req.Turn() < len(script) {
		line = numbered.ReplaceAllStringFunc(script[req.Turn()], m.reference)
	}
	if answer, ok := strings.CutPrefix(line, "say "); ok {
		return fakemodel.Reply{Content: answer}
	}
	for call := range strings.SplitSeq(line, " & ") {
		tool, args, given := strings.Cut(call, " ")
		if !given {
			args = "{}"
		}
		tool, id, _ := strings.Cut(tool, "#")
		reply.Calls = append(reply.Calls, fakemodel.Call{ID: id, Name: tool, Arguments: args})
	}
	return reply
}

func (m *scripted) reference(mark string) string {
	n, _ := strconv.Atoi(mark[2:])
	if n > len(m.refs) {
		m.t.Errorf("the script needs variable %d, and only %d have been hidden", n, len(m.refs))
		return mark
	}
	return strings.TrimSuffix(m.refs[n-1], "]")
}

// number writes the references in text as the tables do.
func (m *scripted) number(text string) string {
	m.mu.Lock()
	defer m.mu.Unlock()
	for i, ref := range m.refs {
		text = strings.ReplaceAll(text, ref, fmt.Sprintf("[$%d]", i+1))
	}
	return text
}

func (m *scripted) requests() []fakemodel.Request {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.seen)
}

// shown returns what the models were told, apart from their instructions.
func (r *Run) shown() string {
	var all list
	for _, req := range r.model.requests() {
		for _, m := range req.Messages {
			if (m.Role == openai.ChatMessageRoleUser || m.Role == openai.ChatMessageRoleTool) && !slices.Contains(all, m.Content) {
				all = append(all, m.Content)
			}
		}
	}
	return r.model.number(strings.Join(all, "\n"))
}

// sent returns every byte that a provider received.
func (r *Run) sent() string {
	var all []byte
	for _, req := range r.model.requests() {
		all = append(all, req.Body...)
	}
	return string(all)
}

// offered returns the schema with which a tool was last offered.
func (r *Run) offered(tool string) (schema string) {
	for _, req := range r.model.requests() {
		for _, t := range req.Tools {
			if t.Function.Name == tool {
				schema = string(t.Function.Parameters)
			}
		}
	}
	return schema
}

// hidden returns what a model sees in place of its nth variable.
func hidden(n int, label, source string) string {
	label = strings.NewReplacer("T/", "trusted/", "U/", "untrusted/").Replace(label)
	return fmt.Sprintf(`{"variable":"[$%d]","label":%q,"source":%q}`, n, label, source)
}

func inspect(n int) string { return fmt.Sprintf(`inspect_variable {"variable_id":"[$%d]"}`, n) }
