package docs_test

import (
	"encoding/json"
	"flag"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/internal/adapter/llm/fakemodel"
	"github.com/weir/weir/internal/local"
	"github.com/weir/weir/internal/testenv/need"
)

const module = "github.com/weir/weir"

var newestSDK = flag.Bool("newest-sdk", false, "also build the tutorial with the newest Temporal SDK")

// A shell runs commands in one folder, with only a newcomer's settings.
type shell struct {
	*testing.T
	dir string
	env []string
}

func (s shell) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(s.Context(), args[0], args[1:]...)
	for _, setting := range os.Environ() {
		if name, _, _ := strings.Cut(setting, "_"); name != "WEIR" && name != "OPENAI" && name != "TEMPORAL" {
			cmd.Env = append(cmd.Env, setting)
		}
	}
	cmd.Dir, cmd.Env = s.dir, append(cmd.Env, s.env...)
	return cmd
}

func (s shell) run(args ...string) string {
	s.Helper()
	var stderr strings.Builder
	cmd := s.command(args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		s.Fatalf("%s: %v\n%s%s", args, err, out, &stderr)
	}
	return string(out)
}

func (s shell) background(args ...string) {
	s.Helper()
	cmd := s.command(args...)
	if err := cmd.Start(); err != nil {
		s.Fatal(err)
	}
	s.Cleanup(func() { _ = cmd.Wait() }) // The test's context has ended it by then.
}

func (s shell) await(what string, done func() bool) {
	s.Helper()
	for end := time.Now().Add(2 * time.Minute); !done(); time.Sleep(200 * time.Millisecond) {
		if time.Now().After(end) {
			s.Fatalf("gave up waiting for %s", what)
		}
	}
}

// publish commits the checkout as it is to a new repository, and returns the
// settings with which Go fetches the module from there.
func publish(t *testing.T) (env []string, version string) {
	checkout, err := filepath.Abs(root)
	if err != nil {
		t.Fatal(err)
	}
	// Fixed dates give the same code the same version, so Go's caches do not grow with each run.
	repo := shell{t, t.TempDir(), []string{"GIT_AUTHOR_DATE=2026-01-01T00:00:00Z", "GIT_COMMITTER_DATE=2026-01-01T00:00:00Z"}}
	repo.run("git", "init", "--quiet", "--initial-branch=main")
	repo.run("git", "--work-tree", checkout, "add", "--all")
	repo.run("git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "--quiet", "--message=test")
	return []string{
		"GOPRIVATE=" + module, "GIT_CONFIG_COUNT=1",
		"GIT_CONFIG_KEY_0=url.file://" + repo.dir + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module,
	}, strings.TrimSpace(repo.run("git", "rev-parse", "HEAD"))
}

func TestTutorialFromAnotherModule(t *testing.T) {
	need.Program(t, "git")
	need.Env(t, "WEIR_TEST_GO_GET") // It may download modules.
	model := httptest.NewServer(fakemodel.Model(func(r fakemodel.Request) fakemodel.Reply {
		if r.Turn() == 0 {
			return fakemodel.Reply{Calls: []fakemodel.Call{{Name: "refund", Arguments: `{"order":"kettle"}`}}}
		}
		paid := fakemodel.Unfence(r.Messages[len(r.Messages)-1].Content) == "refunded"
		answer, _ := json.Marshal(map[string]any{"reply": "Sorry.", "refunded": paid})
		return fakemodel.Reply{Content: string(answer)}
	}))
	defer model.Close()

	env, version := publish(t)
	bin := t.TempDir()
	user := shell{t, t.TempDir(), append(env, "GOBIN="+bin)}
	if err := os.CopyFS(user.dir, os.DirFS(root+"/examples/support")); err != nil {
		t.Fatal(err)
	}
	user.run("go", "mod", "init", "support")
	user.run("go", "get", module+"@"+version)
	user.run("go", "install", "-mod=mod", ".")
	if deps := user.run("go", "list", "-deps", "."); strings.Contains(deps, "go.temporal.io/server") || !strings.Contains(deps, module+"/worker") {
		t.Errorf("the tutorial must use the worker and not the server; it imports:\n%s", deps)
	}

	user.run("go", "install", "-ldflags=-s -w", module+"/cmd/weir@"+version)
	weir := filepath.Join(bin, "weir")
	user.background(weir, "dev")
	user.await("weir dev", func() bool { _, ok := local.Folder(filepath.Join(user.dir, ".weir")).Running(); return ok })
	shell{t, user.dir, []string{"OPENAI_BASE_URL=" + model.URL}}.background(filepath.Join(bin, "support"))
	user.await("the worker", func() bool { return user.command(weir, "check", "support").Run() == nil })

	for graph, c := range map[string]struct{ input, want string }{
		"support": {`{"customer":"c-1","body":"My kettle arrived broken."}`, `"refunded":true`},
		"booking": {read(t, root+"/examples/lisbon.json"), `"booked":true`},
	} {
		out := strings.Join(strings.Fields(user.run(weir, "run", graph, "--json", "--input", c.input)), "")
		if !strings.Contains(out, `"status":"completed"`) || !strings.Contains(out, c.want) {
			t.Errorf("%s did not complete with %s: %s", graph, c.want, out)
		}
	}

	if *newestSDK {
		user.run("go", "get", "go.temporal.io/sdk@latest")
		user.run("go", "vet", "-mod=mod", ".")
		t.Log("built with", user.run("go", "list", "-m", "go.temporal.io/sdk", "go.temporal.io/api"))
	}
}
