package console

import (
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/security"
	"github.com/weir/weir/security/authserver"
	"github.com/weir/weir/starter"
	"github.com/weir/weir/worker"
)

const (
	rowCount = `document.querySelectorAll("#rows > [id^=row-]").length`
	// rowPlaces lists each row with its distance from the top of the page.
	rowPlaces = `[...document.querySelectorAll("#rows > li")].map(r => r.id + "@" + (r.getBoundingClientRect().top + scrollY))`
)

// The checks work through one queue, in order.
func TestWorkingAQueueOf26(t *testing.T) {
	t.Parallel()
	b, w := newBrowser(t), newWorld(t)
	g, config := w.stays(graph.SignedApprovals()), worker.Config{TaskQueue: "test-" + wire.NewID()}
	stop := w.host(config, g)
	all, bob := w.queue(g, 26), w.approver("bob", security.Private)
	page := func(n int) string { return "/approvals/" + all[n].ID }
	b.signIn(w, approverNamed("alice", security.Private))

	b.subtest("rows say which trip they are, within clearance", func(t *testing.T, b browser) {
		text := b.see("26 waiting")
		wantAll(t, "the inbox", text, "João Quintela", "Amara Haddad", "Porto", "2027-05-19", poisoned.Name)
		wantNone(t, "the inbox", text, "@mail.example")
		b.want(`new Set([...document.querySelectorAll(".about")].map(e => e.innerText)).size`, "25")
	})
	b.subtest("a search finds one approval, and one run", func(t *testing.T, b browser) {
		b.fill("#q", "joao MOREAU\r") // It is on the second page.
		b.see("1 found")
		b.follow("a.open")
		b.want("location.pathname", page(25))
		b.open(w.url + "/?only=another_tool")
		b.see("Nothing matches")

		b.open(w.url + "/runs")
		b.see("26 in all")
		b.fits("runs")
		b.follow("#next")
		wantAll(t, "the second page", b.see("1 more"), all[0].Run)
		b.fill("#q", "ingrid porto\r")
		wantAll(t, "the runs", b.see("2 found"), all[7].Run, all[17].Run)
		b.open(w.url + "/runs?only=completed")
		b.see("0 found")
	})
	b.subtest("row 19 leads to the next, and shows what came before and after", func(t *testing.T, b browser) {
		b.open(w.url)
		b.follow("#open-" + all[18].ID)
		b.wantInView("#approve", "#deny", "#note")
		wantAll(t, "the request", b.eval(`document.getElementById("request").innerText`), "Tomás Brandão", "Lisbon", "above your clearance")
		b.fill("#note", "Rang the hotel.\rThey have a room.")
		b.follow("#approve")
		b.until(`/completed[^]*reserve_hotel done/.test(document.getElementById("followed").innerText)`)
		b.want(`document.querySelector("#outcome .value").innerText`, "Rang the hotel.\nThey have a room.")
		b.want(`document.activeElement.innerText + " " + document.activeElement.pathname`, "Next approval "+page(19))
		b.fits("decided approval")
		b.follow("#back")
		b.want("document.activeElement.id", "open-"+all[19].ID)
		b.wantInView("#open-" + all[19].ID)
	})
	b.subtest("rows stay put while others decide", func(t *testing.T, b browser) {
		newest := w.queue(g, 2)
		b.open(w.url)
		b.eval(`document.getElementById("tick-` + all[5].ID + `").click()`)
		before, next := b.eval(rowPlaces), b.eval(`document.getElementById("next").href`)
		for n := range 3 {
			bob.send(page(n), url.Values{"decision": {"deny"}, "note": {"Over budget."}})
		}
		b.until(`document.querySelectorAll(".gone").length == 3`)
		b.see("24 waiting")
		b.want(rowPlaces, before)
		b.want(`document.querySelector(":checked[name=id]").value`, all[5].ID)
		b.fits("queue with decided rows")

		b.open(next) // By its number, the second page would now be empty.
		wantAll(t, "the second page", b.see("2 more waiting"), newest[0].Run, newest[1].Run)
		for _, a := range newest {
			bob.send("/approvals/"+a.ID, decision("deny"))
		}
		b.open(next)
		wantNone(t, "the emptied second page", b.see("22 waiting"), "Nothing is waiting")
	})
	b.subtest("a late decision is told so, in view", func(t *testing.T, b browser) {
		b.open(w.url + page(3))
		b.eval(`window.fetch = () => new Promise(() => {})`) // The page does not learn of it first.
		bob.send(page(3), decision("deny"))
		b.follow("#approve")
		wantAll(t, "the page", b.text(), "came too late", "denied by bob")
		b.wantInView("#problem")
	})
	b.subtest("several are shown, decided and recorded", func(t *testing.T, b browser) {
		b.open(w.url + "/?q=okafor")
		b.tick("#all")
		b.want(`document.getElementById("review").innerText`, "Review 5")
		b.follow("#review")
		b.want(`[...document.querySelectorAll(".arguments")].map(e => e.querySelector(".value").innerText)`, "João Okafor,Marta Okafor,Ingrid Okafor,Tomás Okafor,Amara Okafor")
		b.wantInView("#approve", "#deny")
		b.fits("review")
		b.tick("#call-" + all[5].ID + " input")
		bob.send(page(6), decision("deny"))
		b.fill("#note", "One party.")
		b.follow("#approve")
		b.see("confirmed for 3 of the 4")
		wantAll(t, "the late one", b.eval(`document.getElementById("call-`+all[6].ID+`").innerText`), "came too late", "denied by bob")
		b.fits("review outcome")
		for _, a := range all[7:10] {
			w.wantEnd(a.Run, starter.Completed)
			audit := must(w.client.Audit(t.Context(), a.Run, time.Time{}))
			if got, want := audit[len(audit)-1].Decider, (starter.Decider{By: "alice", Verified: true, Note: "One party."}); got != want {
				t.Errorf("the audit log has %+v", got)
			}
		}
		if status := must(w.client.Approval(t.Context(), all[5].ID)).Status; status != "pending" || w.reservations() != 4 {
			t.Errorf("the unticked one is %s, and there are %d reservations, want 4", status, w.reservations())
		}
	})
	b.subtest("decisions are listed with who, when and why", func(t *testing.T, b browser) {
		b.open(w.url)
		b.click("Decisions")
		b.see("11 decided")
		b.fits("decisions")
		b.fill("#q", "bob budget\r")
		b.see("3 found")
		decided := must(w.client.Approval(t.Context(), all[2].ID)).Decided
		wantAll(t, "the latest", b.eval(`document.querySelector("#rows li").innerText`), "denied by bob", "Over budget.", "Ingrid Quintela", decided.Format("2 Jan 2006, 15:04"))
		b.follow("a.open")
		b.want("location.pathname", page(2))
	})
	b.subtest("the buttons work after a slow submit is stopped", func(t *testing.T, b browser) {
		stop()
		b.open(w.url + page(10))
		b.eval(`document.getElementById("approve").click(), setTimeout(() => { stop(); window.stopped = true }, 300)`)
		b.until("window.stopped")
		b.eval(`window.fetch = () => new Promise(() => {})`) // Only the second click can change the page.
		w.host(config, g)
		b.follow("#approve")
		wantNone(t, "the page", b.see("approved by alice"), "too late")
	})
}

// A right guess at a secret must give the very same page as a wrong one.
func TestASearchTellsNothingAboveClearance(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	g := w.stays()
	w.host(worker.Config{}, g)
	all := w.queue(g, 2)
	readers := map[security.Confidentiality]visitor{}
	for _, clearance := range []security.Confidentiality{security.Public, security.Private, security.UserIdentity} {
		readers[clearance] = w.approver(clearance.String(), clearance)
	}
	readers[security.Private].send("/approvals/"+all[1].ID, url.Values{"decision": {"deny"}, "note": {"suspected fraud"}})
	w.wantEnd(all[1].Run, starter.Failed)

	ages := regexp.MustCompile(`<time.*?</time>`)
	for _, c := range []struct {
		list, secret string
		needs        security.Confidentiality
	}{
		{"/?", "quintela", security.Private}, {"/?", "guest000", security.UserIdentity}, {"/?", "lisboa", security.Private},
		{"/runs?", "quintela", security.Private}, {"/runs?", "guest001", security.UserIdentity},
		{"/decisions?", "marta", security.Private}, {"/decisions?", "fraud", security.Private}, {"/decisions?", "guest001", security.UserIdentity},
	} {
		for clearance, reader := range readers {
			search := func(word string) (pages string) {
				for _, rest := range []string{"", "&others=1"} {
					pages += strings.ReplaceAll(reader.send(c.list+"q="+word+rest, nil).text, word, "WORD")
				}
				return ages.ReplaceAllString(pages, "")
			}
			if tells := search(c.secret) != search("zzzzzzzz"); tells != (clearance >= c.needs) {
				t.Errorf("cleared for %s, a search of %s for %s tells it from a wrong guess: %t", clearance, c.list, c.secret, tells)
			}
		}
	}

	low := readers[security.Public]
	for _, form := range []url.Values{nil, {"decision": {"approve"}, "id": {all[0].ID}}} {
		p := low.send("/review?id="+all[0].ID, form)
		if wantNone(t, "the review", p.text, "Quintela", poisoned.Name); p.status != http.StatusForbidden {
			t.Errorf("with %v a review above clearance gave %d", form, p.status)
		}
	}
	// Only what a review shows can be decided by it.
	if p := readers[security.Private].send("/review?id="+all[1].ID, url.Values{"decision": {"approve"}, "id": {all[0].ID}}); p.status != http.StatusUnprocessableEntity {
		t.Errorf("deciding a call that the review does not show gave %d", p.status)
	}
	w.wantUndecided(all[0])
}

func TestOnesOwnWorkComesFirst(t *testing.T) {
	t.Parallel()
	b, w := newBrowser(t), newWorld(t)
	private, public, refunds := w.stays(), checked("notes"), checked("refunds", graph.Approvers(graph.Role("finance"), graph.TwoPeople()))
	w.host(worker.Config{}, private, public, refunds)
	locked := w.queue(private, 2)[0]
	refund := w.waiting(must(starter.Start(t.Context(), w.client, refunds, plain)).ID)
	own := w.waiting(must(starter.Start(t.Context(), w.client, public, plain)).ID)
	const linksWork = `window.statuses = null, Promise.all([...document.querySelectorAll("main a")].filter(a => a.origin == location.origin).map(a => fetch(a.href).then(r => r.status))).then(s => window.statuses = [...new Set([200, ...s])])`

	b.signIn(w, approverNamed("low", security.Public))
	wantAll(t, "the inbox", b.see("1 waiting"), own.Run, "3 for other approvers")
	b.want(rowCount, "1")
	// The call is held only by its check, whose words are untrusted.
	b.want(`document.querySelector("#rows .label").innerText`, "untrusted\npublic")
	b.follow("a.open")
	b.want(`document.querySelector(".heading .label").innerText`, "untrusted\npublic")

	for path, says := range map[string]string{"/?others=1": "it needs the role finance", "/runs/" + locked.Run: "It is above your clearance"} {
		b.open(w.url + path)
		wantNone(t, path, b.see(says), "Quintela")
		b.eval(linksWork)
		b.until("window.statuses")
		b.want("window.statuses", "200")
	}
	b.open(w.url + "/?others=1")
	b.fits("other people's approvals")
	b.open(w.url + "/approvals/" + locked.ID)
	b.see("Above your clearance")
	b.fits("refusal")

	b.open(w.url + "/approvals/" + refund.ID)
	b.see("You cannot approve it: it needs the role finance")
	b.follow("#approve")
	wantAll(t, "the refused decision", b.text(), "Nothing was decided", "A decision by low was refused")

	b.signIn(w, authserver.Client{ID: "fin", Roles: []string{"finance"}})
	b.see("2 waiting")
	b.follow("#open-" + refund.ID)
	b.follow("#approve")
	wantAll(t, "the first of two", b.text(), "approved by fin", "Your yes is counted", "Next approval")
	b.fits("approval by two")
	b.open(w.url)
	b.see("1 waiting")
}
