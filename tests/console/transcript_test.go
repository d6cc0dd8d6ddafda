package console

import (
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/adapter/llm/fakemodel"
	"github.com/weir/weir/security"
	"github.com/weir/weir/security/token"
	"github.com/weir/weir/starter"
	"github.com/weir/weir/worker"
)

func TestTheTranscriptPage(t *testing.T) {
	t.Parallel()
	const markup = `<img src=x onerror="document.title='run'">`
	w := newWorld(t)
	model := fakemodel.Model(func(fakemodel.Request) fakemodel.Reply {
		return fakemodel.Reply{Content: "Welcome, " + guest + ". " + markup}
	})
	g := w.booking(plain, graph.Agent("greet", "Greet the guest.", graph.UseModel(*model.Spec())), graph.Edge("greet", "find"), graph.Output("reserve"))
	w.host(worker.Config{}, g)
	a := w.waiting(w.start(g))
	path, low, high := "/runs/"+a.Run+"/transcript", w.approver("low", security.Public), w.approver("high", security.Private)
	high.send("/approvals/"+a.ID, decision("approve"))
	w.wantEnd(a.Run, starter.Completed)

	wantAll(t, "a cleared reader's page", high.send(path, nil).text, "Welcome, "+guest, "Greet the guest.", "Argument guest", "fake: ", "became private")
	wantAll(t, "an uncleared reader's page", low.send(path, nil).text, "above your clearance", plain.Name)
	wantNone(t, "an uncleared reader's page", low.send(path+"?whole", nil).text, guest)
	if p := w.visitor().send(path, nil); p.path != "/signin" {
		t.Errorf("a visitor who is not signed in got %s", p.path)
	}

	t.Run("in a browser", func(t *testing.T) {
		b := newBrowser(t)
		b.do(chromedp.Navigate(w.url + "/signin"))
		b.tabTo("Client id")
		b.do(chromedp.KeyEvent("alice\t" + w.secret("alice", security.Private, token.ScopeDecide) + "\r"))
		b.see("Nothing is waiting")
		b.do(chromedp.Navigate(w.url + "/runs/" + a.Run))
		b.click("Transcript and cost")
		b.see(markup)
		b.fits("transcript")
	})

	if err := w.client.Forget(t.Context(), a.Run); err != nil {
		t.Fatal(err)
	}
	wantAll(t, "the forgotten run's page", high.send(path, nil).text, "has been erased")
	wantNone(t, "the forgotten run's page", high.send(path+"?whole", nil).text, guest, plain.Name)
}
