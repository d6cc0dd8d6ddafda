// Package release tests today's code on what earlier releases stored. Each
// release has a folder in testdata, which is never recorded again.
package release

import (
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/testenv"
	"github.com/weir/weir/security/token"
	"github.com/weir/weir/starter"
	"github.com/weir/weir/worker"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const patience = 3 * time.Minute

var quiet = slog.New(slog.DiscardHandler)

func must[T any](v T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return v
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A site is weir dev on a data folder, with the program's workers beside it.
type site struct {
	*testing.T
	*program
	ctx      context.Context
	folder   string
	client   *starter.Client
	temporal client.Client
	// kill ends weir dev as a crash would.
	kill func()
}

func openSite(t *testing.T, folder string, p *program) *site {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	s := &site{T: t, program: p, ctx: ctx, folder: folder}

	dev := s.command("dev", "--json")
	announced := must(dev.StdoutPipe())(t)
	check(t, dev.Start())
	s.kill = sync.OnceFunc(func() { _ = dev.Process.Kill(); _ = dev.Wait() })
	t.Cleanup(s.kill)
	var at struct{ Temporal, Auth string }
	check(t, json.NewDecoder(announced).Decode(&at))

	s.temporal = must(client.Dial(client.Options{HostPort: at.Temporal, Logger: log.NewStructuredLogger(quiet)}))(t)
	t.Cleanup(s.temporal.Close)
	s.client = must(starter.New(ctx, starter.Config{Temporal: s.temporal, Namespace: "default", DatabaseURL: filepath.Join(folder, "weir.db")}))(t)
	t.Cleanup(func() { _ = s.client.Close() })

	provider := httptest.NewServer(http.HandlerFunc(scriptedModel))
	t.Cleanup(provider.Close)
	verifier := must(token.NewVerifier(ctx, token.VerifierConfig{AuthURL: at.Auth, Logger: quiet}))(t)
	for _, g := range p.graphs(t) {
		config := worker.Config{
			Client: s.client, Model: &graph.Model{Name: "script", BaseURL: provider.URL},
			Verifier: verifier, DrainTimeout: time.Millisecond, Logger: quiet,
		}
		if g.Name() == checkpointed {
			config.CheckpointEvery = 3
		}
		t.Cleanup(must(worker.Start(ctx, config, g))(t))
	}
	return s
}

func (s *site) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(s.ctx, testenv.Binary(s), args...)
	cmd.Dir, cmd.Env = testenv.Root(), []string{"PATH=" + os.Getenv("PATH"), "WEIR_DATA_DIR=" + s.folder}
	return cmd
}

// weir runs a command that must succeed, and returns its standard output.
func (s *site) weir(args ...string) []byte {
	s.Helper()
	var stderr strings.Builder
	cmd := s.command(args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		s.Fatalf("weir %s: %v\n%s", strings.Join(args, " "), err, &stderr)
	}
	return out
}

func (s *site) await(id string, want starter.Status) {
	s.Helper()
	run := must(s.client.WaitUntil(s.ctx, id, func(now starter.Status) bool { return now == want }))(s.T)
	if run.Status != want {
		s.Fatalf("%s is %s, want %s: %+v", id, run.Status, want, run.Error)
	}
}

// approve approves the call that a run waits for.
func (s *site) approve(id string) {
	s.Helper()
	s.await(id, starter.Waiting)
	s.weir("approve", must(s.client.Approvals(s.ctx, id, starter.Page{}))(s.T)[0].ID, "--by", "ana")
}
