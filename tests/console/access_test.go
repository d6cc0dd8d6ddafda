package console

import (
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/security"
	"github.com/weir/weir/security/token"
	"github.com/weir/weir/starter"
)

var plain = hotel{Name: "Casa do Rio"}

func TestOutsidersSeeAndDecideNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a := w.held(plain)
	alice, unscoped, mistaken := w.approver("alice", security.Private), w.visitor(), w.visitor()
	wantAll(t, "an approver's page", alice.send("/approvals/"+a.ID, nil).text, guest, plain.Name)
	for v, form := range map[visitor]url.Values{
		unscoped: {"client_id": {"agent"}, "client_secret": {w.secret("agent", security.UserIdentity, "hotels:read")}},
		mistaken: {"client_id": {"alice"}, "client_secret": {"not her secret"}},
	} {
		if p := v.send("/signin", form); p.status != http.StatusUnauthorized {
			t.Errorf("signing in as %s gave %d", form["client_id"], p.status)
		}
	}

	origin := func(value string) func(*http.Request) { return func(r *http.Request) { r.Header.Set("Origin", value) } }
	session := alice.http.Jar.Cookies(must(url.Parse(w.url)))[0]
	for _, c := range []struct {
		name   string
		who    visitor
		change func(*http.Request)
		status int
	}{
		{"not signed in", w.visitor(), func(*http.Request) {}, http.StatusOK},
		{"without the scope", unscoped, func(*http.Request) {}, http.StatusOK},
		{"with a wrong secret", mistaken, func(*http.Request) {}, http.StatusOK},
		{"from another site", alice, origin("https://other.example"), http.StatusForbidden},
		{"from another port", alice, origin(server.UIURL), http.StatusForbidden},
		{"from a sandbox", alice, origin("null"), http.StatusForbidden},
		{"under another Host", w.visitor(), func(r *http.Request) { r.Host = "other.example"; r.AddCookie(session) }, http.StatusMisdirectedRequest},
	} {
		for _, request := range []struct {
			path string
			form url.Values
		}{{"/", nil}, {"/decisions", nil}, {"/review?id=" + a.ID, nil}, {"/review?id=" + a.ID, url.Values{"decision": {"approve"}, "id": {a.ID}}},
			{"/runs", nil}, {"/runs/" + a.Run, decision("cancel")}, {"/runs/" + a.Run, nil}, {"/approvals/" + a.ID, nil}, {"/approvals/" + a.ID, decision("approve")}} {
			p := c.who.send(request.path, request.form, c.change)
			if p.status != c.status || c.status == http.StatusOK && p.path != "/signin" {
				t.Errorf("%s, %s gave %d at %s", c.name, request.path, p.status, p.path)
			}
			wantNone(t, c.name+", "+request.path, p.text, guest, plain.Name, "reserve_hotel")
			wantAll(t, "the policy", p.header.Get("Content-Security-Policy"), "default-src 'none'", "frame-ancestors 'none'")
		}
	}
	if p := alice.send("/approvals/"+a.ID, decision("approve"), func(r *http.Request) { r.Header.Del("Origin") }); p.status != http.StatusForbidden {
		t.Errorf("a decision with no origin gave %d", p.status)
	}
	for _, form := range []url.Values{decision("maybe"), {"decision": {"approve"}, "note": {strings.Repeat("é", 1001)}}, {"decision": {"approve"}, "note": {strings.Repeat("x", 40_000)}}} {
		if p := alice.send("/approvals/"+a.ID, form); p.status != http.StatusUnprocessableEntity {
			t.Errorf("a bad form gave %d", p.status)
		}
	}
	w.wantUndecided(a)
}

func TestClearanceBoundsWhatIsSeenAndDecided(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a := w.held(plain)
	low, high := w.approver("low", security.Public), w.approver("high", security.Private)

	wantAll(t, "the list", low.send("/?others=1", nil).text, "above your clearance", a.Run, "reserve_hotel")
	for _, form := range []url.Values{nil, decision("approve"), decision("deny")} {
		p := low.send("/approvals/"+a.ID, form)
		if wantNone(t, "the approval", p.text, guest, plain.Name); p.status != http.StatusForbidden {
			t.Errorf("with %v the approval gave %d", form, p.status)
		}
	}
	p := high.send("/approvals/"+a.ID, url.Values{"decision": {"approve"}, "note": {"rang " + guest}})
	wantAll(t, "the outcome", p.text, "approved</span> by <bdi>high")
	w.wantEnd(a.Run, starter.Completed)

	// The guest is in the input, in the output, in an audited argument and in the note.
	if got := strings.Count(high.send("/runs/"+a.Run, nil).text, guest); got != 4 {
		t.Errorf("a cleared approver sees the guest %d times, want 4", got)
	}
	text := low.send("/runs/"+a.Run+"?whole", nil).text
	wantAll(t, "the run", text, "reserve_hotel", "above your clearance")
	wantNone(t, "the run", text, guest)
}

func TestSessionsEnd(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a := w.held(plain)
	revoked, leaving := w.approver("revoked", security.Private), w.approver("leaving", security.Private)

	if err := w.folder.RevokeClient("revoked"); err != nil {
		t.Fatal(err)
	}
	revoked.send("/approvals/"+a.ID, decision("approve")) // At once, before the verifier can have heard.
	eventually(t, "the revoked session to end", func() bool { return revoked.send("/", nil).path == "/signin" })

	leaving.send("/signout", url.Values{}) // The cookie stays in the jar.
	if p := leaving.send("/approvals/"+a.ID, decision("approve")); p.path != "/signin" {
		t.Errorf("after signing out, a decision led to %s", p.path)
	}
	w.wantUndecided(a)
}

func TestOneTimeLinkWorksOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	link := strings.TrimPrefix(w.inbox.OneTimeLink(token.Credentials{ClientID: "dev", ClientSecret: w.secret("dev", security.Private, token.ScopeDecide)}), w.url)
	first, second := w.visitor(), w.visitor()
	second.send(link, nil, func(r *http.Request) { r.Method = http.MethodHead })
	wantAll(t, "the first visit", first.send(link, nil).text, "Nothing is waiting", "<b>dev</b>")
	if p := second.send(link, nil); p.status != http.StatusUnauthorized || second.send("/", nil).path != "/signin" {
		t.Errorf("the second visit gave %d", p.status)
	}
}

func TestSigningInLeadsOnlyToOwnPages(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	secret, v := w.secret("alice", security.Public, token.ScopeDecide), w.visitor()
	v.http.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	for next, want := range map[string]string{"/approvals/abc": "/approvals/abc", "//other.example": "/", "https://other.example/runs": "/", `/runs/../\other.example`: "/"} {
		if got := v.send("/signin", url.Values{"client_id": {"alice"}, "client_secret": {secret}, "next": {next}}).header.Get("Location"); got != want {
			t.Errorf("%s led to %q, want %q", next, got, want)
		}
	}
}

func TestOfTwoDecisionsOneHolds(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	a := w.held(plain, graph.SignedApprovals())
	alice, bob := w.approver("alice", security.Private), w.approver("bob", security.Private)
	var yes, no page
	var both sync.WaitGroup
	both.Go(func() { yes = alice.send("/approvals/"+a.ID, decision("approve")) })
	both.Go(func() { no = bob.send("/approvals/"+a.ID, decision("deny")) })
	both.Wait()

	winner, loser, verdict, end, reservations := yes, no, "approved</span> by <bdi>alice", starter.Completed, 1
	if yes.status != http.StatusOK {
		winner, loser, verdict, end, reservations = no, yes, "denied</span> by <bdi>bob", starter.Failed, 0
	}
	if winner.status != http.StatusOK || loser.status != http.StatusConflict {
		t.Errorf("the two got %d and %d", winner.status, loser.status)
	}
	wantAll(t, "the winner's page", winner.text, verdict)
	wantAll(t, "the loser's page", loser.text, verdict, "came too late")
	if w.wantEnd(a.Run, end); w.reservations() != reservations {
		t.Errorf("there are %d reservations, want %d", w.reservations(), reservations)
	}
}
