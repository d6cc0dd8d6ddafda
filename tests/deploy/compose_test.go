//go:build unix

package deploy_test

import (
	"encoding/json"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/weir/weir/internal/testenv"
	"github.com/weir/weir/security/token"
	"github.com/weir/weir/starter"
	"github.com/weir/weir/worker"
)

func decode[T any](data string) (v T) {
	check(json.Unmarshal([]byte(data), &v))
	return v
}

// secrets returns the contents of the files that the first start made.
func (e *engine) secrets() map[string]string {
	files := map[string]string{}
	for _, path := range append(must(filepath.Glob(e.volumes+"/*-secret/*")), must(filepath.Glob(e.volumes+"/auth/*.pem"))...) {
		if mode := must(os.Stat(path)).Mode(); mode != fs.FileMode(0o600) {
			e.Errorf("%s has the mode %s", path, mode)
		}
		files[strings.TrimPrefix(path, e.volumes+"/")] = strings.TrimSpace(string(must(os.ReadFile(path))))
	}
	return files
}

func TestComposeBooksATrip(t *testing.T) {
	t.Parallel()
	e := newEngine(t)
	e.replicas = map[string]int{"booking": 2, "search": 2}
	// One worker of each graph dies after the supplier has acted, and before it hears of that.
	var searching, reserving sync.Once
	e.answered = func(from *process, service string, r *http.Request) {
		if service == "supplier" && r.URL.Path == "/hotels" {
			searching.Do(from.kill)
		} else if service == "supplier" && r.Method == http.MethodPost {
			reserving.Do(from.kill)
		}
	}
	var notices sync.Map // by link
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var n worker.Notice
		if json.NewDecoder(r.Body).Decode(&n) == nil {
			notices.Store(n.URL, n)
		}
	}))
	defer receiver.Close()
	e.shell = map[string]string{"WEIR_WEBHOOK_URL": receiver.URL, "WEIR_WEBHOOK_SECRET": strings.Repeat("test", 8)}
	for name := range e.services {
		e.up(name)
	}

	// A second start changes no secret.
	secrets := e.secrets()
	for _, step := range []string{"secrets", "databases", "temporal-namespace"} {
		e.exec(step, nil, e.services[step].Command...).output()
	}
	if len(secrets) != 6 || !maps.Equal(secrets, e.secrets()) {
		t.Fatalf("%d secrets were made, and a second start may not change them", len(secrets))
	}
	store := must(pgx.ParseConfig(secrets["store-secret/url"]))
	store.Database = "temporal"
	if _, err := pgx.ConnectConfig(t.Context(), store); err == nil || !strings.Contains(err.Error(), "permission denied") {
		t.Errorf("the store's role at Temporal's database: %v", err)
	}

	// From here, the commands are those of docs/operating.md.
	secret := e.exec("auth", nil, "auth", "client", "add", "on-call", "--scope", "approvals:decide", "--clearance", "user_identity").output()
	request := string(must(os.ReadFile(filepath.Join(testenv.Root(), "examples", "porto.json"))))
	id := e.exec("console", nil, "start", "booking", "--input", request).output()
	var approvals []starter.Approval
	eventually(t, "the reservation to wait", func() bool {
		approvals = decode[[]starter.Approval](e.exec("console", nil, "approvals", "--json").output())
		return len(approvals) > 0
	})
	if a := approvals[0]; a.Tool != "reserve_hotel" || !a.Signed || e.exec("console", nil, "approve", a.ID).status() == 0 {
		t.Fatalf("an unsigned decision passed, or the approval is not the reservation's: %+v", a)
	}
	eventually(t, "a notice that links to the inbox", func() bool {
		_, sent := notices.Load("http://localhost:8234/approvals/" + approvals[0].ID)
		return sent
	})
	signed := e.exec("console", []string{"WEIR_CLIENT_ID=on-call", "WEIR_CLIENT_SECRET=" + secret}, "approve", approvals[0].ID, "--json")
	if a := decode[starter.Approval](signed.output()); a.By != "on-call" || !a.Verified {
		t.Errorf("the decision was recorded as %+v", a.Decider)
	}
	if run := decode[starter.Run](e.exec("console", nil, "show", id, "--wait", "--json").output()); run.Status != starter.Completed {
		t.Fatalf("the trip ended as %+v", run)
	}
	if len(e.live("booking")) != 1 || len(e.live("search")) != 1 {
		t.Fatal("no worker was killed")
	}
	booking := token.NewSource(token.Credentials{AuthURL: e.live("auth")[0].url(), ClientID: "booking-agent", ClientSecret: secrets["booking-secret/secret"]})
	sold := send(e.live("supplier")[0].url(), "GET /reservations", must(booking.Token(t.Context(), "supplier")), "").body
	if got := decode[[]map[string]any](sold); len(got) != 1 || got[0]["guest_name"] != "Marta Quintela" || got[0]["status"] == "cancelled" {
		t.Errorf("the supplier holds %s, want one reservation", sold)
	}
	if metrics := send(e.live("booking")[0].url(), "GET /metrics", "", "").body; !strings.Contains(metrics, "\nweir_") {
		t.Errorf("the metrics are %.300s", metrics)
	}

	// A leaked secret is revoked, and stays so across a start until it is renewed.
	signsIn := func(secret string) bool {
		_, err := token.NewSource(token.Credentials{AuthURL: e.live("auth")[0].url(), ClientID: "search-agent", ClientSecret: secret}).Token(t.Context(), "")
		return err == nil
	}
	e.exec("auth", nil, "auth", "revoke", "--client", "search-agent").output()
	e.exec("secrets", nil, e.services["secrets"].Command...).output()
	if signsIn(secrets["search-secret/secret"]) {
		t.Error("a start let a revoked client back in")
	}
	e.exec("secrets", nil, "deploy", "secrets", "/secrets", "--renew", "search-agent").output()
	if signsIn(secrets["search-secret/secret"]) || !signsIn(e.secrets()["search-secret/secret"]) {
		t.Error("after renewal, only the new secret should work")
	}

	for name, all := range e.running {
		for _, p := range all {
			if p.alive() {
				p.terminate()
			}
			for _, hidden := range []string{secret, secrets["booking-secret/secret"], secrets["search-secret/secret"], store.Password, "eyJ", "Quintela"} {
				if strings.Contains(p.logged(), hidden) {
					t.Errorf("%s logged %s", name, hidden)
				}
			}
		}
	}
}
