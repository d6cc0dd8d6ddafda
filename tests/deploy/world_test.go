// Package deploy_test tests Weir as separate services: the HTTP API between graphs, and the compose file.
package deploy_test

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/testenv"
	"github.com/weir/weir/security"
	"github.com/weir/weir/security/authserver"
	"github.com/weir/weir/security/token"
	"github.com/weir/weir/starter"
	"github.com/weir/weir/worker"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const patience = 3 * time.Minute

var quiet = slog.New(slog.DiscardHandler)

// A site is an address that outlives what it serves. With no handler it drops connections.
type site struct {
	URL     string
	handler atomic.Pointer[http.Handler]
}

func newSite(t *testing.T) *site {
	s := new(site)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := s.handler.Load()
		if h == nil {
			panic(http.ErrAbortHandler)
		}
		(*h).ServeHTTP(w, r)
	}))
	t.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	s.URL = server.URL
	return s
}

// A world is an auth service, and the services that trust it.
type world struct {
	*testing.T
	dir    string
	folder *authserver.Folder
	auth   *site
}

func newWorld(t *testing.T, config authserver.Config) *world {
	t.Parallel()
	w := &world{T: t, dir: t.TempDir(), auth: newSite(t)}
	w.folder, config.Logger = must(authserver.Open(w.dir)), quiet
	must(w.folder.GenerateKey())
	w.auth.handler.Store(new(must(authserver.NewHandler(w.folder, config))))
	return w
}

func (w *world) client(id string, clearance security.Confidentiality, scopes ...string) *token.Source {
	secret := must(w.folder.AddClient(authserver.Client{ID: id, Scopes: scopes, Clearance: clearance}))
	return token.NewSource(token.Credentials{AuthURL: w.auth.URL, ClientID: id, ClientSecret: secret})
}

// token adds a client, and returns its token for any audience.
func (w *world) token(id string, clearance security.Confidentiality, scopes ...string) string {
	return must(w.client(id, clearance, scopes...).Token(w.Context(), ""))
}

// A service is one graph with its own store, worker and HTTP API.
type service struct {
	*site
	*starter.Client
	w      *world
	graph  graph.Any
	config worker.Config
	stop   func()
}

func (w *world) host(g graph.Any, config worker.Config) *service {
	config.Client, config.Logger, config.TaskQueue = testenv.Client(w.T, filepath.Join(w.TempDir(), "weir.db")), quiet, rand.Text()
	s := &service{site: newSite(w.T), Client: config.Client, w: w, graph: g, config: config}
	s.start()
	return s
}

func (s *service) start() {
	s.config.Verifier = must(token.NewVerifier(s.w.Context(), token.VerifierConfig{AuthURL: s.w.auth.URL, RefreshInterval: 200 * time.Millisecond, Logger: quiet}))
	stop := testenv.Host(s.w.T, s.config, s.graph)
	s.handler.Store(new(must(worker.Handler(s.config, s.graph))))
	s.stop = func() { s.handler.Store(nil); stop() }
}

// hostCaller hosts a graph that calls callee, with the given clearance.
func (w *world) hostCaller(g graph.Any, callee *service, clearance security.Confidentiality) *service {
	name := callee.graph.Name()
	return w.host(g, worker.Config{Tokens: w.client(g.Name(), clearance, name+":invoke"), Peers: map[string]string{name: callee.URL}})
}

// A reply is a response that has been read.
type reply struct {
	code   int
	header http.Header
	body   string
	run    wire.Answer
}

// send makes a request. A route is a method and a path; headers are names and values in turn.
func send(base, route, bearer, body string, headers ...string) reply {
	method, path, _ := strings.Cut(route, " ")
	req := must(http.NewRequestWithContext(context.Background(), method, base+path, strings.NewReader(body)))
	if bearer != "" {
		req.Header.Set("Authorization", "Bearer "+bearer)
	}
	for i := 0; i < len(headers); i += 2 {
		req.Header.Add(headers[i], headers[i+1])
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return reply{body: err.Error()}
	}
	defer resp.Body.Close()
	data, _ := io.ReadAll(resp.Body)
	r := reply{code: resp.StatusCode, header: resp.Header, body: string(data)}
	_ = json.Unmarshal(data, &r.run) // A refusal is no run.
	return r
}

// invoke starts a run over HTTP, and follows it until it is no longer running.
func (s *service) invoke(bearer, body string, headers ...string) reply {
	r := send(s.URL, "POST /"+s.graph.Name()+"/invoke", bearer, body, headers...)
	for end := time.Now().Add(patience); r.run.Status == wire.Running && time.Now().Before(end); {
		r = send(s.URL, "GET "+r.header.Get("Location"), bearer, "", "Prefer", "wait=10")
	}
	return r
}

func (s *service) begin(input string) string {
	return must(s.StartJSON(s.w.Context(), s.graph, json.RawMessage(input)))
}

// await returns a run once it has the given status.
func (s *service) await(id string, status starter.Status) starter.Run {
	s.w.Helper()
	ctx, cancel := context.WithTimeout(s.w.Context(), patience)
	defer cancel()
	run, err := s.WaitUntil(ctx, id, func(now starter.Status) bool {
		return now == status || now == starter.Stalled && status != starter.Completed
	})
	if err != nil || run.Status != status {
		s.w.Fatalf("run %s is not %s: %+v, %v", id, status, run, err)
	}
	return run
}

func (s *service) runs() []starter.Run { return must(s.Runs(s.w.Context(), starter.Filter{})) }

func (s *service) pending(run string) starter.Approval {
	s.w.Helper()
	var approvals []starter.Approval
	eventually(s.w.T, "an approval", func() bool {
		approvals = must(s.Approvals(s.w.Context(), run, starter.Page{}))
		return len(approvals) > 0
	})
	return approvals[0]
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for end := time.Now().Add(patience); !done(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

type note struct {
	Text string `json:"text"`
}

// A desk is a graph that echoes its input through one tool, and counts the calls.
type desk struct {
	graph.Any
	calls atomic.Int32
}

var (
	harmless = []graph.ToolOption{graph.AcceptsUntrusted(), graph.Cap(security.UserIdentity), graph.Returns(security.Trusted, security.Public)}
	asks     = graph.Check(func(context.Context, note) (graph.Verdict, error) { return graph.Ask("always"), nil })
)

func newDesk(tool []graph.ToolOption, options ...graph.Option) *desk {
	d := new(desk)
	echo := graph.Tool("echo", "Repeat a note.", func(_ context.Context, n note) (note, error) { d.calls.Add(1); return n, nil }, tool...)
	d.Any = must(graph.New[note, note]("desk", append(options, graph.Input(security.Trusted), graph.Step("say", echo, graph.With("text", "input.text")))...))
	return d
}

// front is a graph that passes its input to desk.
func front(options ...graph.ToolOption) graph.Any {
	return must(graph.New[note, json.RawMessage]("front", graph.Input(security.Trusted),
		graph.Step("ask", graph.Peer[note, json.RawMessage]("desk", "The desk.", options...), graph.With("text", "input.text"))))
}

func together(n int, do func(i int)) {
	var all sync.WaitGroup
	for i := range n {
		all.Go(func() { do(i) })
	}
	all.Wait()
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
