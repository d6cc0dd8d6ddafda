package console

import (
	"context"
	"fmt"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/security"
	"github.com/weir/weir/security/authserver"
	"github.com/weir/weir/security/token"
	"github.com/weir/weir/starter"
)

// A stay is the input of a booking that differs from the others in its queue.
type stay struct {
	Guest       string `json:"guest" weir:"private"`
	Email       string `json:"email" weir:"user_identity"`
	Destination string `json:"destination"`
	Checkin     string `json:"checkin"`
	Nights      int    `json:"nights"`
}

func nthStay(n int) stay {
	first, last := []string{"João", "Marta", "Ingrid", "Tomás", "Amara"}, []string{"Quintela", "Okafor", "Lindqvist", "Brandão", "Haddad", "Moreau"}
	return stay{
		Guest: first[n%5] + " " + last[n/5%6], Email: fmt.Sprintf("guest%03d@mail.example", n),
		Destination: []string{"Lisbon", "Porto"}[n%2], Checkin: fmt.Sprintf("2027-05-%02d", 1+n%28), Nights: 1 + n%4,
	}
}

// stays is a graph that must ask before it reserves, and then confirms.
func (w *world) stays(options ...graph.Option) *graph.Graph[stay, reservation] {
	find := graph.Tool("search_hotels", "", func(context.Context, struct{}) (hotel, error) { return poisoned, nil }, graph.Idempotent(), graph.Fast())
	return must(graph.New[stay, reservation]("booking", append(options, graph.Input(security.Trusted), graph.Step("find", find),
		graph.Step("reserve", w.reserveTool(), graph.With("hotel", "find.name"), graph.With("guest", "input.guest")), graph.Edge("find", "reserve"))...))
}

// queue starts n stays, and returns their approvals, oldest first.
func (w *world) queue(g *graph.Graph[stay, reservation], n int) (all []starter.Approval) {
	for i := range n {
		all = append(all, w.waiting(must(starter.Start(w.t.Context(), w.client, g, nthStay(i))).ID))
	}
	return all
}

// signIn signs the browser in as a new client that may decide, and leaves it on the inbox.
func (b browser) signIn(w *world, client authserver.Client) {
	b.t.Helper()
	client.Scopes = append(client.Scopes, token.ScopeDecide)
	secret := must(w.folder.AddClient(client))
	b.open(w.url + "/signin")
	b.fill("#client_id", client.ID+"\t"+secret+"\r")
	b.see("Waiting for your decision")
}

func (b browser) open(url string) {
	b.t.Helper()
	b.do(chromedp.Navigate(url))
}

// fill types into a field, in place of what it holds.
func (b browser) fill(selector, keys string) {
	b.t.Helper()
	b.until(fmt.Sprintf(`document.readyState == "complete" && document.querySelector(%q)`, selector))
	b.eval(fmt.Sprintf(`(e => { e.focus(); e.select() })(document.querySelector(%q))`, selector))
	b.do(chromedp.KeyEvent(keys))
}

// follow clicks an element, and waits for the page that it leads to.
func (b browser) follow(selector string) {
	b.t.Helper()
	b.until(fmt.Sprintf(`document.readyState == "complete" && document.querySelector(%q)`, selector))
	b.eval(fmt.Sprintf(`window.left = true, document.querySelector(%q).click()`, selector))
	b.until(`!window.left && document.readyState == "complete"`)
}

func (b browser) want(expression, want string) {
	b.t.Helper()
	if got := b.eval(expression); got != want {
		b.t.Errorf("%s is %q, want %q, on a page that says:\n%.2000s", expression, got, want, b.text())
	}
}

// wantInView checks that each element is on the screen, with nothing over it.
func (b browser) wantInView(selectors ...string) {
	b.t.Helper()
	for _, s := range selectors {
		b.want(fmt.Sprintf(`(e => { const r = e.getBoundingClientRect(); return r.top >= 0 && r.bottom <= innerHeight &&
			e.contains(document.elementFromPoint(r.x + r.width/2, r.y + r.height/2)) })(document.querySelector(%q))`, s), "true")
	}
}

// subtest runs one of several checks that share a browser.
func (b browser) subtest(name string, check func(t *testing.T, b browser)) {
	b.t.(*testing.T).Run(name, func(t *testing.T) { check(t, browser{t, b.ctx}) })
}

func approverNamed(id string, clearance security.Confidentiality) authserver.Client {
	return authserver.Client{ID: id, Clearance: clearance}
}

func (b browser) tick(selector string) {
	b.eval(fmt.Sprintf(`document.querySelector(%q).click()`, selector))
}

// checked is a graph whose one call breaks no rule, and is held only by its check.
func checked(name string, options ...graph.ToolOption) *graph.Graph[hotel, hotel] {
	check := graph.Check(func(context.Context, hotel) (graph.Verdict, error) { return graph.Ask("always"), nil })
	post := graph.Tool("post", "", func(_ context.Context, h hotel) (hotel, error) { return h, nil }, append(options, check)...)
	return must(graph.New[hotel, hotel](name, graph.Input(security.Trusted), graph.Step("post", post, graph.With("name", "input.name"), graph.With("review", "input.review"))))
}
