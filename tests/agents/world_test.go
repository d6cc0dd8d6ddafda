// Package agents tests the shipped agents from end to end: on a real Temporal
// server, with the real auth service, supplier and HTTP API.
package agents

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/adapter/llm"
	"github.com/weir/weir/internal/adapter/llm/fakemodel"
	"github.com/weir/weir/internal/demo/offline"
	"github.com/weir/weir/internal/demo/shipped"
	"github.com/weir/weir/internal/demo/supplier"
	"github.com/weir/weir/internal/testenv"
	"github.com/weir/weir/security/authserver"
	"github.com/weir/weir/security/token"
	"github.com/weir/weir/starter"
	"github.com/weir/weir/worker"
)

const patience = 3 * time.Minute

var (
	quiet = slog.New(slog.DiscardHandler)
	// provider is read before testenv clears the environment.
	provider, hasProvider = llm.FromEnv()
)

func TestMain(m *testing.M) { testenv.Main(m) }

// A setup is how a test's world differs from the one that weir dev starts.
type setup struct {
	// model stands in for the offline model, and provider for both.
	model    fakemodel.Model
	provider *graph.Model
	// supplier and api see each request first, and pass it to next or not.
	supplier, api func(w http.ResponseWriter, r *http.Request, next http.Handler)
	catalog       string
}

// A world hosts the shipped agents for one test.
type world struct {
	t        *testing.T
	ctx      context.Context
	client   *starter.Client
	supplier *supplier.Supplier
	repo     string

	mu       sync.Mutex
	requests []fakemodel.Request
	bearers  map[string]bool // The tokens that were presented.
}

func must[T any](v T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}

func (w *world) check(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

// newStore is a world with nothing hosted yet.
func newStore(t *testing.T) *world {
	t.Parallel()
	w := &world{t: t, client: testenv.Client(t, ""), bearers: map[string]bool{}}
	var cancel context.CancelFunc
	w.ctx, cancel = context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return w
}

// newWorld hosts booking and search, each under its own identity.
func newWorld(t *testing.T, s setup) *world {
	w := newStore(t)
	folder := must(authserver.Open(filepath.Join(t.TempDir(), "auth")))(t)
	must(folder.GenerateKey())(t)
	authURL := w.serve(must(authserver.NewHandler(folder, authserver.Config{Logger: quiet}))(t), nil)
	verifier := must(token.NewVerifier(t.Context(), token.VerifierConfig{AuthURL: authURL, Logger: quiet}))(t)

	config := supplier.Config{Path: filepath.Join(t.TempDir(), "supplier.db"), Logger: quiet}
	if s.catalog != "" {
		config.CatalogFile = filepath.Join(t.TempDir(), "catalog.json")
		w.check(os.WriteFile(config.CatalogFile, []byte(s.catalog), 0o600))
	}
	w.supplier = must(supplier.Open(w.ctx, config))(t)
	t.Cleanup(func() { _ = w.supplier.Close() })
	supplierURL := w.serve(w.supplier.Handler(verifier), s.supplier)

	peers := map[string]string{}
	for _, name := range []string{"search", "booking"} {
		client := shipped.Clients[slices.IndexFunc(shipped.Clients, func(c authserver.Client) bool { return c.ID == shipped.ClientOf(name) })]
		tokens := token.NewSource(token.Credentials{AuthURL: authURL, ClientID: client.ID, ClientSecret: must(folder.AddClient(client))(t)})
		g := must(shipped.Graph(name, shipped.Config{SupplierURL: supplierURL, Tokens: tokens}))(t)
		config := w.config(s)
		config.Tokens, config.Verifier, config.Peers = tokens, verifier, maps.Clone(peers)
		testenv.Host(t, config, g)
		if name == "search" {
			peers[name] = w.serve(must(worker.Handler(config, g))(t), s.api)
		}
	}
	return w
}

func (w *world) config(s setup) worker.Config {
	if s.model == nil {
		s.model = offline.Model
	}
	recorded := fakemodel.Model(func(r fakemodel.Request) fakemodel.Reply {
		w.mu.Lock()
		w.requests = append(w.requests, r)
		w.mu.Unlock()
		return s.model(r)
	})
	return worker.Config{
		Client: w.client, Model: cmp.Or(s.provider, recorded.Spec()), TaskQueue: "test-" + rand.Text(),
		DrainTimeout: time.Second, Logger: quiet,
	}
}

func (w *world) serve(next http.Handler, first func(http.ResponseWriter, *http.Request, http.Handler)) string {
	server := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		if bearer, ok := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer "); ok {
			w.mu.Lock()
			w.bearers[bearer] = true
			w.mu.Unlock()
		}
		if first == nil {
			next.ServeHTTP(rw, r)
		} else {
			first(rw, r, next)
		}
	}))
	w.t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server.URL
}

// fields are changes to an example's input. Nil removes one.
type fields map[string]any

// start starts a graph on one of the files in examples/.
func (w *world) start(name, example string, changes fields) string {
	w.t.Helper()
	var input fields
	w.check(json.Unmarshal(must(os.ReadFile(filepath.Join(testenv.Root(), "examples", example+".json")))(w.t), &input))
	maps.Copy(input, changes)
	maps.DeleteFunc(input, func(_ string, v any) bool { return v == nil })
	g := must(shipped.Graph(name, shipped.Config{}))(w.t)
	return must(w.client.StartJSON(w.ctx, g, must(json.Marshal(input))(w.t)))(w.t)
}

// next waits until the run asks for an approval or, with false, has ended.
func (w *world) next(id string) (starter.Approval, bool) {
	w.t.Helper()
	for {
		run := must(w.client.WaitUntil(w.ctx, id, func(s starter.Status) bool { return s != starter.Running }))(w.t)
		if run.Status == starter.Stalled {
			w.t.Fatalf("the run stalled: %+v", run.Stalls)
		}
		if pending := must(w.client.Approvals(w.ctx, id, starter.Page{}))(w.t); len(pending) > 0 {
			return pending[0], true
		}
		if run.Status.Closed() {
			return starter.Approval{}, false
		}
		time.Sleep(20 * time.Millisecond) // The status has yet to follow the last decision.
	}
}

// asked returns the run's next approval, which must be for the given tool.
func (w *world) asked(id, tool string) starter.Approval {
	w.t.Helper()
	a, _ := w.next(id)
	if a.Tool != tool {
		run := must(w.client.Run(w.ctx, id))(w.t)
		w.t.Fatalf("want an approval for %s, got %+v; the run is %s, with %+v", tool, a, run.Status, run.Error)
	}
	return a
}

// ends waits for the run to end as given, with nothing more asked.
func (w *world) ends(id string, want starter.Status) starter.Run {
	w.t.Helper()
	if a, ok := w.next(id); ok {
		w.t.Fatalf("the run asks about %s: %s", a.Tool, a.Reason)
	}
	run := must(w.client.Run(w.ctx, id))(w.t)
	if run.Status != want {
		w.t.Fatalf("the run is %s, want %s: %+v", run.Status, want, run.Error)
	}
	return run
}

func output[Out any](w *world, id string) (out Out) {
	w.t.Helper()
	w.check(json.Unmarshal(w.ends(id, starter.Completed).Output, &out))
	return out
}

// holds compares the supplier's reservations, oldest first, each as "ID STATUS".
func (w *world) holds(want ...string) []supplier.Reservation {
	w.t.Helper()
	all := must(w.supplier.Reservations(w.ctx))(w.t)
	var got []string
	for _, r := range all {
		got = append(got, r.HotelID+r.FlightID+" "+r.Status)
	}
	if !slices.Equal(got, want) {
		w.t.Fatalf("the supplier holds %q, want %q", got, want)
	}
	return all
}

// audited compares the run's audit log, each record as "TOOL OUTCOME VIOLATION…".
func (w *world) audited(id string, want ...string) {
	w.t.Helper()
	var got []string
	for _, r := range must(w.client.Audit(w.ctx, id, time.Time{}))(w.t) {
		line := r.Tool + " " + r.Outcome
		for _, v := range r.Violations {
			line += " " + string(v.Kind)
		}
		got = append(got, line)
	}
	if !slices.Equal(got, want) {
		w.t.Errorf("the audit log has %q, want %q", got, want)
	}
}

// searchRun returns the id of the latest run of search.
func (w *world) searchRun() string {
	w.t.Helper()
	return must(w.client.Runs(w.ctx, starter.Filter{Graph: "search"}))(w.t)[0].ID
}

func (w *world) modelRequests() []fakemodel.Request {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.requests)
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in %.2000q", part, text)
		}
	}
}
