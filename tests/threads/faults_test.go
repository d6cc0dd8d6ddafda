package threads_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/activities"
	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/adapter/llm/fakemodel"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/inproc"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/security"
)

// converse sends twelve private messages, each of which reads a mail. It returns the
// agent's requests and all that would be in history. Summaries get the given HTTP status.
func converse(t *testing.T, summaries int, prepare func(*inproc.Run)) (requests []string, history string) {
	model := fakemodel.Model(func(r fakemodel.Request) fakemodel.Reply {
		if isSummary(string(r.Body)) {
			return fakemodel.Reply{Content: "They talked."}
		}
		if requests = append(requests, plain(string(r.Body))); r.Messages[len(r.Messages)-1].Role == "user" {
			return fakemodel.Reply{Calls: []fakemodel.Call{{Name: "read_mail", Arguments: "{}"}}}
		}
		return fakemodel.Reply{Content: "Noted."}
	})
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body := string(must(io.ReadAll(r.Body)))
		if r.Body = io.NopCloser(strings.NewReader(body)); isSummary(body) && summaries != http.StatusOK {
			http.Error(w, `{"error":{"code":"context_length_exceeded","message":"The maximum context length is less."}}`, summaries)
			return
		}
		model.ServeHTTP(w, r)
	}))
	defer provider.Close()
	s := must(store.Open(t.Context(), store.Memory))
	defer s.Close()
	g := spec.Of(build(assistant(mailbox(poison), graph.Remember(400))))
	g.Input.Confidentiality = security.Private
	env := activities.Env{Graph: g, Store: s, Model: &spec.Model{Name: "fake", BaseURL: provider.URL}}
	for n := range 12 {
		r := must(inproc.Send(t.Context(), env, wire.Staged{Value: fmt.Appendf(nil, `"%s %d"`, secret, n), Thread: &wire.Address{Name: "ana@example.com"}}))
		r.Observe = func(task wire.Task, result wire.Result) {
			history += string(must(json.Marshal(task))) + string(must(json.Marshal(result)))
		}
		prepare(r)
		if err := r.Settle(t.Context()); err != nil || r.Run.Status != wire.Completed || r.Run.Thread.Seq != n+1 {
			t.Fatalf("message %d: %v, %+v, %+v", n+1, err, r.Run, r.Run.Failure)
		}
	}
	return slices.Compact(requests), history
}

func TestLostResultsAndCheckpointsChangeNothing(t *testing.T) {
	t.Parallel()
	want, history := converse(t, http.StatusOK, func(*inproc.Run) {})
	holds(t, want[len(want)-1], "They talked.", secret)
	lacks(t, history, secret, "They talked.", "ana@example.com")
	for _, loss := range []inproc.Delivery{inproc.Retried, inproc.Moved, inproc.Dropped} {
		got, _ := converse(t, http.StatusOK, func(r *inproc.Run) {
			lose := false
			r.Checkpoints, r.Deliver = true, func(wire.Task) inproc.Delivery {
				if lose = !lose; lose {
					return loss
				}
				return inproc.Arrives
			}
		})
		if !slices.Equal(got, want) {
			t.Errorf("delivery %d: the model was sent\n%s\nand otherwise\n%s", loss, got[len(got)-1], want[len(want)-1])
		}
	}
}

func TestAThreadOutlivesARefusedSummary(t *testing.T) {
	t.Parallel()
	requests, _ := converse(t, http.StatusBadRequest, func(*inproc.Run) {})
	holds(t, requests[len(requests)-1], "No summary of this part could be written.")
	lacks(t, strings.Join(requests, ""), poison)
}
