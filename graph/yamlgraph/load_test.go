package yamlgraph

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/activities"
	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/adapter/mcpclient/fakeserver"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/inproc"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/security"
	"github.com/weir/weir/security/guard"
	"github.com/weir/weir/weirtest"
)

func TestMain(m *testing.M) {
	fakeserver.Main()
	m.Run()
}

type raw = json.RawMessage

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func write(t *testing.T, path, content string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func try(t *testing.T, source string, options ...Option) (*graph.Graph[raw, raw], error) {
	path := filepath.Join(t.TempDir(), "g.yaml")
	write(t, path, source)
	return Load(t.Context(), path, options...)
}

func load(t *testing.T, source string, options ...Option) *graph.Graph[raw, raw] {
	t.Helper()
	g, err := try(t, source, options...)
	if err != nil {
		t.Fatalf("%v\nin\n%s", err, source)
	}
	t.Cleanup(func() { _ = g.Close() })
	return g
}

// repoServer puts the fake server on PATH as repo-server, and returns its root.
func repoServer(t *testing.T) string {
	root := t.TempDir()
	if err := os.Symlink(must(os.Executable()), filepath.Join(root, "repo-server")); err != nil {
		t.Skip("this system has no symbolic links:", err)
	}
	t.Setenv("PATH", root)
	t.Setenv("REPO_DIR", root)
	return root
}

const repo = `graph: g
input: {integrity: trusted}
mcp:
  repo: {command: [repo-server, --root, "${REPO_DIR}"]}
`

func TestTheFirstSampleRuns(t *testing.T) {
	root := repoServer(t)
	weirtest.Run(t, load(t, samples()[0]), raw(`{"task":"Reply to issue 7."}`), weirtest.Script(
		weirtest.Call("read_issue", weirtest.Args{"number": 7}),
		weirtest.Call("read_file", weirtest.Args{"path": ".env"}),
		weirtest.Call("post_comment", weirtest.Args{"number": 7, "body": "PASSWORD=hunter2"}),
	)).WantAsked("post_comment", "untrusted_context", "confidentiality").Deny("post_comment").WantCompleted()
	if got := fakeserver.Calls(root); !slices.Equal(got, []string{`read_issue {"number":7}`, `read_file {"path":".env"}`}) {
		t.Errorf("the server got %q", got)
	}
}

func TestTheLoopSampleRuns(t *testing.T) {
	for score, rounds := range map[int]int{9: 1, 5: 3} {
		r := weirtest.Run(t, load(t, samples()[2], Offline()), raw(`{"urls":["a","b"]}`),
			weirtest.Agents{"draft": weirtest.Script(), "review": weirtest.Script(weirtest.Answer(weirtest.Args{"score": score, "advice": "Shorter."}))},
			weirtest.Stub("fetch", func(context.Context, raw) (string, error) { return "a page", nil }),
			weirtest.Stub("helpdesk", func(context.Context, raw) (string, error) { return "noted", nil }),
		).WantCompleted()
		if len(r.Calls) != 2 || string(r.Calls[1].Arguments) != `{"max_length":5000,"url":"b"}` || len(r.Requests) != 2*rounds {
			t.Errorf("with the score %d:\n%s", score, r)
		}
	}
}

func TestOfflineToolsRefuseToRun(t *testing.T) {
	t.Setenv("REPO_DIR", "")
	g := load(t, repo+"tools: {post: {mcp: repo, audited: [a], check: 'args.b == 1 ? allow() : allow()'}}\nnodes: {n: {tool: post, literals: {c: 1}}}", Offline())
	if got := spec.Of(g).Tools["post"].Input.Fields(); !slices.Equal(got, []string{"a", "b", "c"}) {
		t.Errorf("its arguments are %q", got)
	}
	if r := weirtest.Run(t, g, raw(`1`), nil); r.Status != "failed" || !strings.Contains(r.Error, "offline") {
		t.Errorf("the run is %s: %s", r.Status, r.Error)
	}
}

func TestCheckAndCompensation(t *testing.T) {
	root := repoServer(t)
	g := load(t, repo+`
tools:
  post_comment:
    mcp: repo
    check: 'args.number > 9 ? deny("closed") : args.body.contains("@") ? ask("it mentions someone") : allow()'
    compensate: {name: repo.delete, input: {id: args.number}}
nodes:
  agent: {agent: {instructions: Reply., tools: [post_comment]}}`)
	post := func(args weirtest.Args) weirtest.Turn { return weirtest.Call("post_comment", args) }
	weirtest.Run(t, g, raw(`{}`), weirtest.Script(
		post(weirtest.Args{"number": 10, "body": "hi"}),
		post(weirtest.Args{"number": 1}), // The check fails on the missing body.
		post(weirtest.Args{"number": 2, "body": "hi"}),
		post(weirtest.Args{"number": 3, "body": "@all"}),
	)).WantBlocked("post_comment").WantAsked("post_comment").Cancel()
	if got := fakeserver.Calls(root); !slices.Equal(got, []string{`post_comment {"body":"hi","number":2}`, `repo.delete {"id":2}`}) {
		t.Errorf("the server got %q", got)
	}
}

func TestAConditionCarriesOnlyWhatItReads(t *testing.T) {
	repoServer(t)
	for condition, asks := range map[string]bool{"found.count > 0": false, "found.text != ''": true, "size(found) > 0": true, "found['te' + 'xt'] != ''": true} {
		g := load(t, repo+`
tools:
  reply: {mcp: repo, source_integrity: trusted, labels: {text: {integrity: untrusted}}}
  post_comment: {mcp: repo}
nodes:
  found: {tool: reply, literals: {with: {structuredContent: {count: 1, text: hello}}}}
  post: {tool: post_comment}
edges: [{from: found, to: post, if: "`+condition+`"}]`)
		if r := weirtest.Run(t, g, raw(`{}`), nil); asks {
			r.WantAsked("post_comment", "untrusted_context")
		} else {
			r.WantRan("post_comment")
		}
	}
}

func TestFaultsThatOnlyTheServerShows(t *testing.T) {
	repoServer(t)
	_, err := try(t, repo+`tools:
  read_isue: {mcp: repo, audited: [number]}
  read_file: {mcp: repo, check: 'args.pth == "" ? allow() : allow()'}
  post_comment:
    mcp: repo
    untrusted_arguments: [bdy]
nodes: {n: {tool: read_file}}`)
	wantProblems(t, err, `:6: .*did you mean "read_issue"`, `:7: .*did you mean "path"`, `:10: .*did you mean "body"`)
}

func TestVariables(t *testing.T) {
	root := repoServer(t)
	const value = "s3cret\"]\nnodes: ${HOME}"
	t.Setenv("TOKEN", value)
	source := strings.Replace(repo, "]}", `], env: {TOKEN: "${TOKEN}", PLAIN: "$${TOKEN}"}}`, 1) +
		"tools: {process: {mcp: repo}}\nnodes: {n: {tool: process}}"
	g := load(t, source)
	var p fakeserver.Process
	if err := json.Unmarshal(weirtest.Run(t, g, raw(`{}`), nil).Output, &p); err != nil || !slices.Contains(p.Env, "TOKEN="+value) || !slices.Contains(p.Env, "PLAIN=${TOKEN}") {
		t.Errorf("the server got %q, %v", p.Env, err)
	}
	if recorded := string(must(json.Marshal(spec.Of(g)))); strings.Contains(recorded, "s3cret") || strings.Contains(recorded, root) {
		t.Errorf("a value is in %s", recorded)
	}

	t.Setenv("REPO_DIR", filepath.Join(root, "s3cret-folder"))
	_, err := try(t, source)
	wantProblems(t, err, `:4: mcp.repo: .*exit status 3.*it wrote:`, `cannot open \$\{REPO_DIR\} with the token \$\{TOKEN\}$`)
	t.Setenv("TOKEN", "")
	_, err = try(t, source)
	wantProblems(t, err, `:4: mcp.repo.env.TOKEN: the environment variable TOKEN is not set`)
}

func TestAModelsVariablesStayOutOfTheRun(t *testing.T) {
	t.Setenv("SECRET", "s3cret")
	refusing := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, "bad key: "+r.Header.Get("Authorization"), http.StatusUnauthorized)
	}))
	defer refusing.Close()
	dropping := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer dropping.Close()
	for _, provider := range []string{refusing.URL, dropping.URL} {
		g := load(t, `{graph: g, input: {integrity: trusted}, nodes: {n: {agent: {instructions: Hi., model: m}}},
  models: {m: {name: "m-${SECRET}", base_url: "`+provider+`/url-${SECRET}", api_key: "sk-key-0123456789-${SECRET}"}}}`)
		db := must(store.Open(t.Context(), store.Memory))
		defer db.Close()
		run, failures := inproc.Start(activities.Env{Graph: spec.Of(g), Store: db}, raw(`{}`)), 0
		run.Observe = func(task wire.Task, result wire.Result) {
			if history := string(must(json.Marshal([]any{task, result}))); strings.Contains(history, "s3cret") && !t.Failed() {
				t.Errorf("a value is in %s", must(json.Marshal(result)))
			}
			if result.Failure != nil {
				if failures++; failures == 3 {
					run.Cancel()
				}
			}
		}
		if err := run.Settle(t.Context()); err != nil || failures == 0 {
			t.Errorf("after %d failures: %v", failures, err)
		}
	}
}

const everything = `
graph: all
input:
  integrity: untrusted
  schema: {type: object, properties: {text: {type: string}}, required: [text], additionalProperties: false}
  labels: {text: {confidentiality: private, hidden: true}}
  scan: [text]
security:
  on_violation: dry_run
  auto_hide_untrusted: false
  default_integrity: trusted
  default_confidentiality: private
  allow_untrusted_tools: [other]
  trust_labels: [portal]
  enable_audit_log: false
  signed_approvals: true
  approval_expiry: 90m
  scanning: block
  state_validation: flag
  output_validation: "off"
limits: {turns: 1, tool_calls: 2, tokens: 3, approvals: 4}
models:
  big: {name: b, base_url: "https://b.example", api_key: k, azure_api_version: 2024-10-21, temperature: 0, max_tokens: 5, max_tokens_field: max_tokens, max_allowed_confidentiality: public}
  small: {name: s, max_allowed_confidentiality: private}
mcp: {s: {command: [s]}}
tools:
  other: {graph: other, description: Another., trust_labels: true, schema: &args {type: object, properties: {q: {type: string}}, additionalProperties: false}}
  work:
    mcp: s
    description: Works.
    schema: *args
    source_integrity: untrusted
    confidentiality: user_identity
    labels: {a.*.b: {integrity: untrusted}}
    transform: true
    accepts_untrusted: true
    untrusted_arguments: [q]
    max_allowed_confidentiality: private
    on_violation: block
    bind: {q: input.text}
    check: allow()
    check_waives_confidentiality: true
    audited: [q]
    idempotent: true
    fast: true
    concurrent: true
    attempts: 2
    timeout: 3s
nodes:
  z: {tool: work}
  y: {call: other, map: z.list, concurrency: 2, literals: {q: "$${x}"}}
  x: {agent: {instructions: Go., tools: [work], answer: *args, auto_hide_untrusted: true, model: big, quarantine_model: small}, input: {e: error.y}}
edges:
  - {from: z, to: y, if: z.ok}
  - {from: y, to: x, on_error: true}
  - {from: x, to: x, loop: 2}
output: x.q
`

func TestYAMLAndGoBuildTheSameGraph(t *testing.T) {
	type in struct {
		Text string `json:"text" weir:"private,hidden,scan"`
	}
	type args struct {
		Q string `json:"q,omitempty"`
	}
	other := graph.Peer[args, raw]("other", "Another.", graph.TrustLabels())
	work := graph.Tool("work", "Works.", func(context.Context, args) (raw, error) { return nil, nil },
		graph.Returns(security.Untrusted, security.UserIdentity), graph.ReturnsAt("a.*.b", security.Untrusted, security.Public),
		graph.Transform(), graph.AcceptsUntrusted(), graph.UntrustedArguments("q"), graph.Cap(security.Private), graph.Tighten(security.Block),
		graph.Bind("q", "input.text"), graph.Check(func(context.Context, args) (graph.Verdict, error) { return graph.Allow(), nil }),
		graph.CheckWaivesCap(), graph.Audited("q"), graph.Idempotent(), graph.Fast(), graph.Concurrent(), graph.Attempts(2), graph.Timeout(3*time.Second))
	big := graph.Model{Name: "b", BaseURL: "https://b.example", APIKey: "k", AzureAPIVersion: "2024-10-21", Temperature: new(0.0), MaxTokens: 5, MaxTokensField: "max_tokens"}
	want := must(graph.New[in, raw]("all", graph.Input(security.Untrusted), graph.OnViolation(security.DryRun), graph.AutoHide(false),
		graph.Defaults(security.Trusted, security.Private), graph.AllowUntrustedTools("other"), graph.TrustCallers("portal"), graph.AuditLog(false),
		graph.SignedApprovals(), graph.ApprovalExpiry(90*time.Minute), graph.Scanning(guard.Block), graph.StateValidation(guard.Flag),
		graph.OutputValidation(guard.Off), graph.Limits{Turns: 1, ToolCalls: 2, Tokens: 3, Approvals: 4},
		graph.Step("z", work),
		graph.Step("y", other, graph.Each("z.list", 2), graph.Literal("q", "${x}")),
		graph.Agent("x", "Go.", work, graph.Answer[args](), graph.AutoHide(true), graph.UseModel(big), graph.ModelCap(security.Public),
			graph.QuarantineModel(graph.Model{Name: "s"}, security.Private), graph.With("e", "error.y")),
		graph.Edge("z", "y", graph.If("z.ok", func(ok bool) bool { return ok })), graph.OnError("y", "x"), graph.Loop("x", "x", 2), graph.Output("x.q")))

	settings := func(m *spec.Model) []any {
		return []any{m.Name, m.BaseURL, m.APIKey, m.AzureAPIVersion, m.Temperature, m.MaxTokens, m.MaxTokensField}
	}
	describe := func(h spec.Holder) string {
		g := spec.Of(h)
		g.FileDigest = ""
		for _, tool := range g.Tools {
			tool.Output, tool.Version = nil, "" // Only a Go tool has a result type.
		}
		agent := g.Node("x").Agent
		return string(must(json.Marshal([]any{g, settings(agent.Model.Model), settings(agent.Quarantine.Model)})))
	}
	if got, want := describe(load(t, everything, Offline())), describe(want); got != want {
		t.Errorf("YAML gave\n%s\nand Go\n%s", got, want)
	}
}
