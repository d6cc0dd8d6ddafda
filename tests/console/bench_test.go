package console

import (
	"slices"
	"strconv"
	"testing"

	"github.com/weir/weir/security"
	"github.com/weir/weir/worker"
)

// With 500 runs waiting, it times pages in Chromium, from the request to the load
// event. It finds the last approval by typing a search and clicking the one row.
func BenchmarkInboxOf500(b *testing.B) {
	for name, database := range map[string]func(testing.TB) string{"SQLite": sqlite, "PostgreSQL": postgres} {
		b.Run(name, func(b *testing.B) {
			tab, w := newBrowser(b), newWorldOn(b, database(b))
			g := w.stays()
			w.host(worker.Config{}, g)
			all := w.queue(g, 500)
			tab.signIn(w, approverNamed("alice", security.UserIdentity))
			took := map[string][]float64{}
			record := func(page, shows string) {
				tab.see(shows)
				const load = `performance.getEntriesByType("navigation")[0].loadEventEnd`
				tab.until(load)
				took[page] = append(took[page], must(strconv.ParseFloat(tab.eval(load), 64)))
			}
			for b.Loop() {
				tab.open(w.url)
				record("inbox", "500 waiting")
				tab.fill("#q", "guest499\r")
				record("search", "1 found")
				tab.follow("a.open")
				record("approval", all[499].Run)
				tab.open(w.url + "/runs")
				record("runs", "500 in all")
			}
			for page, times := range took {
				slices.Sort(times)
				b.ReportMetric(times[len(times)/2], "ms/"+page)
				b.ReportMetric(times[len(times)-1], "ms/slowest-"+page)
			}
		})
	}
}
