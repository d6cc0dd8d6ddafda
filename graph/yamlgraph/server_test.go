package yamlgraph

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/weir/weir/internal/adapter/mcpclient/fakeserver"
	"github.com/weir/weir/weirtest"
)

const tenants = `
graph: g
input: {integrity: trusted}
mcp:
  repo:
    url: %s/mcp
    headers: {X-Tenant: "{customer}"}
    oauth: {token_url: "%[1]s/token", client_id: weir, client_secret: "${SECRET}", scopes: [repo]}
    per_owner: {from: {customer: input.customer}, list_as: {customer: nobody}, max: 1, idle: 1m}
tools:
  post_comment:
    mcp: repo
    compensate: {name: repo.delete, input: {id: args.number}}
  reply: {mcp: repo}
nodes:
  post: {tool: post_comment}
  fail: {tool: reply, literals: {with: {isError: true}}}
edges: [{from: post, to: fail}]
`

func TestACompensationReachesItsOwnersServer(t *testing.T) {
	t.Setenv("SECRET", "s3cret")
	roots := map[string]string{"nobody": t.TempDir(), "ana": t.TempDir(), "bob": t.TempDir()}
	handler := mcp.NewStreamableHTTPHandler(func(r *http.Request) *mcp.Server { return fakeserver.New(roots[r.Header.Get("X-Tenant")]) }, nil)
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch _, secret, _ := r.BasicAuth(); {
		case r.URL.Path == "/token" && secret == "s3cret" && r.FormValue("scope") == "repo":
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, `{"access_token":"granted"}`)
		case r.Header.Get("Authorization") == "Bearer granted" && roots[r.Header.Get("X-Tenant")] != "":
			handler.ServeHTTP(w, r)
		default:
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	t.Cleanup(web.Close)
	source := fmt.Sprintf(tenants, web.URL)
	g := load(t, source)
	for _, customer := range []string{"ana", "bob"} {
		r := weirtest.Run(t, g, raw(`{"customer":"`+customer+`"}`), nil)
		// The call had no number, so its compensation has no id: not a null.
		if got := fakeserver.Calls(roots[customer]); !slices.Equal(got, []string{"post_comment {}", `reply {"with":{"isError":true}}`, "repo.delete {}"}) {
			t.Errorf("the server of %s got %q, and the run is %s: %s", customer, got, r.Status, r.Error)
		}
	}

	for _, c := range [][3]string{
		{"integrity: trusted", "integrity: untrusted", ":9: mcp.repo.per_owner: the input is untrusted"},
		{"input.customer", "post.customer", "must come from the run's input"},
		{`"{customer}"`, "all", "customer is not used"},
		{"X-Tenant", "Authorization", "oauth sets the Authorization header"},
	} {
		if _, err := try(t, strings.Replace(source, c[0], c[1], 1), Offline()); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("with %s: got %v, want %q", c[1], err, c[2])
		}
	}
}
