//go:build linux

package deploy_test

import (
	"crypto/x509"
	"encoding/pem"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir/weir/internal/testenv"
	"github.com/weir/weir/security/authserver"
	"github.com/weir/weir/security/token"
	"github.com/weir/weir/starter"
)

// weirIn returns a function that starts weir on one data folder. Leading words with = are settings.
func weirIn(t *testing.T, env ...string) func(line string) *process {
	env = append(env, "WEIR_DATA_DIR="+t.TempDir())
	return func(line string) *process {
		words, env := strings.Fields(line), env[:len(env):len(env)]
		for ; strings.Contains(words[0], "="); words = words[1:] {
			env = append(env, words[0])
		}
		return launch(t, command(env, append([]string{testenv.Binary(t)}, words...)...))
	}
}

func TestCommandsSayWhatIsWrong(t *testing.T) {
	t.Parallel()
	weir := weirIn(t)
	identity := "WEIR_AUTH_URL=" + newSite(t).URL + " WEIR_CLIENT_ID=a WEIR_CLIENT_SECRET=b "
	const worker = "worker --listen 127.0.0.1:0 "
	for _, row := range []struct {
		line   string
		status int
		says   string
	}{
		{"auth serve --listen 127.0.0.1:0", 1, "weir auth keygen"},
		{"auth serve --listen 8081", 2, "HOST:PORT"},
		{"auth serve --tls-cert auth.crt", 2, "--tls-key"},
		{"auth client add shop", 2, "--scope"},
		{"auth client add shop --scope a --clearance secret", 2, "user_identity"},
		{"auth revoke", 2, "--client NAME or --token JTI"},
		{"auth revoke --client nobody", 2, "weir auth client list"},
		{"supplier --listen 127.0.0.1:0", 2, "WEIR_AUTH_URL"},
		{"worker", 2, "-f"},
		{worker + "boking", 2, "booking"},
		{worker + "triage triage", 2, "two graphs"},
		{worker + "search", 2, "search-agent"},
		{identity + worker + "search", 2, "--supplier"},
		{identity + worker + "booking --peer search=search:8080", 2, "--peer search"},
		{identity + "WEIR_CLIENT_SECRET_FILE=secret " + worker + "search", 2, "keep one"},
		{worker + "triage", 1, "weir dev"},
	} {
		if p := weir(row.line); p.status() != row.status || !strings.Contains(p.logged(), row.says) {
			t.Errorf("weir %s: got %d %s, want %d and %q", row.line, p.status(), p.logged(), row.status, row.says)
		}
	}
}

// Every connection here is TLS from a private CA, and the worker starts before Temporal answers.
func TestServicesOverTLS(t *testing.T) {
	t.Parallel()
	lender := httptest.NewTLSServer(nil) // Lends its certificate for 127.0.0.1, and a client that trusts it.
	defer lender.Close()
	dir, pair := t.TempDir(), lender.TLS.Certificates[0]
	write := func(name string, data []byte) string {
		check(os.WriteFile(filepath.Join(dir, name), data, 0o600))
		return filepath.Join(dir, name)
	}
	cert := write("cert", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Certificate[0]}))
	key := write("key", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(pair.PrivateKey))}))
	weir, serving := weirIn(t, "SSL_CERT_FILE="+cert), " --listen 127.0.0.1:0 --tls-cert "+cert+" --tls-key "+key

	weir("auth keygen").output()
	agent := weir("auth client add search-agent --scope hotels:read --scope flights:read").output()
	auth := weir("auth serve" + serving).url()
	shop := decode[map[string]string](weir("auth client add shop --scope search:invoke --json").output())
	weir("auth rotate").output()
	if clients := decode[[]authserver.Client](weir("auth client list --json").output()); len(clients) != 2 || !strings.HasPrefix(auth, "https://") {
		t.Fatalf("%s has the clients %+v", auth, clients)
	}
	supplier := weir("WEIR_AUTH_URL=" + auth + " supplier" + serving).url()
	gate := must(net.Listen("tcp", "127.0.0.1:0"))
	defer gate.Close()
	worker := weir("TEMPORAL_ADDRESS=" + gate.Addr().String() + " WEIR_DATABASE_URL=" + dir + "/weir.db WEIR_AUTH_URL=" + auth + " WEIR_CLIENT_ID=search-agent" +
		" WEIR_CLIENT_SECRET_FILE=" + write("secret", []byte("\ufeff"+agent+"\r\n\r\n")) + " worker search --supplier " + supplier + serving)
	_, temporal := testenv.Temporal(t)
	go func() {
		for conn, err := gate.Accept(); err == nil; conn, err = gate.Accept() {
			if !strings.Contains(worker.logged(), "waiting for a service") {
				conn.Close()
			} else if server, err := net.Dial("tcp", temporal); err == nil {
				go func() { _, _ = io.Copy(server, conn); server.Close() }()
				go func() { _, _ = io.Copy(conn, server); conn.Close() }()
			}
		}
	}()

	client := token.NewSource(token.Credentials{AuthURL: auth, ClientID: shop["client_id"], ClientSecret: shop["client_secret"], HTTPClient: lender.Client()}).Client("search")
	request := string(must(os.ReadFile(filepath.Join(testenv.Root(), "examples", "search.json"))))
	api, location, body := worker.url(), "", ""
	eventually(t, "the search", func() bool {
		req := must(http.NewRequest(http.MethodPost, api+"/search/invoke", strings.NewReader(request)))
		if location != "" {
			req = must(http.NewRequest(http.MethodGet, api+location, nil))
		}
		resp, err := client.Do(req)
		check(err)
		defer resp.Body.Close()
		location, body = resp.Header.Get("Location"), string(must(io.ReadAll(resp.Body)))
		return location == ""
	})
	if decode[starter.Run](body).Status != starter.Completed || !strings.Contains(body, `"found":true`) {
		t.Errorf("the search gave %s", body)
	}
	worker.awaitLog("offline model, which")
	worker.terminate()
	worker.awaitLog("draining")
}
