package mcptool_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/graph/mcptool"
)

func TestARequestThatIsTurnedAwayHasNotRun(t *testing.T) {
	var status, refusals, ran atomic.Int32
	arrived, release := make(chan bool), make(chan bool)
	s := connect(t, mcptool.Config{URL: rawHTTP(t, func(w http.ResponseWriter, r *http.Request, request rawRequest) bool {
		switch {
		case request.Method == "tools/list" && r.Header.Get("Mcp-Protocol-Version") != "2025-06-18":
			t.Error("a request does not name the protocol that was agreed")
		case request.Params.Name == "pid":
			arrived <- true
			<-release
		case request.Params.Name == "echo" && refusals.Add(-1) >= 0:
			if status.Load() == http.StatusTooManyRequests && refusals.Load() > 10 {
				w.Header().Set("Retry-After", "3600")
			}
			http.Error(w, "no", int(status.Load()))
			return true
		case request.Params.Name == "echo":
			ran.Add(1)
		}
		return false
	})})
	other := make(chan error)
	go func() {
		_, err := call(t.Context(), s, "pid", `{}`)
		other <- err
	}()
	<-arrived

	for _, c := range []struct {
		status, times, ran int32
		want               string
	}{
		{429, 2, 1, ""},
		{429, 100, 0, "echo was not attempted, since the MCP server answered HTTP 429"},
		{401, 1, 0, "echo was not attempted, since the MCP server answered HTTP 401"},
		{403, 1, 0, "echo was not attempted, since the MCP server answered HTTP 403"},
		{413, 1, 0, "the call was not sent"},
		{504, 1, 0, "whether it had its effect is unknown"},
	} {
		status.Store(c.status)
		refusals.Store(c.times)
		ran.Store(0)
		if r := step(t, s.Tool("echo")); !strings.Contains(r.Error, c.want) || (r.Status == "stalled") == (c.want == "") || ran.Load() != c.ran {
			t.Errorf("after %d answers of %d the tool ran %d times, and the run is %s: %s", c.times, c.status, ran.Load(), r.Status, r.Error)
		}
	}
	if close(release); <-other != nil {
		t.Error("another run's call was broken off")
	}
}

func TestAURLThatIsNoEndpointIsExplained(t *testing.T) {
	for status, wrongURL := range map[int]bool{200: true, 307: true, 404: true, 405: true, 502: false} {
		page := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Location", "/elsewhere")
			w.WriteHeader(status)
			fmt.Fprint(w, "<html>Welcome</html>")
		}))
		_, err := mcptool.Connect(t.Context(), mcptool.Config{URL: page.URL})
		page.Close()
		if want := fmt.Sprintf("HTTP %d %s, and not in MCP: give the server's streamable HTTP endpoint", status, http.StatusText(status)); err == nil || strings.Contains(err.Error(), want) != wrongURL {
			t.Errorf("HTTP %d gave %v", status, err)
		}
	}
}

// A refusal to resume an answer says nothing of the call, which had begun.
func TestARefusalAfterACallBeganLeavesItUnknown(t *testing.T) {
	s := connect(t, mcptool.Config{URL: rawHTTP(t, func(w http.ResponseWriter, r *http.Request, request rawRequest) bool {
		if r.Method == http.MethodGet {
			w.WriteHeader(http.StatusUnauthorized)
		} else if request.Method == "tools/call" {
			w.Header().Set("Content-Type", "text/event-stream")
			fmt.Fprint(w, "id: 1\nretry: 1\ndata:\n\n")
		}
		return r.Method == http.MethodGet || request.Method == "tools/call"
	})})
	if _, err := call(t.Context(), s, "echo", `{}`); !unknown(err) {
		t.Errorf("got %v", err)
	}
}

func TestArgumentsInHeadersSurviveANewConnection(t *testing.T) {
	server := mcp.NewServer(&mcp.Implementation{Name: "regions"}, nil)
	server.AddTool(&mcp.Tool{Name: "query", InputSchema: json.RawMessage(`{"type":"object","properties":{"region":{"type":"string","x-mcp-header":"Region"},` +
		`"page":{"type":"object","properties":{"n":{"type":"integer","x-mcp-header":"Page"}}}}}`)},
		func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{}, nil
		})
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true})
	var garble atomic.Bool
	var connections, headers atomic.Int32
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Mcp-Method") == "server/discover" {
			connections.Add(1)
		}
		if garble.Swap(false) {
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, "<html>")
			return
		}
		if r.Header.Get("Mcp-Param-Region") != "" {
			headers.Add(1)
		}
		handler.ServeHTTP(w, r) // It refuses a call whose headers and arguments differ.
	}))
	defer web.Close()
	s := connect(t, mcptool.Config{URL: web.URL})
	garble.Store(true)
	if _, err := call(t.Context(), s, "query", `{}`); err == nil {
		t.Fatal("the connection was not broken")
	}
	eventually(t, "a call makes a new connection", func() bool { _, err := call(t.Context(), s, "query", `{}`); return err == nil })
	for _, region := range []string{"eu", "Zürich", "a\r\nX-Admin: 1", " b"} {
		step(t, s.Tool("query"), graph.Literal("region", region), graph.Literal("page", map[string]int{"n": 2})).WantCompleted()
	}
	if connections.Load() != 2 || headers.Load() != 4 {
		t.Errorf("there were %d connections, and %d calls with the header", connections.Load(), headers.Load())
	}
}

func TestOAuthClientCredentials(t *testing.T) {
	var issued, valid atomic.Int32
	var revoked atomic.Bool
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		t.Error("a request went to an address that the author did not name")
	}))
	defer elsewhere.Close()
	auth := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch id, secret, _ := r.BasicAuth(); {
		case r.URL.Path == "/moved":
			http.Redirect(w, r, elsewhere.URL, http.StatusTemporaryRedirect)
		case revoked.Load() || id != "weir" || secret != "s3cret" || r.FormValue("scope") != "read write" || r.FormValue("audience") != "shop":
			w.WriteHeader(http.StatusUnauthorized)
			fmt.Fprint(w, `{"error":"invalid_client","error_description":"s3cret is wrong"}`)
		default:
			valid.Store(issued.Add(1))
			fmt.Fprintf(w, `{"access_token":"token-%d","token_type":"bearer","expires_in":3600}`, issued.Load())
		}
	}))
	defer auth.Close()
	config := mcptool.Config{
		OAuth: &mcptool.OAuth{TokenURL: auth.URL, ClientID: "weir", ClientSecret: "s3cret", Scopes: []string{"read", "write"}, Params: map[string]string{"audience": "shop"}},
		URL: rawHTTP(t, func(w http.ResponseWriter, r *http.Request, _ rawRequest) bool {
			if r.Header.Get("Authorization") == fmt.Sprint("Bearer token-", valid.Load()) {
				return false
			}
			w.Header().Set("WWW-Authenticate", `Bearer resource_metadata="`+elsewhere.URL+`"`)
			w.WriteHeader(http.StatusUnauthorized)
			return true
		}),
	}
	s := connect(t, config)
	if step(t, s.Tool("echo")).WantCompleted(); issued.Load() != 1 {
		t.Errorf("%d tokens were fetched, want one", issued.Load())
	}
	valid.Store(0)
	step(t, s.Tool("echo")).WantCompleted()
	if r := step(t, s.Tool("reply"), graph.Literal("error", map[string]any{"code": -32600, "message": "bad token-2"})); !strings.Contains(r.Error, "bad ${token}") {
		t.Errorf("the token was not taken out of %q", r.Error)
	}

	valid.Store(0)
	revoked.Store(true)
	if r := step(t, s.Tool("echo")); r.Status != "stalled" || !strings.Contains(r.Error, "not attempted, since the token_url answered HTTP 401 invalid_client") || strings.Contains(r.Error, "s3cret") {
		t.Errorf("with its client revoked the run is %s: %s", r.Status, r.Error)
	}
	for address, want := range map[string]string{auth.URL + "/moved": "HTTP 307", "ftp://localhost/token": "must be like https://", "": "needs a token_url"} {
		config.OAuth.TokenURL = address
		if _, err := mcptool.Connect(t.Context(), config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", address, err, want)
		}
	}
}
