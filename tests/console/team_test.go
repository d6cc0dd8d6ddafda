package console

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"go.temporal.io/sdk/client"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/app/console"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/testenv"
	"github.com/weir/weir/internal/testenv/need"
	"github.com/weir/weir/security"
	"github.com/weir/weir/security/authserver"
	"github.com/weir/weir/security/token"
	"github.com/weir/weir/starter"
	"github.com/weir/weir/worker"
)

type payment struct {
	Cents int `json:"cents"`
}

func refundCheck(_ context.Context, p payment) (graph.Verdict, error) {
	switch {
	case p.Cents > 50000:
		return graph.AskApprovers("over 500", graph.Role("finance"), graph.TwoPeople()), nil
	case p.Cents > 5000:
		return graph.AskApprovers("over 50", graph.Role("finance")), nil
	}
	return graph.Allow(), nil
}

// A team is a world that pays refunds. Its inbox is two instances, which take turns at each request.
type team struct {
	*world
	database  string
	refunds   *graph.Graph[payment, payment]
	stop      func()
	paid      atomic.Int32
	instances [2]atomic.Pointer[console.Console]
}

func newTeam(t *testing.T, database string, tokenLifetime time.Duration) *team {
	w := &team{world: newWorldOn(t, database), database: database}
	auth := httptest.NewServer(must(authserver.NewHandler(w.folder, authserver.Config{TokenLifetime: tokenLifetime, Logger: quiet})))
	t.Cleanup(auth.Close)
	var requests atomic.Int64
	site := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) { w.instances[requests.Add(1)%2].Load().ServeHTTP(rw, r) }))
	t.Cleanup(site.Close)
	w.authURL, w.url = auth.URL, site.URL
	w.restart()

	pay := func(_ context.Context, p payment) (payment, error) { w.paid.Add(1); return p, nil }
	refund := graph.Tool("refund", "Pay money back.", pay, graph.Check(refundCheck), graph.Approvers(graph.NotStarter()))
	w.refunds = must(graph.New[payment, payment]("refunds", graph.Input(security.Trusted), graph.Step("pay", refund, graph.With("cents", "input.cents"))))
	w.restartWorker()
	return w
}

func (w *team) restartWorker() {
	if w.stop != nil {
		w.stop()
	}
	w.stop = w.host(worker.Config{TaskQueue: wire.Digest(w.database)}, w.refunds)
}

// restart replaces both instances with ones that share nothing but the database.
func (w *team) restart() {
	for i := range w.instances {
		c := must(starter.New(w.t.Context(), starter.Config{Temporal: temporal, Namespace: client.DefaultNamespace, DatabaseURL: w.database}))
		w.t.Cleanup(func() { _ = c.Close() })
		w.instances[i].Store(must(console.New(console.Config{Client: c, AuthURL: w.authURL, Verifier: w.verifier, URL: w.url, Logger: quiet})))
	}
}

func (w *team) refund(cents int) starter.Approval {
	return w.waiting(must(starter.Start(w.t.Context(), w.client, w.refunds, payment{cents}, starter.StartedBy("shop"))).ID)
}

// wantLog waits until the audit log has just these decisions of people. A name that is not verified ends in a question mark.
func (w *team) wantLog(run string, want ...string) {
	w.t.Helper()
	var got []string
	eventually(w.t, "the audit log", func() bool {
		got = nil
		for _, r := range must(w.client.Audit(w.t.Context(), run, time.Time{})) {
			if r.By != "" {
				got = append(got, strings.TrimSpace(r.By+map[bool]string{false: "?"}[r.Verified]+" "+r.Outcome+" "+r.Why))
			}
		}
		return len(got) >= len(want)
	})
	if got, want := strings.Join(got, "\n"), strings.Join(want, "\n"); got != want {
		w.t.Errorf("the audit log has\n%s\nwant\n%s", got, want)
	}
}

// A terminal runs weir as one user.
type terminal struct {
	t   testing.TB
	env []string
}

func (w *team) terminal(env ...string) terminal {
	return terminal{w.t, append(env, "HOME="+w.t.TempDir(), "TEMPORAL_ADDRESS="+server.Address, "WEIR_DATABASE_URL="+w.database, "WEIR_AUTH_URL="+w.authURL)}
}

func (u terminal) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(u.t.Context(), testenv.Binary(u.t), args...)
	cmd.Env = u.env
	return cmd
}

// weir returns all that a command prints. It must exit with the given status.
func (u terminal) weir(status int, args ...string) string {
	u.t.Helper()
	cmd := u.command(args...)
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != status {
		u.t.Fatalf("weir %s: %v, want status %d:\n%s", args, err, status, out)
	}
	return string(out)
}

// firstLine returns the first line that has the given text, and discards the rest as it comes.
func firstLine(t testing.TB, from io.Reader, text string) string {
	for lines := bufio.NewScanner(from); lines.Scan(); {
		if strings.Contains(lines.Text(), text) {
			go func() { _, _ = io.Copy(io.Discard, from) }()
			return strings.TrimSpace(lines.Text())
		}
	}
	t.Fatalf("it ended without printing %q", text)
	return ""
}

// A provider is npm's oidc-provider, at which people of the team sign in.
type provider struct {
	t      testing.TB
	issuer string
	// port is the one that weir login may listen on.
	port string
}

func (w *team) provider() provider {
	script := filepath.Join(need.NodeFolder(w.t), "provider.mjs")
	must(0, os.WriteFile(script, must(os.ReadFile("testdata/provider.mjs")), 0o600))
	free := must(net.Listen("tcp", "127.0.0.1:0"))
	defer free.Close()
	node := exec.CommandContext(w.t.Context(), "node", script, w.url+"/signin/callback", "http://"+free.Addr().String()+"/callback")
	out, _ := must(node.StdoutPipe()), must(node.StdinPipe()) // It ends when its input does.
	must(0, node.Start())
	w.t.Cleanup(func() { _ = node.Wait() })
	p := provider{t: w.t, issuer: strings.TrimPrefix(firstLine(w.t, out, "issuer http"), "issuer ")}
	_, p.port, _ = net.SplitHostPort(free.Addr().String())

	must(0, w.folder.SetProvider(authserver.Provider{Issuer: p.issuer, ClientID: "weir", ClientSecret: "provider-secret"}))
	must(0, w.folder.SetGroup(authserver.Group{Name: "staff", Scopes: []string{token.ScopeDecide}}))
	must(0, w.folder.SetGroup(authserver.Group{Name: "payments", Roles: []string{"finance"}, Clearance: security.Private}))
	p.set("groups", map[string][]string{"fay": {"staff", "payments"}})
	return p
}

func (p provider) set(name string, value any) {
	resp, err := http.Post(p.issuer+"/test", "application/json", bytes.NewReader(must(json.Marshal(map[string]any{name: value}))))
	must(0, err)
	_ = resp.Body.Close()
}

// pass takes a browser that is on its way to the provider through its pages, as fay.
func (p provider) pass(b browser) {
	p.t.Helper()
	b.until(`document.readyState == "complete" && location.origin == "` + p.issuer + `" && document.querySelector("[name=prompt]")`)
	if b.eval(`document.querySelector("[name=prompt]").value`) == "login" {
		b.do(chromedp.KeyEvent("fay\tany password\r"))
	}
	b.click("Continue")
}
