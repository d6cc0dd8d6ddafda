package console

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"go.temporal.io/api/history/v1"
	"go.temporal.io/sdk/converter"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/demo/shipped"
	"github.com/weir/weir/internal/local"
	"github.com/weir/weir/internal/testenv"
	"github.com/weir/weir/security"
	"github.com/weir/weir/starter"
	"github.com/weir/weir/worker"
)

// timeline opens a run's timeline in the Temporal UI, and waits until it shows each of the lines.
func (b browser) timeline(run string, lines ...string) {
	b.t.Helper()
	b.do(chromedp.EmulateViewport(1280, 2000), chromedp.Navigate(server.UIURL+"/namespaces/default/workflows/"+run))
	for _, line := range lines {
		b.until(fmt.Sprintf("new RegExp(%q).test(%s)", line, framed("innerText")+" + document.body.innerText"))
	}
}

func (w *world) events(run string) []*history.HistoryEvent {
	_ = temporal.GetWorkflow(w.t.Context(), run, "").Get(w.t.Context(), nil) // Only its end is awaited.
	return testenv.Histories(w.t, temporal, run)[0].GetEvents()
}

// summarised returns "STEP LABEL" for each step, as a reader of the timeline takes it:
// the label that went in, unless a later line gives another that came out.
func summarised(events []*history.HistoryEvent) (steps []string) {
	line := regexp.MustCompile(`^(?:(\S+) · )?(in|out) (\S+)$`)
	for _, e := range events {
		var summary string
		_ = converter.GetDefaultDataConverter().FromPayload(e.GetUserMetadata().GetSummary(), &summary) // Most events have none.
		m := line.FindStringSubmatch(summary)
		if m == nil {
			continue
		}
		_, activity, _ := strings.Cut(e.GetActivityTaskScheduledEventAttributes().GetActivityType().GetName(), ".")
		name := cmp.Or(m[1], activity)
		if m[2] == "out" {
			for i, step := range slices.Backward(steps) {
				if strings.HasPrefix(step, name+" ") {
					steps = slices.Delete(steps, i, i+1)
					break
				}
			}
		}
		steps = append(steps, name+" "+m[3])
	}
	return steps
}

func TestEverySummaryHasItsStepsLabel(t *testing.T) {
	w := newWorld(t)
	input := must(os.ReadFile(filepath.Join(testenv.Root(), "examples", "triage.json")))
	var run string
	for _, name := range []string{"triage", "triage-raw"} {
		g := must(shipped.Graph(name, shipped.Config{RepoDir: must(shipped.Repo("", local.Folder(t.TempDir())))}))
		w.host(worker.Config{Model: shipped.OfflineModel()}, g)
		run = must(w.client.StartJSON(t.Context(), g, input))
		eventually(t, "the run to end", func() bool {
			for _, a := range must(w.client.Approvals(t.Context(), run, starter.Page{})) {
				_ = w.client.Deny(t.Context(), a.ID) // The run shows whether it worked.
			}
			return must(w.client.Run(t.Context(), run)).Status.Closed()
		})

		var want []string
		var last security.Label
		for _, s := range must(w.client.Steps(t.Context(), run, 0)) {
			if s.Event == "turn" || s.Event == "done" {
				want, last = append(want, cmp.Or(s.Tool, s.Node)+" "+s.Label.String()), s.Label
			}
		}
		want = append(want, "output "+last.String())
		got := summarised(w.events(run))
		if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) || len(got) < 5 {
			t.Errorf("%s: Temporal has\n%q\nand Weir's own page\n%q", name, got, want)
		}
	}
	b := newBrowser(t)
	b.timeline(run, `read_issue .*in trusted/public`, `\(out untrusted/public\)`, `triage .*in untrusted/private`)
	b.fits("temporal labels")
}

func TestTheTimelineTellsStepsApart(t *testing.T) {
	b, w := newBrowser(t), newWorld(t)
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) }))
	defer provider.Close()
	nothing := func(context.Context, struct{}) (string, error) { return "ok", nil }
	trusted := graph.Returns(security.Trusted, security.Public)
	g := must(graph.New[struct{}, string]("trip", graph.Input(security.Trusted),
		graph.Step("price", graph.Tool("quote", "Give a price.", nothing, trusted, graph.Fast(), graph.Idempotent())),
		graph.Step("hotel", graph.Tool("reserve_hotel", "Reserve a room.", nothing, trusted,
			graph.Compensate(func(context.Context, struct{}, string) error { return nil }))),
		graph.Agent("writer", "Write to the guest."),
		graph.Edge("price", "hotel"), graph.Edge("hotel", "writer")))
	w.host(worker.Config{Model: &graph.Model{BaseURL: provider.URL, Name: "any"}}, g)
	run := must(starter.Start(t.Context(), w.client, g, struct{}{})).ID
	eventually(t, "the model's failure to stall the run", func() bool { return must(w.client.Run(t.Context(), run)).Status == starter.Stalled })
	if err := w.client.Cancel(t.Context(), run); err != nil {
		t.Fatal(err)
	}

	var failed []string
	events := w.events(run)
	for _, e := range events {
		if f := e.GetActivityTaskFailedEventAttributes(); f != nil {
			failed = append(failed, events[f.GetScheduledEventId()-1].GetActivityTaskScheduledEventAttributes().GetActivityType().GetName())
		}
	}
	if !slices.Equal(failed, []string{"trip.writer"}) {
		t.Errorf("Temporal shows %q as failed, want the model's one attempt", failed)
	}
	b.timeline(run, `trip\.quote`, `trip\.reserve_hotel \(undo\)`, `trip\.writer`)
	b.fits("temporal steps")
}
