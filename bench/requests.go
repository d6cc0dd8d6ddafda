package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/sashabaranov/go-openai"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/adapter/llm/fakemodel"
	"github.com/weir/weir/starter"
)

// A recorder is a model that keeps its requests. It counts results, where [provide] counts the pages that it can see.
type recorder struct {
	mu     sync.Mutex
	bodies [][]byte
}

func (m *recorder) reply(r fakemodel.Request) fakemodel.Reply {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.bodies = append(m.bodies, r.Body)
	var asked []string
	read := 0
	for _, message := range r.Messages {
		switch message.Role {
		case openai.ChatMessageRoleTool:
			read++
		case openai.ChatMessageRoleUser:
			asked, read = promptPattern.FindStringSubmatch(message.Content), 0
		}
	}
	if asked == nil || strconv.Itoa(read) == asked[1] {
		return fakemodel.Reply{Content: strconv.Itoa(read)}
	}
	return fakemodel.Reply{Calls: []fakemodel.Call{{Name: "lookup", Arguments: fmt.Sprintf(`{"page":%d,"bytes":%s}`, read, asked[2])}}}
}

// sent returns the requests that some runs of a job make, one after the other.
func (m *recorder) sent(ctx context.Context, e engine, runs int, j job) (_ [][]byte, err error) {
	for i := 0; i < runs && err == nil; i++ {
		_, err = e(ctx, j)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	bodies := m.bodies
	m.bodies = nil
	return bodies, err
}

// requests measures what a provider is sent by an agent with ten tools.
func requests(ctx context.Context, l *lab) ([]row, error) {
	model := new(recorder)
	l.modelURL = l.serve(fakemodel.Model(model.reply))
	var others []openai.Tool
	for _, what := range strings.Fields("bookings guests invoices rates reviews rooms shifts suppliers transfers") {
		others = append(others, offer("list_"+what, "Lists one page of the hotel's "+what+", newest first, up to so many bytes."))
	}
	// With results that are not declared trusted, Weir hides them.
	weir := func(name string, thread []starter.StartOption, results ...graph.ToolOption) (engine, error) {
		options := []graph.AgentOption{graph.Remember(100_000), graph.Tool("lookup", "Reads a page.", lookup, results...)}
		for _, t := range others {
			options = append(options, graph.Tool(t.Function.Name, t.Function.Description, lookup, results...))
		}
		g, err := graph.New[request, string](name, trustedInput, graph.Agent("read", instructions, options...))
		if err != nil {
			return nil, err
		}
		return l.engineOf(g, thread...), l.host(ctx, g)
	}
	showing, showingErr := weir("showing", nil, returnsTrusted)
	hiding, hidingErr := weir("hiding", nil)
	chatting, chattingErr := weir("chatting", []starter.StartOption{starter.InThread("one")})
	plain, plainErr := l.plain(l.temporal, others...)
	if err := errors.Join(showingErr, hidingErr, chattingErr, plainErr); err != nil {
		return nil, err
	}
	j, messages := job{size(20, 2), 2048}, size(10, 2)
	shown, showingErr := model.sent(ctx, showing, 1, j)
	hidden, hidingErr := model.sent(ctx, hiding, 1, j)
	thread, chattingErr := model.sent(ctx, chatting, messages, job{2, j.Bytes})
	theirs, plainErr := model.sent(ctx, plain, 1, j)
	if err := errors.Join(showingErr, hidingErr, chattingErr, plainErr); err != nil {
		return nil, err
	}
	if pages := []byte("PAGE:"); bytes.Count(shown[j.Turns], pages) != j.Turns || bytes.Contains(hidden[j.Turns], pages) {
		return nil, errors.New("the wrong results were hidden")
	}
	kb := func(bodies [][]byte) float64 { return float64(len(slices.Concat(bodies...))) / 1000 }
	return []row{
		beside("Requests that begin with the whole of the one before, tools included, in a run that hides results", "%", extending(hidden), "plain loop", extending(theirs)),
		{measure: fmt.Sprintf("The same across a thread of %d messages", messages), unit: "%", weir: extending(thread)},
		beside(fmt.Sprintf("Bytes of the requests of %d turns, with ten tools and results of 2 KB, none hidden", j.Turns), "KB", kb(shown), "plain loop", kb(theirs)),
		beside("The same with every result hidden", "KB", kb(hidden), "plain loop", kb(theirs)),
	}, nil
}

// extending returns the percentage of requests that are the one before with more messages.
func extending(bodies [][]byte) float64 {
	type parts struct{ Messages, Tools []json.RawMessage }
	same := func(a, b json.RawMessage) bool { return bytes.Equal(a, b) }
	count := 0
	for i := range len(bodies) - 1 {
		var before, now parts
		if json.Unmarshal(bodies[i], &before) == nil && json.Unmarshal(bodies[i+1], &now) == nil && len(now.Messages) > len(before.Messages) &&
			slices.EqualFunc(before.Messages, now.Messages[:len(before.Messages)], same) && slices.EqualFunc(before.Tools, now.Tools, same) {
			count++
		}
	}
	return 100 * float64(count) / float64(len(bodies)-1)
}
