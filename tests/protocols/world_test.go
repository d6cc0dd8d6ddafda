// Package protocols_test holds every protocol by which a graph is called to the same rules of access.
package protocols_test

import (
	"context"
	"crypto/rand"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/testenv"
	"github.com/weir/weir/security"
	"github.com/weir/weir/security/authserver"
	"github.com/weir/weir/security/token"
	"github.com/weir/weir/starter"
	"github.com/weir/weir/worker"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const (
	secret   = "account-4711"
	question = "Which colour?"
)

type note struct {
	Text string `json:"text"`
}

type record struct {
	Text    string `json:"text"`
	Account string `json:"account" weir:"private"`
}

// A world is an auth service and a worker, which serves two graphs in every protocol. Both take a
// note. The graph desk answers with its text and the private secret; quiz asks the question, and gives the answer.
type world struct {
	url    string
	auth   string
	folder *authserver.Folder
	client *starter.Client
	config worker.Config
	graphs []graph.Any
	// calls counts those of the desk's tool.
	calls atomic.Int32
}

func newWorld(t *testing.T) *world {
	quiet := slog.New(slog.DiscardHandler)
	w := &world{folder: must(authserver.Open(t.TempDir())), client: testenv.Client(t, "")}
	must(w.folder.GenerateKey())
	w.auth = serve(t, must(authserver.NewHandler(w.folder, authserver.Config{Logger: quiet})))

	look := graph.Tool("look", "Look a note up.", func(_ context.Context, n note) (record, error) {
		w.calls.Add(1)
		return record{n.Text, secret}, nil
	}, graph.AcceptsUntrusted(), graph.Returns(security.Trusted, security.Public))
	w.graphs = []graph.Any{
		must(graph.New[note, record]("desk", graph.Input(security.Untrusted), graph.Step("find", look, graph.With("text", "input.text")))),
		must(graph.New[note, string]("quiz", graph.Input(security.Untrusted), graph.Step("ask", graph.AskUser(0), graph.Literal("question", question)))),
	}
	w.config = worker.Config{
		Client: w.client, Protocols: served, Logger: quiet,
		Verifier: must(token.NewVerifier(t.Context(), token.VerifierConfig{AuthURL: w.auth, Logger: quiet})),
	}
	testenv.Host(t, w.config, w.graphs...)
	w.url = serve(t, must(worker.Handler(w.config, w.graphs...)))
	return w
}

func serve(t *testing.T, h http.Handler) string {
	server := httptest.NewServer(h)
	t.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	return server.URL
}

// caller returns a new client of one graph.
func (w *world) caller(t *testing.T, graph string, clearance security.Confidentiality, scopes ...string) caller {
	id := "app-" + strings.ToLower(rand.Text())
	secret := must(w.folder.AddClient(authserver.Client{ID: id, Scopes: scopes, Clearance: clearance}))
	source := token.NewSource(token.Credentials{AuthURL: w.auth, ClientID: id, ClientSecret: secret})
	return caller{T: t, base: w.url + "/" + graph, bearer: must(source.Token(t.Context(), graph))}
}

// runs returns all runs, the newest first.
func (w *world) runs(t *testing.T) []starter.Run {
	return must(w.client.Runs(t.Context(), starter.Filter{}))
}

// A caller sends requests to one graph.
type caller struct {
	*testing.T
	base, bearer string
}

// do sends a request to a path below the graph, and reads the whole answer. Headers are names and values in turn.
func (c caller) do(method, path, body string, headers ...string) reply {
	c.Helper()
	req := must(http.NewRequestWithContext(c.Context(), method, c.base+path, strings.NewReader(body)))
	req.Header.Set("Content-Type", "application/json")
	if len(body) > 1<<20 { // Or a refusal may cut the connection before it is read.
		req.Header.Set("Expect", "100-continue")
	}
	if c.bearer != "" {
		req.Header.Set("Authorization", "Bearer "+c.bearer)
	}
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		c.Fatal(err)
	}
	defer resp.Body.Close()
	return reply{status: resp.StatusCode, refused: resp.StatusCode >= 400, body: string(must(io.ReadAll(resp.Body)))}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
