package weirtest

import (
	"strings"
	"testing"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/adapter/llm/fakemodel"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/store"
)

// A Thread plays a conversation: each message is a run, and agents with
// [graph.Remember] are shown the earlier ones.
type Thread[In, Out any] struct {
	// Summary is what a model answers when it is asked to summarise old messages.
	Summary string

	t       testing.TB
	graph   *graph.Graph[In, Out]
	options []Option
	store   *store.Store
	last    *Result[Out]
}

// NewThread returns an empty thread of g. The options apply to each message.
func NewThread[In, Out any](t testing.TB, g *graph.Graph[In, Out], options ...Option) *Thread[In, Out] {
	t.Helper()
	return &Thread[In, Out]{Summary: "Earlier messages were answered.", t: t, graph: g, options: options, store: memoryStore(t)}
}

// Send is [Run] for the thread's next message. The one before must have ended.
// A [Script] starts afresh, but [Var] counts all that the model is shown, from the thread's start.
func (th *Thread[In, Out]) Send(input In, model Model, options ...Option) *Result[Out] {
	th.t.Helper()
	if th.last != nil && !th.last.run.Done() {
		th.t.Fatalf("weirtest: the last message is %s: approve, deny or cancel it before sending the next\n%s", th.last.Status, th.last)
	}
	if model != nil {
		model = remembering{model, th.Summary, map[string]int{}}
	}
	th.last = play(th.t, th.graph, input, model, th.store, true, append(options[:len(options):len(options)], th.options...))
	return th.last
}

// remembering writes a thread's summaries, and has its model count only the turns of the newest message.
type remembering struct {
	Model
	summary string
	// earlier is, by node, the number of replies in its first request.
	earlier map[string]int
}

func (m remembering) reply(req request) (fakemodel.Reply, error) {
	if strings.HasPrefix(req.Messages[0].Content, spec.SummaryOpening) {
		return fakemodel.Reply{Content: m.summary}, nil
	}
	if _, seen := m.earlier[req.node.Name]; !seen {
		m.earlier[req.node.Name] = req.Turn()
	}
	req.earlier = m.earlier[req.node.Name]
	return m.Model.reply(req)
}
