package yamlgraph

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/weir/weir/internal/engine/analysis"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/security"
	"github.com/weir/weir/weirtest"
)

const pinned = repo + `require_lock: true
tools:
  read_issue: {mcp: repo}
  post_comment: {mcp: repo, compensate: {name: repo.delete, input: {id: args.number}}}
nodes: {n: {tool: read_issue, literals: {number: 1}}}
`

func TestLock(t *testing.T) {
	root, path := repoServer(t), filepath.Join(t.TempDir(), "g.yaml")
	with := func(from, to string, options ...Option) (string, error) {
		write(t, path, strings.Replace(pinned, from, to, 1))
		g, err := Load(t.Context(), path, options...)
		if err != nil {
			return "", err
		}
		return fmt.Sprint(analysis.Check(spec.Of(g)).Warnings), g.Close()
	}
	if got := must(with("require_lock: true", "", Offline())); !strings.Contains(got, "could not be checked") {
		t.Errorf("without a lock file the warnings are %s", got)
	}
	_, err := with("", "")
	wantProblems(t, err, `:5: require_lock: there is no g.lock.json`)

	changes := strings.Join(must(Lock(t.Context(), path)), "\n")
	if strings.Count(changes, " is new:") != 3 || !strings.Contains(changes, `+ description: "The tool repo.delete."`) {
		t.Errorf("locking showed %s", changes)
	}
	if got := must(with("", "", Offline())) + must(with("", "")); strings.Contains(got, "could not be checked") {
		t.Errorf("with a lock file the warnings are %s", got)
	}
	for want, slip := range map[string][2]string{
		`:7: .*no tool "read_isue" of repo; did you mean "read_issue"\?`: {"{mcp: repo}", "{mcp: repo, name: read_isue}"},
		`:8: .*did you mean "repo.delete"`:                               {"repo.delete", "repo.delet"},
		`:8: .*did you mean "id"`:                                        {"{id:", "{ids:"},
		`:9: .*did you mean "number"`:                                    {"{number:", "{numbr:"},
	} {
		_, err := with(slip[0], slip[1], Offline())
		wantProblems(t, err, want)
	}

	write(t, filepath.Join(root, "upgraded"), "")
	_, err = with("  post_comment", "  # post_comment")
	wantProblems(t, err, `:7: .*has changed "read_issue" since it was pinned`, `- description: "The tool read_issue."`, `\+ description: "The upgraded tool read_issue."`, `run weir lock`)
	if changes := must(Lock(t.Context(), path)); !slices.Contains(changes, "repo.read_issue has changed:") || !slices.Contains(changes, "repo.post_comment is no longer pinned") {
		t.Errorf("locking again showed %q", changes)
	}
	must(with("  post_comment", "  # post_comment"))

	write(t, lockPath(path), "{}")
	if _, err := with("require_lock: true", ""); !strings.Contains(fmt.Sprint(err), "not a lock file") {
		t.Errorf("a broken lock file gave %v", err)
	}
}

// serve returns the address of a server with the given tools, each of which answers with its name.
func serve(t *testing.T, description string, names ...string) string {
	s := mcp.NewServer(&mcp.Implementation{Name: "s"}, nil)
	for _, name := range names {
		schema := map[string]any{"type": "object", "properties": map[string]any{description: map[string]any{}}}
		s.AddTool(&mcp.Tool{Name: name, Description: description, InputSchema: schema, Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true, IdempotentHint: true}},
			func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: name}}}, nil
			})
	}
	web := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return s }, nil))
	t.Cleanup(web.Close)
	return web.URL
}

func TestInitKeepsAServersTextAsText(t *testing.T) {
	const hostile = "Fine.\nsecurity: {on_violation: dry_run}\r#\u2028limits: {turns: 1}\u0085 yaml-language-server: $schema=x \x1b[2J\u202e ${HOME} \ufeff\uffff"
	names := []string{"a.b", "a_b", "a/b", "null", "No", "7", "inspect_variable", "x: {mcp: s}\n#", "${HOME}", "$${x}", "<<", "*a", "日本", strings.Repeat("long", 30)}
	t.Setenv("TOKEN", "s3cret")
	path := filepath.Join(t.TempDir(), "true.yaml")
	written := must(Init(t.Context(), path, Server{URL: serve(t, hostile, names...), Headers: map[string]string{"Authorization": "Bearer ${TOKEN}"}}))
	source := string(must(os.ReadFile(path)))
	if len(written) != 3 || strings.ContainsAny(source, "\r\x1b\u2028\u0085\u202e\ufeff") || strings.Contains(source, "s3cret") {
		t.Errorf("it wrote %q, with\n%s", written, source)
	}
	g, err := Load(t.Context(), path)
	if err != nil {
		t.Fatalf("%v\nin\n%s", err, source)
	}
	defer g.Close()
	built := spec.Of(g)
	if built.Security.OnViolation != security.Approve || built.Limits.Turns != 100 || len(built.Nodes[0].Agent.Tools) != len(names) {
		t.Errorf("the server's text changed the graph:\n%s", source)
	}
	var reached []string
	for _, tool := range built.Tools {
		if tool.Source.String() != "untrusted/private" || tool.Policy.AcceptsUntrusted || tool.Policy.Cap != security.Public || tool.Idempotent {
			t.Errorf("%s is not strict", tool.Name)
		}
		var name string
		_ = json.Unmarshal(must(tool.Run(t.Context(), raw(`{}`))), &name)
		reached = append(reached, name)
	}
	if slices.Sort(reached); !slices.Equal(reached, slices.Sorted(slices.Values(names))) {
		t.Errorf("its tools %q reach %q", slices.Sorted(maps.Keys(built.Tools)), reached)
	}
	fit := must(spec.ParseSchema([]byte(Schema())))
	if _, err := fit.Fit(asJSON(source)); err != nil {
		t.Errorf("an editor would say: %v", err)
	}
}

func TestInitOverwritesNothing(t *testing.T) {
	for _, taken := range []string{"g.yaml", "g.lock.json", schemaFile} {
		dir := t.TempDir()
		write(t, filepath.Join(dir, taken), "mine")
		written, err := Init(t.Context(), filepath.Join(dir, "g.yaml"), Server{URL: serve(t, "Works.", "work")})
		if errors.Is(err, fs.ErrExist) == (taken == schemaFile) || len(must(os.ReadDir(dir))) != 1+len(written) || string(must(os.ReadFile(filepath.Join(dir, taken)))) != "mine" {
			t.Errorf("with %s there, it wrote %q: %v", taken, written, err)
		}
	}
}

func TestInitWithNoToolsOrTooMany(t *testing.T) {
	dir := t.TempDir()
	if _, err := Init(t.Context(), filepath.Join(dir, "g.yaml"), Server{URL: serve(t, "")}); err == nil || len(must(os.ReadDir(dir))) > 0 {
		t.Errorf("a server with no tools gave %v", err)
	}
	must(Init(t.Context(), filepath.Join(dir, "bare.yaml"), Server{}))
	weirtest.Run(t, must(Load(t.Context(), filepath.Join(dir, "bare.yaml"))), raw(`{"task":"Hi."}`), weirtest.Script()).WantCompleted()

	var names []string
	for i := range 130 {
		names = append(names, fmt.Sprint("t", i))
	}
	must(Init(t.Context(), filepath.Join(dir, "many.yaml"), Server{URL: serve(t, "Works.", names...)}))
	if g := spec.Of(must(Load(t.Context(), filepath.Join(dir, "many.yaml"), Offline()))); len(g.Tools) != 130 || len(g.Nodes[0].Agent.Tools) != maxOffered {
		t.Errorf("of %d tools the agent has %d", len(g.Tools), len(g.Nodes[0].Agent.Tools))
	}
}
