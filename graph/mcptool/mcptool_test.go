package mcptool_test

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/graph/mcptool"
	"github.com/weir/weir/internal/adapter/mcpclient/fakeserver"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/security"
	"github.com/weir/weir/weirtest"
)

func TestMain(m *testing.M) {
	fakeserver.Main()
	rawMain()
	m.Run()
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func connect(t *testing.T, config mcptool.Config) *mcptool.Server {
	t.Helper()
	s, err := mcptool.Connect(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func stdio(t *testing.T) (*mcptool.Server, string) {
	root := t.TempDir()
	return connect(t, mcptool.Config{Command: fakeserver.Command(root)}), root
}

type none = struct{}

func build(nodes ...graph.Option) (*graph.Graph[none, json.RawMessage], error) {
	return graph.New[none, json.RawMessage]("g", append(nodes, graph.Input(security.Trusted))...)
}

func step(t *testing.T, tool *graph.ToolDef, options ...graph.NodeOption) *weirtest.Result[json.RawMessage] {
	return weirtest.Run(t, must(build(graph.Step("step", tool, options...))), none{}, nil)
}

// call runs a tool's code with no run around it.
func call(ctx context.Context, s *mcptool.Server, name, args string) (json.RawMessage, error) {
	tool := spec.Of(must(build(graph.Step("step", s.Tool(name))))).Tools[name]
	return tool.Run((&spec.Invocation{ID: "call-1"}).Context(ctx), json.RawMessage(args))
}

func process(t *testing.T, s *mcptool.Server, args string) (p fakeserver.Process) {
	t.Helper()
	if err := json.Unmarshal(must(call(t.Context(), s, "process", args)), &p); err != nil {
		t.Fatal(err)
	}
	return p
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for end := time.Now().Add(30 * time.Second); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatal("still waiting until", what)
		}
	}
}

func unknown(err error) bool {
	_, ok := errors.AsType[*spec.UnknownOutcomeError](err)
	return ok
}

func TestOnlyListedToolsAreOffered(t *testing.T) {
	s, root := stdio(t)
	type comment struct{ Body string }
	g := must(build(graph.Agent("agent", "Tidy up.", s.ToolAs("remove", "repo.delete"),
		s.Tool("post_comment", graph.Check(func(_ context.Context, c comment) (graph.Verdict, error) { return graph.Ask(c.Body), nil })))))
	r := weirtest.Run(t, g, none{}, weirtest.Script(
		weirtest.Call("read_file", weirtest.Args{"path": ".env"}),
		weirtest.Call("remove", weirtest.Args{"id": 1, "force": true}),
		weirtest.Call("remove", weirtest.Args{"id": 1}),
		weirtest.Call("post_comment", weirtest.Args{"body": "hi"}),
	)).WantAsked("post_comment")
	if got := fakeserver.Calls(root); !slices.Equal(got, []string{`repo.delete {"id":1}`}) {
		t.Errorf("the server got %q", got)
	}
	if offered := r.Requests[0]; strings.Contains(offered, "read_file") || !strings.Contains(offered, "The tool repo.delete.") {
		t.Errorf("the model was offered %s", offered)
	}
	if _, err := build(graph.Step("step", s.Tool("read_isue"))); err == nil || !strings.HasSuffix(err.Error(), `did you mean "read_issue"?`) {
		t.Errorf("a misspelt tool gave %v", err)
	}
}

func TestDraft07Schema(t *testing.T) {
	s, _ := stdio(t)
	step(t, s.Tool("browse"), graph.Literal("pair", []any{"a", 1})).WantCompleted()
	step(t, s.Tool("browse"), graph.Literal("pair", []any{1, "a"})).WantNotRan("browse")
}

func TestAServerOnlyRaisesLabels(t *testing.T) {
	s, _ := stdio(t)
	trusted := graph.Returns(security.Trusted, security.Public)
	sent := func(label string) string { return `{"_meta":{"ifc":` + label + `},"content":[]}` }
	const low, high = `{"integrity":"trusted","confidentiality":"public"}`, `{"integrity":"untrusted","confidentiality":"private"}`
	for _, c := range []struct {
		name, result string
		declared     graph.ToolOption
		want         string
	}{
		{"harmless hints", `{"content":[]}`, graph.Audited(), "untrusted/public"},
		{"no label", `{"content":[]}`, trusted, "trusted/public"},
		{"lower", sent(low), graph.Returns(security.Untrusted, security.Private), "untrusted/private"},
		{"lower than the default", sent(low), graph.Audited(), "untrusted/public"},
		{"lower, believed", sent(low), graph.TrustLabels(), "trusted/public"},
		{"higher", sent(high), trusted, "untrusted/private"},
		{"on a block", `{"content":[{"type":"text","text":"x","_meta":{"ifc":` + high + `}}]}`, trusted, "untrusted/private"},
		{"on an error", `{"isError":true,` + sent(high)[1:], trusted, "untrusted/private"},
		{"in the body", `{"structuredContent":{"_meta":{"ifc":` + low + `}}}`, graph.TrustLabels(), "untrusted/public"},
		{"half", sent(`{"integrity":"trusted"}`), graph.TrustLabels(), "untrusted/user_identity"},
		{"null", sent(`null`), trusted, "untrusted/user_identity"},
		{"text", sent(`"trusted"`), trusted, "untrusted/user_identity"},
	} {
		r := step(t, s.Tool("reply", c.declared), graph.Literal("with", json.RawMessage(c.result))).WantRan("reply")
		if r.Label.String() != c.want {
			t.Errorf("%s: the label is %s, want %s", c.name, r.Label, c.want)
		}
	}
	if r := step(t, s.Tool("browse", trusted)); r.Label.String() != "untrusted/public" {
		t.Errorf("with openWorldHint the label is %s", r.Label)
	}
}

func TestErrors(t *testing.T) {
	s, root := stdio(t)
	refused := json.RawMessage(`{"isError":true,"content":[{"type":"text","text":"sold out"}]}`)
	r := step(t, s.Tool("reply", graph.Idempotent()), graph.Literal("with", refused))
	if r.Status != "failed" || !strings.Contains(r.Error, "sold out") || len(fakeserver.Calls(root)) != 1 {
		t.Errorf("isError: %s, %s, after %q", r.Status, r.Error, fakeserver.Calls(root))
	}
	if _, err := call(t.Context(), s, "fail", `{}`); !unknown(err) || !strings.Contains(err.Error(), "database is down") {
		t.Errorf("an error that the server answered with gave %v", err)
	}
}

func TestAChildGetsOnlyItsEnvironment(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "not for children")
	root := must(filepath.EvalSymlinks(t.TempDir()))
	p := process(t, connect(t, mcptool.Config{Command: fakeserver.Command(root), Env: map[string]string{"A": "b"}, Dir: root}), `{}`)
	if want := []string{"PATH=" + os.Getenv("PATH"), "A=b"}; !slices.Equal(p.Env, want) || p.Dir != root {
		t.Errorf("it runs in %s with %q", p.Dir, p.Env)
	}
	if key := p.Meta["weir/idempotency-key"]; key != "call-1" {
		t.Errorf("the idempotency key is %v", key)
	}
}

func TestADeathRepeatsNoEffect(t *testing.T) {
	s, root := stdio(t)
	before := process(t, s, `{}`).PID
	r := step(t, s.Tool("die")) // Its hints say that it is idempotent.
	if r.Status != "stalled" || strings.Contains(r.Error+r.String(), "dying words") {
		t.Errorf("the run is %s: %s", r.Status, r.Error)
	}
	if process(t, s, `{}`).PID == before {
		t.Error("the server was not restarted")
	}
	step(t, s.Tool("die", graph.Idempotent(), graph.Attempts(2)))
	if got, want := fakeserver.Calls(root), []string{"process {}", "die {}", "process {}", "die {}", "die {}"}; !slices.Equal(got, want) {
		t.Errorf("the server got %q, want %q", got, want)
	}

	if err := os.RemoveAll(root); err != nil {
		t.Fatal(err)
	}
	if _, err := call(t.Context(), s, "process", `{}`); err == nil || unknown(err) || strings.Contains(err.Error(), "cannot open") {
		t.Errorf("a failed restart gave %v", err)
	}
}

func TestCloseEndsCalls(t *testing.T) {
	s, root := stdio(t)
	ended := make(chan error)
	go func() {
		_, err := call(t.Context(), s, "hang", `{}`)
		ended <- err
	}()
	eventually(t, "the call arrives", func() bool { return len(fakeserver.Calls(root)) == 1 })
	if err := errors.Join(s.Close(), s.Close()); err != nil {
		t.Error(err)
	}
	if err := <-ended; !unknown(err) {
		t.Errorf("the call in flight gave %v", err)
	}
	if _, err := call(t.Context(), s, "process", `{}`); err == nil || unknown(err) {
		t.Errorf("a call after Close gave %v", err)
	}
}

func TestAFailureToStartIsExplained(t *testing.T) {
	gone := httptest.NewServer(http.NotFoundHandler())
	defer gone.Close()
	redirect := httptest.NewServer(http.RedirectHandler(gone.URL, http.StatusTemporaryRedirect))
	defer redirect.Close()
	for want, config := range map[string]mcptool.Config{
		"exit status 3":                        {Command: fakeserver.Command("missing")},
		`\x1b[31mcannot open missing with the`: {Command: fakeserver.Command("missing")},
		"token ${TOKEN}":                       {Command: fakeserver.Command("missing"), Env: map[string]string{"TOKEN": "s3cret"}},
		"not found":                            {Command: []string{"weir-no-such-server"}},
		"either a command or a url":            {},
		"must be like https://":                {URL: "s3cret"},
		"Not Found":                            {URL: gone.URL + "/?key=s3cret"},
		"Temporary Redirect":                   {URL: redirect.URL},
	} {
		if _, err := mcptool.Connect(t.Context(), config); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestStreamableHTTP(t *testing.T) {
	for name, options := range map[string]*mcp.StreamableHTTPOptions{"sessions": {}, "stateless": {Stateless: true, JSONResponse: true}} {
		t.Run(name, func(t *testing.T) {
			root := t.TempDir()
			var handler atomic.Pointer[mcp.StreamableHTTPHandler]
			restart := func() {
				server := fakeserver.New(root)
				handler.Store(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, options))
			}
			restart()
			var requests atomic.Int32
			var lose atomic.Bool
			web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				requests.Add(1)
				before, answer := len(fakeserver.Calls(root)), httptest.NewRecorder()
				if r.Header.Get("Authorization") != "Bearer s3cret" {
					t.Error("a request came without the header")
				}
				handler.Load().ServeHTTP(answer, r)
				if lose.Load() && len(fakeserver.Calls(root)) > before {
					panic(http.ErrAbortHandler)
				}
				for key, values := range answer.Header() {
					w.Header()[key] = values
				}
				w.WriteHeader(answer.Code)
				_, _ = answer.Body.WriteTo(w)
			}))
			defer web.Close()
			s := connect(t, mcptool.Config{URL: web.URL + "/?key=s3cret", Headers: map[string]string{"Authorization": "Bearer s3cret"}})

			requests.Store(0)
			step(t, s.Tool("post_comment")).WantCompleted()
			if n := requests.Load(); n > 2 {
				t.Errorf("a call took %d requests, want at most a ping and the call", n)
			}
			restart()
			step(t, s.Tool("post_comment")).WantCompleted()
			lose.Store(true)
			if r := step(t, s.Tool("post_comment")); r.Status != "stalled" || strings.Contains(r.Error, "s3cret") {
				t.Errorf("after a lost answer the run is %s: %s", r.Status, r.Error)
			}
			if got := fakeserver.Calls(root); len(got) != 3 {
				t.Errorf("the server got %q", got)
			}
			web.Close()
			if _, err := call(t.Context(), s, "post_comment", `{}`); err == nil || unknown(err) || strings.Contains(err.Error(), "127.0.0.1") {
				t.Errorf("with the server down: %v", err)
			}
		})
	}
}
