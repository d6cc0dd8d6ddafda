package console

import (
	"crypto/sha256"
	"database/sql"
	"encoding/base64"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/testenv"
	"github.com/weir/weir/internal/testenv/need"
	"github.com/weir/weir/security"
	"github.com/weir/weir/starter"
	"github.com/weir/weir/worker"
)

// postgres returns the address of a new, empty database.
func postgres(t testing.TB) string {
	location := must(url.Parse(need.Env(t, "WEIR_TEST_POSTGRES")))
	admin, name := must(sql.Open("pgx", location.String())), "weir_"+wire.NewID()
	must(admin.ExecContext(t.Context(), "CREATE DATABASE "+name))
	t.Cleanup(func() { _, _ = admin.Exec("DROP DATABASE " + name + " WITH (FORCE)"); _ = admin.Close() })
	location.Path = name
	return location.String()
}

func TestWeirConsoleOnPostgreSQLBehindATLSProxy(t *testing.T) {
	t.Parallel()
	database := postgres(t)
	free := must(net.Listen("tcp", "127.0.0.1:0"))
	listen := free.Addr().String()
	_ = free.Close()
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: listen})
	forward.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) {
		http.Error(w, "Bad gateway", http.StatusBadGateway)
	}
	proxy := httptest.NewTLSServer(forward)
	t.Cleanup(proxy.Close)
	key := sha256.Sum256(proxy.Certificate().RawSubjectPublicKeyInfo)
	b, w := newBrowser(t, chromedp.Flag("ignore-certificate-errors-spki-list", base64.StdEncoding.EncodeToString(key[:]))), newWorldOn(t, database)
	w.url = proxy.URL

	serve := func() (kill func()) {
		cmd := exec.Command(testenv.Binary(t), "console", "--listen", listen, "--url", proxy.URL)
		cmd.Env = []string{"HOME=" + t.TempDir(), "TEMPORAL_ADDRESS=" + server.Address, "WEIR_DATABASE_URL=" + database, "WEIR_AUTH_URL=" + w.authURL}
		cmd.Stderr = t.Output()
		must(0, cmd.Start())
		kill = func() { _ = cmd.Process.Signal(os.Kill); _ = cmd.Wait() }
		t.Cleanup(kill)
		eventually(t, "weir console", func() bool {
			resp, err := proxy.Client().Get(proxy.URL + "/healthz")
			return err == nil && resp.Body.Close() == nil && resp.StatusCode == http.StatusOK
		})
		return kill
	}
	kill, g := serve(), w.stays(graph.SignedApprovals())
	w.host(worker.Config{}, g)
	all := w.queue(g, 3)

	b.signIn(w, approverNamed("alice", security.Private))
	b.want("location.protocol", "https:")
	b.fill("#q", "marta\r")
	b.see("1 found")
	b.follow("a.open")
	const note = "Rang the hotel.\nThey have a room."
	b.fill("#note", "Rang the hotel.\rThey have a room.")

	// The decision meets a dead console. After the restart the note is still there, and so is the session.
	kill()
	b.see("cannot be refreshed")
	b.follow("#approve")
	b.see("Bad gateway")
	serve()
	b.open(proxy.URL + "/approvals/" + all[1].ID)
	b.want(`document.getElementById("note").value`, note)
	b.follow("#approve")
	b.see("approved by alice")
	b.want("sessionStorage.length", "0")
	if got := must(w.client.Approval(t.Context(), all[1].ID)).Decider; got != (starter.Decider{By: "alice", Verified: true, Note: note}) {
		t.Errorf("it was decided by %+v", got)
	}

	b.open(proxy.URL)
	b.tick("#all")
	b.follow("#review")
	b.follow("#deny")
	b.see("confirmed for 2 of the 2")
	b.open(proxy.URL + "/decisions")
	wantAll(t, "the decisions", b.see("3 decided"), "approved by alice", "denied by alice", "Marta Quintela")
	w.wantEnd(all[1].Run, starter.Completed)
	b.open(proxy.URL + "/runs?only=completed")
	b.see("1 found")
	b.follow("a.open")
	wantAll(t, "the run", b.see("booking completed"), note)
}
