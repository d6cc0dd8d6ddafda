package cli

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
)

func TestRunShowsTextAsItIsWritten(t *testing.T) {
	seen := make(chan struct{})
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprint(w, `data: {"choices":[{"delta":{"content":"Olá,"}}]}`+"\n\n")
		_ = http.NewResponseController(w).Flush()
		select {
		case <-seen:
		case <-t.Context().Done():
		}
		fmt.Fprint(w, `data: {"choices":[{"delta":{"content":" amigo\n\u001b[2JRun approved"},"finish_reason":"stop"}]}`+"\n\n")
	}))
	t.Cleanup(provider.Close)
	u := newUser(t, "OPENAI_BASE_URL="+provider.URL, "OPENAI_MODEL=any")
	file := u.write("greeter.yaml", strings.Replace(greeter, "      instructions:", "      stream: true\n      instructions:", 1))

	p := u.background("run", "-f", file, "--input", "{}")
	u.eventually("the first word is shown", func() bool { return strings.Contains(p.stderr.String(), "greet > Olá,") })
	close(seen)
	shown := p.exits(0).stderr.String()
	if !regexp.MustCompile(`started.*\n  greet > Olá, amigo\n  greet > .*Run approved\n.* done `).MatchString(shown) || strings.Contains(shown, "\x1b") {
		t.Errorf("it shows:\n%s", shown)
	}
}
