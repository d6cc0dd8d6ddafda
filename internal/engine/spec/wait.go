package spec

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/weir/weir/internal/text"
	"github.com/weir/weir/security"
)

// AskTool is the built-in tool with which an agent asks its user a question.
const AskTool = "ask_user"

// SleepArgument holds the time at which a sleep ends, or how long it lasts.
const SleepArgument = "until"

// WaitKind says what a call waits for.
type WaitKind string

// The kinds of wait.
const (
	ForAnswer WaitKind = "question"
	ForEvent  WaitKind = "event"
	ForTime   WaitKind = "sleep"
)

// A Wait makes a tool of waiting for the world. Such a tool has no code. It is
// prepared, judged and labelled like any other, and its result is what arrives.
type Wait struct {
	For WaitKind `json:"for"`
	// Event is the name of the event.
	Event string `json:"event,omitempty"`
	// Timeout is how long to wait for an answer or an event. Build makes zero the expiry of approvals.
	Timeout time.Duration `json:"timeout,omitempty"`
}

func mustParse(source string) *Schema {
	s, err := ParseSchema([]byte(source))
	if err != nil {
		panic(err)
	}
	return s
}

// waiting returns a tool that untrusted data may decide, and that takes data up to limit.
func waiting(name string, w Wait, arguments string, limit security.Confidentiality) *Tool {
	return &Tool{
		Name: name, Wait: &w, Fast: true, Input: mustParse(`{"type":"object","additionalProperties":false,` + arguments + `}`),
		Policy: security.Policy{AcceptsUntrusted: true, AnyReaders: true, Cap: limit},
	}
}

// NewAsk returns [AskTool]. Build labels its answers, and a run lowers its cap to its caller's clearance.
func NewAsk(timeout time.Duration) *Tool {
	t := waiting(AskTool, Wait{For: ForAnswer, Timeout: timeout},
		`"required":["question"],"properties":{"question":{"type":"string","description":"One short question, with the choices if there are any."}}`, security.UserIdentity)
	t.Description = "Ask the user a question, and wait for the answer. Use it only when you cannot go on without."
	t.Output, t.OnViolation = mustParse(`{"type":"string"}`), new(security.Block)
	return t
}

// NewEvent returns the tool of a node that waits for an event. A nil schema takes any JSON.
func NewEvent(node, event string, schema *Schema, timeout time.Duration) *Tool {
	t := waiting(node, Wait{For: ForEvent, Event: event, Timeout: timeout}, `"properties":{}`, security.UserIdentity)
	t.Output, t.SourceIntegrity = schema, new(security.Untrusted)
	return t
}

// NewSleep returns the tool of a node that sleeps. Its cap is public, since a timer shows in Temporal's history.
func NewSleep(node string) *Tool {
	t := waiting(node, Wait{For: ForTime}, `"required":["`+SleepArgument+`"],"properties":{"`+SleepArgument+`":{"type":"string"}}`, security.Public)
	t.Transform = true
	return t
}

// maxWait keeps a time within what Temporal's timers take.
const maxWait = 100 * 365 * 24 * time.Hour

// ParseSleep reads a time in RFC 3339, or else a duration such as 90m or 30d.
func ParseSleep(s string) (until time.Time, length time.Duration, err error) {
	if until, err = time.Parse(time.RFC3339, s); err == nil && until.Year() < 2200 {
		return until.UTC(), 0, nil
	}
	length, ok := text.ParseDuration(s)
	if !ok || length > maxWait {
		return time.Time{}, 0, errors.New("it is neither a time such as 2030-01-31T09:00:00Z nor a duration such as 90m or 30d")
	}
	return time.Time{}, length, nil
}

// wait validates a tool that waits. It labels the user's answers as all of the graph's input is labelled.
func (s site) wait(t *Tool) {
	w, in := t.Wait, s.b.Input
	if w.Timeout = cmp.Or(w.Timeout, s.b.Security.ApprovalExpiry); w.For == ForEvent {
		s.checkName(w.Event)
		// Whether one node ran would decide what the other got, and no label would say so.
		shared := func(other *Tool) bool { return other.Name < t.Name && other.Wait != nil && other.Wait.Event == w.Event }
		s.require(!slices.ContainsFunc(slices.Collect(maps.Values(s.b.Tools)), shared), "another node waits for the same event; give each its own, or use a loop")
	}
	s.require(w.Timeout >= time.Millisecond && w.Timeout <= maxWait, "its timeout is %s, and must be between a millisecond and a hundred years", w.Timeout)
	if w.For != ForAnswer || in.Integrity == nil {
		return
	}
	label := security.NewLabel(*in.Integrity, in.Confidentiality)
	for _, m := range in.Marks {
		label = label.Join(m.Label)
	}
	t.SourceIntegrity, t.Confidentiality, t.Readers = new(label.Integrity()), new(label.Confidentiality()), in.wholeReaders()
}

// wholeReaders returns rules that allow only people who may read all of the input.
func (in Input) wholeReaders() (rules []ReaderRule) {
	for _, rule := range in.Readers {
		var whole ReaderRule
		for _, names := range rule.Names {
			if _, fromInput := FromInput(names); fromInput {
				whole.Names = append(whole.Names, names)
			} else if !slices.Contains(rule.Path, "*") { // The reader of one item may not read the others.
				whole.Names = append(whole.Names, slices.Concat(security.Path{InputRoot}, rule.Path, names))
			}
		}
		rules = append(rules, whole)
	}
	unnamed := func(m Mark) bool {
		return m.Label.Confidentiality() > security.Public && !slices.ContainsFunc(in.Readers, func(r ReaderRule) bool {
			return len(r.Path) <= len(m.Path) && slices.Equal(r.Path, m.Path[:len(r.Path)])
		})
	}
	if len(rules) > 0 && slices.ContainsFunc(in.Marks, unnamed) {
		return []ReaderRule{{}} // Beside data that names its readers, nobody may read what names none.
	}
	return rules
}

// AcceptEvent validates an event for the node that waits for it, and returns its JSON.
func (g *Graph) AcceptEvent(name string, value json.RawMessage) (json.RawMessage, error) {
	value, err := text.Decode(value)
	if err == nil {
		err = cmp.Or(CheckSize(value, MaxInput), text.CheckJSON(value))
	}
	if err != nil {
		return nil, fmt.Errorf("the event's value: %w", err)
	}
	var names []string
	for _, key := range slices.Sorted(maps.Keys(g.Tools)) {
		t := g.Tools[key]
		if t.Wait == nil || t.Wait.For != ForEvent {
			continue
		}
		if names = append(names, t.Wait.Event); t.Wait.Event == name && t.Output != nil {
			if _, err := t.Output.Fit(value); err != nil {
				return nil, err
			}
		}
	}
	if !slices.Contains(names, name) {
		return nil, fmt.Errorf("%s waits for no event %.70q; %s", g.Name, name, Suggest(name, names))
	}
	return value, nil
}
