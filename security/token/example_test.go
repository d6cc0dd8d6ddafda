package token_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"

	"github.com/weir/weir/security/authserver"
	"github.com/weir/weir/security/token"
)

// One service guards a route, and another calls it.
func Example() {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	authURL, secret, stop := startAuth(authserver.Client{ID: "booking-agent", Scopes: []string{"search:invoke"}})
	defer stop()

	verifier, err := token.NewVerifier(ctx, token.VerifierConfig{AuthURL: authURL})
	if err != nil {
		panic(err)
	}
	hello := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		caller, _ := token.CallerFrom(r.Context())
		fmt.Fprintln(w, "hello,", caller.Subject)
	})
	mux := http.NewServeMux()
	mux.Handle("GET /hello", verifier.Require("search", "search:invoke", hello))

	search := httptest.NewServer(mux)
	defer search.Close()

	source := token.NewSource(token.Credentials{AuthURL: authURL, ClientID: "booking-agent", ClientSecret: secret})
	resp, err := source.Client("search", "search:invoke").Get(search.URL + "/hello")
	if err != nil {
		panic(err)
	}
	defer resp.Body.Close()
	must(io.Copy(os.Stdout, resp.Body))
	// Output: hello, booking-agent
}

func ExampleSource_Grant() {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	authURL, secret, stop := startAuth(authserver.Client{ID: "alice", Scopes: []string{token.ScopeDecide}})
	defer stop()
	source := token.NewSource(token.Credentials{AuthURL: authURL, ClientID: "alice", ClientSecret: secret})
	verifier := must(token.NewVerifier(ctx, token.VerifierConfig{AuthURL: authURL}))

	decision := token.Decision{Run: "trip-1", Approval: "a1", Approve: true}
	grant, err := source.Grant(ctx, decision)
	if err != nil {
		panic(err)
	}
	approver, err := verifier.VerifyGrant(ctx, grant, decision)
	fmt.Println(approver.Subject, err)

	decision.Approval = "a2"
	_, err = verifier.VerifyGrant(ctx, grant, decision)
	fmt.Println(err)
	// Output:
	// alice <nil>
	// the grant is for another run, approval or decision
}

// startAuth runs an auth service with one client.
func startAuth(client authserver.Client) (url, secret string, stop func()) {
	dir := must(os.MkdirTemp("", "auth"))
	folder := must(authserver.Open(dir))
	must(folder.GenerateKey())
	server := httptest.NewServer(must(authserver.NewHandler(folder, authserver.Config{Logger: quiet})))
	return server.URL, must(folder.AddClient(client)), func() {
		server.Close()
		check(os.RemoveAll(dir))
	}
}
