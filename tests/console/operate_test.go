package console

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/security"
	"github.com/weir/weir/security/authserver"
	"github.com/weir/weir/security/token"
	"github.com/weir/weir/starter"
	"github.com/weir/weir/worker"
)

// The checks follow one booking, whose search stalls and whose mail fails, and then two more.
func TestOperatingRuns(t *testing.T) {
	t.Parallel()
	b, w := newBrowser(t), newWorld(t)
	var searches atomic.Int32
	find := graph.Tool("search_hotels", "", func(context.Context, trip) (hotel, error) {
		if searches.Add(1) == 1 {
			return hotel{}, errors.New("the supplier is closed to " + guest)
		}
		return plain, nil
	}, graph.Idempotent(), graph.Attempts(1), graph.AcceptsUntrusted(), graph.Cap(security.Private))
	search := must(graph.New[trip, hotel]("search", graph.Input(security.Trusted), graph.Step("find", find, graph.With("guest", "input.guest"))))
	w.host(worker.Config{}, search)
	api := httptest.NewServer(must(worker.Handler(worker.Config{Client: w.client, Verifier: w.verifier, Logger: quiet}, search)))
	t.Cleanup(func() { api.CloseClientConnections(); api.Close() })

	lenient := []graph.ToolOption{graph.AcceptsUntrusted(), graph.Cap(security.Private)}
	mail := graph.Tool("send_mail", "", func(_ context.Context, in trip) (string, error) {
		return "", graph.Permanent(errors.New("no mailbox for " + in.Guest))
	}, lenient...)
	finish := graph.Tool("finish", "", func(context.Context, struct{}) (reservation, error) { return reservation{}, nil }, lenient...)
	booking := must(graph.New[trip, reservation]("booking", graph.Input(security.Trusted),
		graph.Step("find", graph.Peer[trip, hotel]("search", "", graph.Cap(security.Private)), graph.With("guest", "input.guest")),
		graph.Step("reserve", w.reserveTool(), graph.With("hotel", "find.name"), graph.With("guest", "input.guest")),
		graph.Step("mail", mail, graph.With("guest", "input.guest")), graph.Step("finish", finish),
		graph.Sequence("find", "reserve", "mail", "finish"), graph.OnError("mail", "finish")))
	failing := must(graph.New[trip, string]("failing", graph.Input(security.Trusted), graph.Step("mail", mail, graph.With("guest", "input.guest"))))
	w.host(worker.Config{Tokens: w.source("booking-agent", security.Private, "search:invoke"), Peers: map[string]string{"search": api.URL}}, booking, failing)
	run := w.start(booking)
	stalled := must(w.client.WaitUntil(t.Context(), run, func(s starter.Status) bool { return s == starter.Stalled }))
	b.signIn(w, authserver.Client{ID: "olga", Scopes: []string{"agent:resume"}, Clearance: security.Private})

	b.subtest("an empty inbox tells of stalled runs", func(t *testing.T, b browser) {
		wantAll(t, "the inbox", b.see("Nothing is waiting"), "1 run stalled")
		b.fits("empty inbox")
		b.follow("#see-stalled")
		wantAll(t, "the stalled runs", b.see("1 found"), run, "waits for search, which is stalled")
	})
	b.subtest("a called run is listed on request, and links to its caller", func(t *testing.T, b browser) {
		b.open(w.url + "/runs")
		b.want(rowCount, "1")
		b.tick("#called")
		b.follow(".toolbar button")
		b.want(rowCount, "2")
		b.follow("a.open")
		b.see("search stalled")
		b.follow("#parent")
		b.see("booking stalled")
	})
	b.subtest("only an operator with clearance resumes or cancels", func(t *testing.T, b browser) {
		low := w.visitor()
		low.send("/signin", url.Values{"client_id": {"low"}, "client_secret": {must(w.folder.AddClient(authserver.Client{ID: "low", Scopes: []string{token.ScopeDecide, "agent:resume"}}))}})
		wantNone(t, "the page without clearance", low.send("/runs/"+run, nil).text, guest)
		for _, v := range []visitor{low, w.approver("alice", security.Private)} {
			text := v.send("/runs/"+run, nil).text
			wantAll(t, "the page", text, "Stalled at search")
			wantNone(t, "the page", text, "Try again", "Cancel this run")
			for _, action := range []string{"retry", "fail", "cancel"} {
				if p := v.send("/runs/"+stalled.Callees[0].ID, url.Values{"decision": {action}, "stall": {"1"}}); p.status != http.StatusForbidden {
					t.Errorf("%s gave %d", action, p.status)
				}
			}
		}
	})
	b.subtest("a stalled booking gives its cause, and is resumed", func(t *testing.T, b browser) {
		wantAll(t, "the run", b.text(), "Stalled at search › find", "the supplier is closed")
		b.fits("stalled run")
		b.fill("[id^=resume-] textarea", "They have opened.")
		b.follow("[value=retry]")
		b.see("waits for approval")
		b.open(w.url + "/runs/" + stalled.Callees[0].ID)
		wantAll(t, "the search", b.text(), "resumed by olga\n", "They have opened.")
	})
	b.subtest("a failed step shows in a completed run, and times have dates", func(t *testing.T, b browser) {
		b.open(w.url + "/approvals/" + w.waiting(run).ID)
		b.follow("#approve")
		w.wantEnd(run, starter.Completed)
		b.follow("#see-run")
		wantAll(t, "the run", b.text(), "booking completed 1 step failed", "mail › send_mail failed")
		b.want(`[...document.querySelectorAll("time")].every(e => e.innerText.includes(e.dateTime.slice(0, 4)))`, "true")
		b.open(w.url + "/runs")
		b.see("completed 1 step failed")
	})
	b.subtest("a cancelled run says who, when and why", func(t *testing.T, b browser) {
		a := w.waiting(w.start(booking))
		b.open(w.url + "/runs/" + a.Run)
		b.tick("#stop summary")
		b.fill("#cancel textarea", "The guest called.")
		b.follow("[value=cancel]")
		text, when := b.see("booking cancelled"), must(w.client.Run(t.Context(), a.Run)).Cancel.Time
		wantAll(t, "the run", text, "cancelled by olga on "+when.Format("2 Jan 2006, 15:04"), "The guest called.")
		b.want(`[...document.querySelectorAll("#steps li")].filter(e => e.innerText.includes("reserve_hotel")).map(e => e.querySelector(".state").innerText)`, "withdrawn")
		b.fits("cancelled run")
		wantNone(t, "the run without clearance", w.approver("public", security.Public).send("/runs/"+a.Run, nil).text, "The guest called.")
	})
	b.subtest("what has been erased is said to be", func(t *testing.T, b browser) {
		failed := must(starter.Start(t.Context(), w.client, failing, trip{guest})).ID
		w.wantEnd(failed, starter.Failed)
		b.open(w.url + "/runs/" + failed)
		wantNone(t, "the failed run", b.see("no mailbox for"), "erased")
		must(w.client.ForgetBefore(t.Context(), time.Now()))
		b.open(w.url + "/runs/" + failed)
		wantNone(t, "the erased run", b.see("erased, with any detail of why it failed"), guest)

		b.open(w.url + "/runs/" + run)
		b.follow("#approvals a")
		wantNone(t, "the erased approval", b.see("content has been erased"), guest, "Exactly what")
		b.want(`[...document.querySelectorAll(".arguments > div")].map(e => e.querySelector("code").innerText + " " + e.querySelector("dd").innerText)`, "guest erased,hotel erased")
		b.open(w.url + "/runs?q=zuleika")
		b.see("0 found")
	})
}
