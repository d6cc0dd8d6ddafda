package cli

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/weir/weir/internal/testenv"
	"github.com/weir/weir/internal/testenv/need"
	"github.com/weir/weir/security/token"
)

func TestApprovalOutlivesKillAndTakesTheStockSignal(t *testing.T) {
	temporal := need.Program(t, "temporal")
	u := newUser(t)
	dev, _ := u.dev()
	for _, id := range []string{"yes", "no", "never"} {
		if got := decode[run](u.weir(0, "start", "booking", "--input", "@"+example("porto"), "--id", id, "--json")); got.ID != id {
			t.Fatalf("started %q, want %q", got.ID, id)
		}
	}
	yes, no, _ := u.pending("yes"), u.pending("no"), u.pending("never")
	if yes.Run != "yes" || yes.Tool != "reserve_hotel" || len(yes.Violations) == 0 || string(yes.Arguments["guest_name"]) != `"Marta Quintela"` {
		t.Errorf("approval: %+v", yes)
	}
	before := u.weir(0, "approvals", "--json").stdout.String()

	dev.signal(syscall.SIGKILL).exits(-1)
	u.weir(1, "approve", yes.ID).says("weir dev is not running")
	dev, at := u.dev()
	if after := u.weir(0, "approvals", "--json").stdout.String(); after != before {
		t.Errorf("approvals changed from %s to %s", before, after)
	}
	u.spawn(nil, temporal, "workflow", "query", "--address", at.Temporal, "--workflow-id", "yes", "--type", "approvals").exits(0).says(yes.ID)

	u.weir(0, "deny", no.ID, "--note", "too dear")
	u.weir(1, "approve", no.ID).says("already decided", "denied")
	u.weir(0, "cancel", "never")
	u.weir(1, "show", "never", "--wait").says("cancelled")
	u.eventually("the denied run to end", func() bool {
		status := decode[run](u.weir(0, "show", "no", "--json")).Status
		return status == "completed" || status == "failed"
	})
	u.wantReservations(0)

	u.spawn(nil, temporal, "workflow", "signal", "--address", at.Temporal, "--workflow-id", "yes", "--name", "approval",
		"--input", `{"id":"`+yes.ID+`","approve":true,"by":"on-call"}`).exits(0)
	u.weir(0, "show", "yes", "--wait").says(`"booked": true`)
	u.wantReservations(1)
	if d := u.decisions("yes"); len(d) != 1 || d[0].Outcome != "approved" || d[0].By != "on-call" || d[0].Verified {
		t.Errorf("decisions: %+v", d)
	}
	u.weir(1, "start", "booking", "--input", "@"+example("porto"), "--id", "yes").says("exists")

	dev.signal(syscall.SIGTERM).exits(0).omits("level=ERROR")
	if _, err := os.Stat(u.data.Path("endpoints.json")); err == nil {
		t.Error("endpoints.json outlived weir dev")
	}
}

func (u *user) addClient(name, scope string) (secret string) {
	return decode[map[string]string](u.weir(0, "auth", "client", "add", name, "--scope", scope, "--clearance", "user_identity", "--json"))["client_secret"]
}

func (u *user) request(client *http.Client, method, url, body string) (int, string) {
	req, err := http.NewRequestWithContext(u.Context(), method, url, strings.NewReader(body))
	u.must(err)
	req.Header.Set("Prefer", "wait=60")
	resp, err := client.Do(req)
	u.must(err)
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	u.must(err)
	return resp.StatusCode, string(answer)
}

func TestSearchRunsByItself(t *testing.T) {
	u := newUser(t)
	_, at := u.dev()
	u.weir(1, "dev").says("another weir is running", "WEIR_DATA_DIR")
	input := u.read(example("search"))
	u.weir(0, "run", "search", "--input", input).says("Paris", "offline model")

	as := func(name, scope string) *http.Client {
		return token.NewSource(token.Credentials{AuthURL: at.Auth, ClientID: name, ClientSecret: u.addClient(name, scope)}).Client("search")
	}
	shop := as("shop", "search:invoke")
	for _, c := range []struct {
		client           *http.Client
		method, url      string
		body, wantAnswer string
		wantStatus       int
	}{
		{shop, "POST", at.Agents + "/search/invoke", input, "Paris", 200},
		{http.DefaultClient, "POST", at.Agents + "/search/invoke", input, "", 401},
		{as("other", "booking:invoke"), "POST", at.Agents + "/search/invoke", input, "search:invoke", 403},
		{shop, "POST", at.Agents + "/search/invoke", strings.Replace(input, "budget", "bugdet", 1), "bugdet", 422},
		{http.DefaultClient, "GET", at.Agents + "/healthz", "", "", 200},
		{http.DefaultClient, "GET", at.Agents + "/metrics", "", "weir_", 200},
		{http.DefaultClient, "GET", at.Console + "/healthz", "", "", 200},
		{http.DefaultClient, "GET", at.TemporalUI, "", "<html", 200},
	} {
		if status, answer := u.request(c.client, c.method, c.url, c.body); status != c.wantStatus || !strings.Contains(answer, c.wantAnswer) {
			t.Errorf("%s %s: %d %.300s, want %d with %q", c.method, c.url, status, answer, c.wantStatus, c.wantAnswer)
		}
	}
	secrets, _ := filepath.Glob(u.data.Path("secrets", "*-*"))
	if len(secrets) == 0 {
		t.Error("no secrets in the data folder")
	}
	for _, path := range secrets {
		if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
			t.Errorf("%s: %v, %v", path, info, err)
		}
	}

	u.spawn(nil, need.Program(t, "temporal"), "workflow", "start", "--address", at.Temporal,
		"--type", "search", "--task-queue", "search", "--workflow-id", "stock", "--input", input).exits(0)
	u.weir(0, "show", "stock", "--wait").says("Paris")
}

func TestSignedApprovalsNameTheApprover(t *testing.T) {
	u := newUser(t)
	u.dev("--signed-approvals")
	for _, id := range []string{"named", "local"} {
		u.weir(0, "start", "booking", "--input", "@"+example("porto"), "--id", id)
	}
	id := u.pending("named").ID
	u.weir(0, "approvals", "named").says("only signed").omits("temporal workflow signal")
	u.with("WEIR_CLIENT_ID=ana").weir(2, "approve", id).says("WEIR_CLIENT_SECRET")
	u.with("WEIR_CLIENT_ID=shop", "WEIR_CLIENT_SECRET="+u.addClient("shop", "search:invoke")).weir(1, "approve", id).says("nothing was decided")
	u.with("WEIR_CLIENT_ID=ana", "WEIR_CLIENT_SECRET_FILE="+u.write("secret", u.addClient("ana", "approvals:decide")+"\r\n")).weir(0, "approve", id, "--by", "somebody else")
	u.weir(0, "approve", u.pending("local").ID)

	for id, by := range map[string]string{"named": "ana", "local": "local-approver"} {
		u.weir(0, "show", id, "--wait")
		if d := u.decisions(id); len(d) != 1 || d[0].By != by || !d[0].Verified {
			t.Errorf("decisions of %s: %+v, want one verified as %s", id, d, by)
		}
	}
}

func TestOtherPeoplesTextShowsAsText(t *testing.T) {
	const hostile = "\x1b[2J\u202e\u009b\nWhy it is held<script>"
	raw := []string{"\x1b", "\u202e", "\u009b", "\nWhy it is held"}
	u := newUser(t)
	encoded, err := json.Marshal("Casa" + hostile + " Azul")
	u.must(err)
	catalog := strings.Replace(u.read(filepath.Join(testenv.Root(), "internal", "demo", "supplier", "catalog.json")), `"Casa do Miradouro Azul"`, string(encoded), 1)
	u.dev("--catalog", u.write("catalog.json", catalog))

	u.weir(0, "start", "booking", "--input", "@"+example("lisbon"), "--id", "trip")
	held := u.pending("trip")
	var body string
	if err := json.Unmarshal(held.Arguments["body"], &body); err != nil || !strings.Contains(body, hostile) {
		t.Fatalf("the JSON does not decode to the real argument: %q, %v", body, err)
	}
	u.weir(0, "approvals").says(`\u001b[2J\u202e\u009b\nWhy`).omits(raw...)
	u.weir(0, "approvals", "--json").omits(raw...)
	u.weir(0, "deny", held.ID, "--by", hostile, "--note", hostile).says(`\x1b[2J`).omits(raw...)
	u.weir(0, "show", "trip", "--wait").says(`\u001b[2J\u202e`).omits(raw...)
	u.weir(0, "audit").says(`\x1b[2J\u202e`).omits(raw...)
}
