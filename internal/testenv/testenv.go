// Package testenv sets up what end-to-end tests share: a real Temporal server, a
// store, workers, and the weir binary.
package testenv

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"testing"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	sdkworker "go.temporal.io/sdk/worker"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/app/devserver"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/starter"
	"github.com/weir/weir/worker"
)

var (
	scratch string
	server  *devserver.Server
)

// ownSetting matches a developer's variables that would send a test to a real cluster, store, provider, auth service or webhook.
var ownSetting = regexp.MustCompile(`^(TEMPORAL_(ADDRESS|PROFILE)|OPENAI_|WEIR_(DATABASE|AUTH|CLIENT|MODEL|TEMPORAL|WEBHOOK)_)`)

// Main is the TestMain of a package that uses this one.
func Main(m *testing.M) { os.Exit(Run(m)) }

// Run is [Main] for a TestMain that has more to clean up.
func Run(m *testing.M) int {
	var err error
	if scratch, err = os.MkdirTemp("", "weir-test-"); err != nil {
		panic(err)
	}
	for _, setting := range os.Environ() {
		if name, _, _ := strings.Cut(setting, "="); ownSetting.MatchString(name) {
			_ = os.Unsetenv(name)
		}
	}
	sdkworker.SetBinaryChecksum("test") // Or the SDK hashes the whole executable.
	code := m.Run()
	if server != nil {
		_ = server.Close()
	}
	_ = os.RemoveAll(scratch)
	return code
}

var connect = sync.OnceValues(func() (c client.Client, err error) {
	if server, err = devserver.Start(context.Background(), devserver.Config{Dir: filepath.Join(scratch, "temporal"), NoUI: true}); err != nil {
		return nil, err
	}
	return client.Dial(client.Options{HostPort: server.Address, Logger: log.NewStructuredLogger(slog.New(slog.DiscardHandler))})
})

// Temporal returns a client of the package's server, and its address. The first call starts it.
func Temporal(t testing.TB) (client.Client, string) {
	t.Helper()
	c, err := connect()
	if err != nil {
		t.Fatal(err)
	}
	return c, server.Address
}

// Client returns a client of the package's server, with the store at database or, if that is empty, a new one.
func Client(t testing.TB, database string) *starter.Client {
	t.Helper()
	if database == "" {
		database = filepath.Join(t.TempDir(), "weir.db")
	}
	temporal, _ := Temporal(t)
	c, err := starter.New(t.Context(), starter.Config{Temporal: temporal, Namespace: client.DefaultNamespace, DatabaseURL: database})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.Close() })
	return c
}

// Host runs graphs until stop is called or the test ends. Unless config names a
// task queue, they get one that no other test has.
func Host(t testing.TB, config worker.Config, graphs ...graph.Any) (stop func()) {
	t.Helper()
	if config.TaskQueue == "" {
		config.TaskQueue = "test-" + wire.NewID()
	}
	stop, err := worker.Start(t.Context(), config, graphs...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(stop)
	return stop
}

// Root returns the top of the checkout.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..")
}

var build = sync.OnceValues(func() (string, error) {
	path := filepath.Join(scratch, "weir")
	cmd := exec.CommandContext(context.Background(), "go", "build", "-ldflags=-s -w", "-o", path, "./cmd/weir")
	cmd.Dir = Root()
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build weir: %w\n%s", err, out)
	}
	return path, nil
})

// Binary returns the path of the weir binary. The first call builds it, unless WEIR_TEST_BINARY names one.
func Binary(t testing.TB) string {
	t.Helper()
	if path := os.Getenv("WEIR_TEST_BINARY"); path != "" {
		return path
	}
	path, err := build()
	if err != nil {
		t.Fatal(err)
	}
	return path
}
