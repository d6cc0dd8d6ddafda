package console

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/weir/weir/internal/testenv/need"
)

// A browser is one tab of a Chromium that can reach only this machine's loopback.
type browser struct {
	t   testing.TB
	ctx context.Context
}

func newBrowser(t testing.TB, flags ...chromedp.ExecAllocatorOption) browser {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(need.Program(t, "chromium")), chromedp.WSURLReadTimeout(patience),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), // Chromium has no sandbox for root.
		chromedp.Flag("disable-background-networking", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("force-prefers-reduced-motion", true), chromedp.Flag("no-proxy-server", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	ctx, cancel := context.WithTimeout(context.Background(), 3*patience)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, append(options, flags...)...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	b := browser{t, ctx}
	b.do(chromedp.EmulateViewport(1280, 800))
	return b
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
}

// eval gives "" while there is no page to ask.
func (b browser) eval(expression string) string {
	value, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	return value
}

func (b browser) text() string { return b.eval("document.body.innerText") }

func (b browser) until(expression string) {
	b.t.Helper()
	for end := time.Now().Add(patience); b.eval("Boolean("+expression+")") != "true"; time.Sleep(100 * time.Millisecond) {
		if time.Now().After(end) {
			b.t.Fatalf("gave up waiting for %s, on a page that says:\n%s", expression, b.text())
		}
	}
}

// see waits for a loaded page to show a text, and returns all that it shows.
func (b browser) see(text string) string {
	b.t.Helper()
	b.until(fmt.Sprintf(`document.readyState == "complete" && document.body.innerText.includes(%q)`, text))
	return b.text()
}

// tabTo presses Tab until the element with the focus has the given text.
func (b browser) tabTo(text string) {
	b.t.Helper()
	for range 30 {
		if b.eval(`(document.activeElement.labels?.[0] ?? document.activeElement).innerText.split(" (")[0]`) == text {
			return
		}
		b.do(chromedp.KeyEvent("\t"))
	}
	b.t.Fatalf("Tab never reaches %q", text)
}

func (b browser) press(text string) {
	b.t.Helper()
	b.tabTo(text)
	b.do(chromedp.KeyEvent("\r"))
}

// click clicks the last visible control with the given text.
func (b browser) click(text string) {
	b.t.Helper()
	control := fmt.Sprintf(`[...document.querySelectorAll("button, a, [role=menuitem], [role=option]")].findLast(e => e.checkVisibility() && !e.disabled && e.innerText.trim() == %q)`, text)
	b.until(control)
	b.eval(control + ".click()")
}

// fits checks that the page needs no sideways scrolling, on a desktop or a
// phone, and that a page of the inbox is accessible on both. With WEIR_TEST_SCREENSHOTS set to a folder, it saves both views there.
func (b browser) fits(name string) {
	b.t.Helper()
	for _, view := range []struct {
		width  int64
		scheme string
	}{{375, "dark"}, {1280, "light"}} {
		b.do(chromedp.EmulateViewport(view.width, 800))
		must(chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: view.scheme}}}))
		b.until(fmt.Sprintf("innerWidth == %d && document.documentElement.scrollWidth <= innerWidth", view.width))
		if b.eval(`document.body.hasAttribute("data-who")`) == "true" {
			b.accessible(fmt.Sprint(name, " at ", view.width))
		}
		if dir := os.Getenv("WEIR_TEST_SCREENSHOTS"); dir != "" {
			time.Sleep(time.Second) // For the Temporal UI's animations.
			path := filepath.Join(dir, fmt.Sprintf("%s-%d.png", strings.ReplaceAll(name, " ", "-"), view.width))
			if err := os.WriteFile(path, must(chromedp.Run(b.ctx, chromedp.FullScreenshot(100))), 0o600); err != nil {
				b.t.Fatal(err)
			}
		}
	}
}
