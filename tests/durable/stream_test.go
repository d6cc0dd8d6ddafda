package durable_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/adapter/llm/fakemodel"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/testenv"
	"github.com/weir/weir/starter"
	"github.com/weir/weir/worker"
)

// speaker is an agent that streams, and has read private data by the time that it answers.
func speaker() *testGraph {
	return build("speaker", graph.Agent("talk", "Talk.", graph.Stream(), new(world).tool("look", nil, private)))
}

func playSpeaker(ctx context.Context, r role) {
	fmt.Println("ready")
	check(worker.Run(ctx, worker.Config{Client: r.client(ctx), TaskQueue: r.Queue, Logger: quiet, Model: &graph.Model{Name: "m", BaseURL: r.Service}}, speaker()))
}

func TestAStreamOutlivesItsWorker(t *testing.T) {
	t.Parallel()
	const preamble, lost, answer = "Let me look, wombat.", "It is a numbat", "It is a quokka."
	var requests atomic.Int32
	model := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		reply := fakemodel.Reply{Content: answer}
		switch requests.Add(1) {
		case 1:
			reply = fakemodel.Reply{Content: preamble, Calls: []fakemodel.Call{{Name: "look", Arguments: `{"n":1}`}}}
		case 2: // This reply is never finished, so its text can only have been read live.
			_, _ = io.Copy(io.Discard, r.Body)
			w.Header().Set("Content-Type", "text/event-stream")
			_, _ = fmt.Fprintf(w, "data: {\"choices\":[{\"delta\":{\"content\":%q}}]}\n\n", lost)
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
			return
		}
		fakemodel.Model(func(fakemodel.Request) fakemodel.Reply { return reply }).ServeHTTP(w, r)
	}))
	t.Cleanup(model.Close)
	server, address := testenv.Temporal(t)
	r := role{Name: "speaker", Dir: t.TempDir(), Temporal: address, Queue: "speaker-" + wire.NewID(), Service: model.URL}
	c, ctx := testenv.Client(t, r.database()), patient(t)
	killed := spawn(t, r)
	id := must(starter.Start(ctx, c, speaker(), input{}, starter.TaskQueue(r.Queue))).ID

	// This reader drops after every event, and comes back with its id.
	var ids, story []string
	for last := (starter.Event{}); last.Type != starter.EventEnd; {
		for e, err := range c.Events(ctx, id, last.ID) {
			ok(t, err)
			switch {
			case e.Type == starter.EventText && e.Message == last.Message:
				story[len(story)-1] += e.Text
			case e.Type == starter.EventText:
				story = append(story, e.Text)
			case e.Type == starter.EventWithdraw:
				equal(t, "the withdrawn message", e.Message, last.Message)
				story = append(story, "withdraw")
			case e.Call != nil:
				story = append(story, fmt.Sprintf("%s(%s)", e.Call.Tool, e.Call.Arguments["n"]))
			case e.Step != nil:
				story = append(story, e.Step.Event)
			case e.Run != nil:
				story = append(story, string(e.Run.Output))
			}
			ids, last = append(ids, e.ID), e
			break
		}
		if last.Text == lost {
			killed.kill()
			spawn(t, r)
		}
	}
	equal(t, "the stream", strings.Join(story, " | "), strings.Join([]string{"started", preamble, "turn", "look(1)", "done", lost, "withdraw", answer, "done", `"` + answer + `"`}, " | "))
	var unbroken []string
	for e, err := range c.Events(ctx, id, "") {
		ok(t, err)
		unbroken = append(unbroken, e.ID)
	}
	if !slices.Equal(ids, unbroken) {
		t.Errorf("the reader that dropped got %v, and one that did not %v", ids, unbroken)
	}

	history := testenv.HistoryText(t, server, id)
	contains(t, history, "speaker.look")
	for _, word := range []string{"wombat", "numbat", "quokka"} {
		if strings.Contains(history, word) {
			t.Errorf("the history holds %q", word)
		}
	}
}
