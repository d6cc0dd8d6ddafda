package console

import (
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/weir/weir/internal/testenv/need"
	"github.com/weir/weir/security"
	"github.com/weir/weir/security/token"
	"github.com/weir/weir/starter"
)

const fay = "user:fay (fay@example.com)"

// wantRefused sends the form of an approval, as a page that still has its button would.
func (b browser) wantRefused(a starter.Approval) {
	b.t.Helper()
	b.eval(`fetch("/approvals/` + a.ID + `", {method: "POST", body: new URLSearchParams({decision: "approve"})}).then(r => window.answer = r.status)`)
	if b.until("window.answer"); b.eval("window.answer") != "403" {
		b.t.Errorf("the decision got %s, want 403", b.eval("window.answer"))
	}
}

func TestSigningInThroughAProvider(t *testing.T) {
	t.Parallel()
	need.Program(t, "chromium")
	w := newTeam(t, sqlite(t), 0)
	p, b, a := w.provider(), newBrowser(t), w.refund(9000)
	approval := w.url + "/approvals/" + a.ID + "?whole"
	begin := func() {
		b.do(chromedp.Navigate(approval))
		b.click("Sign in with your company account")
	}
	wantRefusal := func(why string) {
		t.Helper()
		wantAll(t, "the refusal", b.see("You are not signed in"), why)
		b.do(chromedp.Navigate(approval))
		b.see("Sign in to decide")
	}
	// elsewhere returns the provider's page for a sign-in that somebody else has begun.
	elsewhere := func() string {
		v := w.visitor()
		v.http.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
		return v.send("/signin/provider", nil).header.Get("Location")
	}

	begin()
	b.see("Sign-in")
	b.do(chromedp.Navigate(elsewhere()))
	p.pass(b)
	wantRefusal("not the sign-in that was started here")
	b.fits("sign in with a provider")

	// The provider signs each of these with its own key.
	for why, claims := range map[string]map[string]string{
		"nonce is not that of this sign-in": {"nonce": strings.Repeat("n", 43)},
		"expected audience":                 {"aud": "another-client"},
		"issued by a different provider":    {"iss": "https://other.example"},
	} {
		p.set("claims", claims)
		begin()
		p.pass(b)
		wantRefusal(why)
	}

	p.set("claims", map[string]string{"remark": "a claim that does not matter"})
	begin()
	p.pass(b)
	b.until(`location.href == "` + approval + `"`)
	wantAll(t, "the approval", b.see("over 50"), "fay", "private")
	w.restart()
	b.eval(`document.querySelector("button[value=approve]").click()`)
	b.see("approved by " + fay)
	w.wantEnd(a.Run, starter.Completed)
	w.wantLog(a.Run, fay+" approved")

	// The same person, in a terminal, is no second person, and may not decide a run of her own.
	u := w.terminal()
	login := u.command("login", "--port", p.port)
	var said strings.Builder
	login.Stdout = &said
	prompt := must(login.StderrPipe())
	must(0, login.Start())
	page := firstLine(t, prompt, p.issuer)
	b.do(chromedp.Navigate("http://127.0.0.1:" + p.port + "/callback?state=another&code=another"))
	b.see("not the sign-in that was started here")
	b.do(chromedp.Navigate(page))
	p.pass(b)
	b.see("You are signed in")
	must(0, login.Wait())
	wantAll(t, "weir login", said.String(), "Signed in as "+fay, "finance", "private")

	large := w.refund(90000)
	wantAll(t, "weir approve", u.weir(0, "approve", large.ID), "1 of the 2")
	b.do(chromedp.Navigate(w.url + "/approvals/" + large.ID))
	b.see("over 500")
	b.wantRefused(large)
	w.wantLog(large.Run, fay+" approved_in_part", fay+" decision_refused one person cannot approve it twice")

	u.weir(0, "start", "refunds", "--input", `{"cents": 9000}`, "--id", "hers-"+a.ID)
	wantAll(t, "weir approve", u.weir(1, "approve", w.waiting("hers-"+a.ID).ID), "whoever started the run may not decide it")
	u.weir(0, "auth", "token", "refunds", "--scope", "approvals:decide")
	wantAll(t, "weir auth token", u.weir(1, "auth", "token", "temporal", "--scope", "temporal:read"), "does not have the scope temporal:read")
	u.weir(0, "logout")
	wantAll(t, "weir approve", u.weir(2, "approve", large.ID), "needs weir login")
	if paid := w.paid.Load(); paid != 1 {
		t.Errorf("%d refunds were paid, want 1", paid)
	}
}

func TestLeavingAGroupTakesItsRole(t *testing.T) {
	t.Parallel()
	need.Program(t, "chromium")
	const lifetime = 10 * time.Second // It is five minutes unless tokens are shorter.
	w := newTeam(t, sqlite(t), lifetime)
	p, b, a := w.provider(), newBrowser(t), w.refund(9000)
	b.do(chromedp.Navigate(w.url + "/signin/provider"))
	p.pass(b)
	b.see("cleared for private")

	p.set("groups", map[string][]string{"fay": {"staff"}})
	time.Sleep(lifetime) // The time is the claim: the first decision after it must fail.
	w.restart()
	// Both instances now need a token at once, and the provider ends a sign-in whose refresh token it gets twice.
	b.eval(`Promise.all([1, 2, 3, 4].map(n => fetch("/runs?" + n))).then(all => window.paths = all.map(r => new URL(r.url).pathname))`)
	b.until(`window.paths?.join("") == "/runs".repeat(4)`)
	b.wantRefused(a)
	w.wantLog(a.Run, fay+" decision_refused it needs the role finance")

	p.set("groups", map[string][]string{})
	eventually(t, "the session to end", func() bool {
		b.do(chromedp.Navigate(w.url + "/runs"))
		time.Sleep(time.Second)
		return b.eval("location.pathname") == "/signin"
	})
}

func TestASessionIsSharedAndSealed(t *testing.T) {
	t.Parallel()
	database := sqlite(t)
	w := newTeam(t, database, 0)
	secret, v := w.secret("alice", security.Private, token.ScopeDecide), w.visitor()
	v.send("/signin", url.Values{"client_id": {"alice"}, "client_secret": {secret}})
	w.restart()
	wantPath := func(want string) {
		var both sync.WaitGroup
		for range 4 {
			both.Go(func() {
				if p := v.send("/runs", nil); p.path != want {
					t.Errorf("the visitor is at %s, want %s", p.path, want)
				}
			})
		}
		both.Wait()
	}
	wantPath("/runs")
	stored := string(must(os.ReadFile(database))) + string(must(os.ReadFile(database+"-wal")))
	if strings.Contains(stored, secret) || strings.Contains(stored, v.http.Jar.Cookies(must(url.Parse(w.url)))[0].Value) {
		t.Error("the store has the secret or the cookie")
	}
	v.send("/signout", url.Values{}) // The cookie stays in the jar.
	wantPath("/signin")
}
