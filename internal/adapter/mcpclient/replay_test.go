package mcpclient_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/graph/yamlgraph"
	"github.com/weir/weir/internal/adapter/llm/fakemodel"
	"github.com/weir/weir/internal/adapter/mcpclient/fakeserver"
	"github.com/weir/weir/internal/testenv"
	"github.com/weir/weir/starter"
	"github.com/weir/weir/worker"
)

func TestMain(m *testing.M) {
	fakeserver.Main()
	testenv.Main(m)
}

const issues = `
graph: issues
input: {integrity: trusted}
security: {auto_hide_untrusted: false}
mcp:
  repo: {command: [%q, --root, "${REPO_DIR}"], env: {TOKEN: "${REPO_TOKEN}"}}
tools:
  %s: {mcp: repo}
  post_comment: {mcp: repo}
nodes:
  triage: {agent: {instructions: Reply., tools: [%[2]s, post_comment]}}
`

// A run that waits while its worker restarts is replayed on a real server, by a
// worker whose MCP server has other tools and descriptions by then.
func TestReplayAfterTheToolListChanged(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 4*time.Minute)
	defer cancel()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	root := t.TempDir()
	t.Setenv("REPO_DIR", root)
	t.Setenv("REPO_TOKEN", "s3cret-token")
	model := fakemodel.Model(func(r fakemodel.Request) fakemodel.Reply {
		if r.Turn() < 2 {
			return fakemodel.Reply{Calls: []fakemodel.Call{{Name: []string{"read_issue", "post_comment"}[r.Turn()], Arguments: `{"number":7}`}}}
		}
		return fakemodel.Reply{Content: fmt.Sprint("upgraded: ", strings.Contains(string(r.Body), "The upgraded tool archive."))}
	})
	c := testenv.Client(t, "")
	path := filepath.Join(t.TempDir(), "issues.yaml")
	deploy := func(tool string) (stop func()) {
		check(os.WriteFile(path, fmt.Appendf(nil, issues, fakeserver.Command(root)[0], tool), 0o600))
		g, err := yamlgraph.Load(ctx, path)
		check(err)
		t.Cleanup(func() { _ = g.Close() })
		return testenv.Host(t, worker.Config{Client: c, Model: model.Spec(), TaskQueue: "issues"}, g)
	}

	stop := deploy("read_issue")
	offline, err := yamlgraph.Load(ctx, path, yamlgraph.Offline())
	check(err)
	id, err := c.StartJSON(ctx, offline, json.RawMessage(`"Reply to issue 7."`))
	check(err)
	_, err = c.WaitUntil(ctx, id, func(s starter.Status) bool { return s == "waiting" })
	check(err)
	stop()

	check(os.WriteFile(filepath.Join(root, "upgraded"), nil, 0o600))
	deploy("archive")
	// What was approved was another declaration, so the call may be put to a person again.
	var run starter.Run
	for run.Status == "" || run.Status == "waiting" || run.Status == "running" {
		pending, err := c.Approvals(ctx, id, starter.Page{})
		check(err)
		for _, a := range pending {
			_ = c.Approve(ctx, a.ID) // The list may be behind the run.
		}
		time.Sleep(100 * time.Millisecond)
		run, err = c.Run(ctx, id)
		check(err)
	}
	if run.Status != "completed" || string(run.Output) != `"upgraded: true"` {
		t.Errorf("the run is %s with %s: %+v", run.Status, run.Output, run)
	}
	if got, want := fakeserver.Calls(root), []string{`read_issue {"number":7}`, `post_comment {"number":7}`}; !slices.Equal(got, want) {
		t.Errorf("the server got %q, want %q", got, want)
	}
	temporal, _ := testenv.Temporal(t)
	if history := testenv.HistoryText(t, temporal, id); !strings.Contains(history, "post_comment") || strings.Contains(history, "s3cret") || strings.Contains(history, root) {
		t.Errorf("a variable's value is in the history, or the call is not:\n%s", history)
	}
}
