package console

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/weir/weir/security"
	"github.com/weir/weir/security/token"
	"github.com/weir/weir/starter"
)

// framed reads a property of the frames in which the Temporal UI renders Markdown.
func framed(property string) string {
	return `[...document.querySelectorAll("iframe")].map(f => f.contentDocument?.body?.` + property + `).join("\n")`
}

// One run serves all these checks, since the Temporal UI is slow to load.
func TestApproveInTheTemporalUI(t *testing.T) {
	b, w := newBrowser(t), newWorld(t)
	a := w.held(hotel{Name: hostile, Review: injection})
	eventually(t, "the search attributes", func() bool {
		query := fmt.Sprintf(`WorkflowId = %q AND WeirStatus = "waiting" AND WeirIntegrity = "untrusted" AND WeirConfidentiality = "private"`, a.Run)
		found, _ := temporal.CountWorkflow(t.Context(), &workflowservice.CountWorkflowExecutionsRequest{Query: query})
		return found.GetCount() == 1
	})
	b.do(chromedp.Navigate(w.inbox.OneTimeLink(token.Credentials{ClientID: "dev", ClientSecret: w.secret("dev", security.Private, token.ScopeDecide)})), chromedp.Navigate(w.url+"/runs/"+a.Run))
	b.click("Open in the Temporal UI")
	b.until(`/booking\.search_hotels .* trusted\/public/.test(` + framed("innerText") + `)`)

	b.click("User Metadata")
	b.until(framed("innerText") + `.includes("waits for approval")`)
	details := b.eval(framed("innerText"))
	wantAll(t, "the current details", details, "reserve_hotel", "the argument hotel depends on untrusted data: it came from search_hotels")
	wantNone(t, "the current details", b.eval(framed("innerHTML")), guest, "window.ran", "other.example", "gpj.exe")
	b.fits("temporal details")

	b.click("Queries")
	b.click("Run Query")
	b.until(`document.querySelector("[data-testid=query-result]").innerText.includes("reserve_hotel")`)
	b.do(chromedp.EmulateViewport(1280, 2000)) // The editor renders only the lines in view.
	shown := b.see(`"violations"`)
	wantAll(t, "the query", shown, "<script>window.ran=true</script>", markdown, "gpj.exe")
	if wantNone(t, "the query", shown, guest, "\x1b", "\u202e"); b.eval(harmless) != "true" {
		t.Error("the hotel's name had an effect on the page")
	}
	b.do(chromedp.EmulateViewport(1280, 800))

	// The signal is the one that the details gave.
	signal := strings.Replace(regexp.MustCompile(`(?s)\{.*\}`).FindString(details), "your name", "on-call", 1)
	b.click("More Actions")
	b.click("Send a Signal")
	b.until(`document.querySelector("dialog[open] [data-testid=signal-select-button]")`)
	b.eval(`document.querySelector("dialog[open] [data-testid=signal-select-button]").click()`)
	b.click("approval")
	b.eval(`document.querySelector("dialog[open] [contenteditable=true]").focus()`)
	must(chromedp.Call(b.ctx, input.InsertText, input.InsertTextParams{Text: signal}))
	b.see("on-call")
	b.eval("document.activeElement.blur()")
	b.fits("temporal signal")
	b.click("Submit")

	w.wantEnd(a.Run, starter.Completed)
	audit := must(w.client.Audit(t.Context(), a.Run, time.Time{}))
	if got := audit[len(audit)-1].Decider; got != (starter.Decider{By: "on-call"}) || w.reservations() != 1 {
		t.Errorf("the audit log has %+v, and there are %d reservations", got, w.reservations())
	}
}
