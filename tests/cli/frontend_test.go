package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/weir/weir/internal/testenv"
	"github.com/weir/weir/internal/testenv/need"
)

func TestTheExamplePageBooksARoomInChromium(t *testing.T) {
	dir, chromium, esbuild := need.NodeFolder(t), need.Program(t, "chromium"), need.Program(t, "esbuild")
	u := newUser(t)
	_, at := u.dev()
	secret := u.weir(0, "auth", "client", "add", "page", "--scope", "travel:invoke", "--scope", "approvals:decide", "--clearance", "private").stdout.String()
	page := u.with("SECRET="+strings.TrimSpace(secret), "AUTH="+at.Auth, "API="+at.Agents, "PORT=0")
	page.dir = dir
	for _, name := range []string{"package.json", "index.html", "chat.js", "server.js"} {
		page.write(name, u.read(filepath.Join(testenv.Root(), "examples", "frontend", name)))
	}
	page.spawn(nil, esbuild, "chat.js", "--bundle", "--format=esm", "--outfile=bundle.js").exits(0)
	address := strings.Fields(page.spawn(nil, "node", "server.js").awaits("Open http", 1).stdout.String())[1]

	ctx, cancel := context.WithTimeout(t.Context(), 3*patience)
	defer cancel()
	ctx, cancel = chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(chromium), chromedp.WSURLReadTimeout(patience),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-proxy-server", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))...)
	defer cancel()
	ctx, cancel = chromedp.NewContext(ctx)
	defer cancel()
	eval := func(expression string) string {
		value, _ := chromedp.Run(ctx, chromedp.Evaluate[string]("String("+expression+")")) // It fails while a page loads.
		return value
	}
	// sees waits until the page shows a text, and a form in which to go on.
	sees := func(text, form string) {
		t.Helper()
		u.eventually(text, func() bool {
			if failure := eval(`document.getElementById("error").innerText`); failure != "" {
				t.Fatal(failure)
			}
			return eval(fmt.Sprintf("document.body.innerText.includes(%q) && !document.getElementById(%q).hidden", text, form)) == "true"
		})
	}
	approves := func() { eval(`document.querySelector("[value=approve]").click()`) }
	types := func(text string) { u.must(chromedp.Do(ctx, chromedp.KeyEvent(text+"\r"))) }

	u.must(chromedp.Do(ctx, chromedp.Navigate(address)))
	sees("Travel assistant", "say")
	types("A room in Lisbon from 2027-05-14 to 2027-05-17, for Ana Lopes")
	sees("Approve find_hotels?", "approval")
	approves()
	sees("Which hotel", "say")
	types("the Miradouro")
	sees("the room costs €384.00", "approval")
	u.must(chromedp.Do(ctx, chromedp.Navigate(address))) // Nothing but the thread's id outlives this.
	sees("Casa do Miradouro Azul, €384.00", "approval")
	if folder := os.Getenv("WEIR_TEST_SCREENSHOTS"); folder != "" {
		picture, _ := chromedp.Run(ctx, chromedp.FullScreenshot(100))
		u.must(os.WriteFile(filepath.Join(folder, "frontend.png"), picture, 0o600))
	}
	u.wantReservations(0)
	approves()
	sees("Done. Ana Lopes has a room", "say")
	u.wantReservations(1)
	types("What did I <b>book</b>?")
	sees("What did I <b>book</b>?\n\nAna Lopes has a room", "say")
}
