package console

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"testing"

	"github.com/weir/weir/activities"
	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/inproc"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/security"
)

// wideBooking waits with an approval about as large as the shipped booking's: nine arguments, and six violations.
func wideBooking() *spec.Graph {
	type room struct {
		stay
		Hotel   string `json:"hotel"`
		Airline string `json:"airline"`
		Street  string `json:"street"`
		Review  string `json:"review"`
	}
	find := graph.Tool("search_hotels", "", func(context.Context, struct{}) (hotel, error) { return poisoned, nil }, graph.Idempotent())
	reserve := graph.Tool("reserve_hotel", "", func(context.Context, room) (string, error) { return "", nil })
	return spec.Of(must(graph.New[stay, string]("booking", graph.Input(security.Trusted), graph.Step("find", find), graph.Edge("find", "reserve"),
		graph.Step("reserve", reserve, graph.With("guest", "input.guest"), graph.With("email", "input.email"), graph.With("destination", "input.destination"),
			graph.With("checkin", "input.checkin"), graph.With("nights", "input.nights"),
			graph.With("hotel", "find.name"), graph.With("airline", "find.name"), graph.With("street", "find.name"), graph.With("review", "find.review")))))
}

// With 500 runs waiting, it times pages in Chromium, from the request to the load event. It finds
// one approval in two actions: typing a search, and clicking the one row. The inbox reads only the
// store, so the runs are made in memory. The first round has nothing decoded yet, and is reported apart.
func BenchmarkInboxOf500(b *testing.B) {
	for name, database := range map[string]func(testing.TB) string{"SQLite": sqlite, "PostgreSQL": postgres} {
		b.Run(name, func(b *testing.B) {
			tab, w := newBrowser(b), newWorldOn(b, database(b))
			tab.signIn(w, approverNamed("alice", security.UserIdentity))
			tab.open("about:blank")
			env := activities.Env{Graph: wideBooking(), Store: store.Of(w.client), Logger: quiet}
			for n := range 500 {
				in := nthStay(n)
				in.Destination += " " + name // The two databases share no doc.
				must(0, inproc.Start(env, must(json.Marshal(in))).Settle(b.Context()))
			}
			took := map[string][]float64{}
			record := func(page, shows string) {
				const load = `performance.getEntriesByType("navigation")[0].loadEventEnd`
				tab.see(shows)
				tab.until(load)
				took[page] = append(took[page], must(strconv.ParseFloat(tab.eval(load), 64)))
			}
			for b.Loop() {
				tab.open(w.url)
				record("inbox", "500 waiting")
				tab.fill("#q", "guest499\r")
				record("search", "1 found")
				tab.follow("a.open")
				record("approval", "guest499@mail.example")
				tab.open(w.url + "/runs")
				record("runs", "500 in all")
			}
			for page, times := range took {
				b.ReportMetric(times[0], "ms/first-"+page)
				b.ReportMetric(slices.Sorted(slices.Values(times))[len(times)/2], "ms/"+page)
			}
			b.ReportMetric(float64(len(must(json.Marshal(must(env.Store.Pending(b.Context(), "", store.Page{}))[0].Doc)))), "B/approval")
		})
	}
}
