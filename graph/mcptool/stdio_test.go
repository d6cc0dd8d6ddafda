package mcptool_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/graph"
)

// logged has what every test's servers made Weir log.
var logged buffer

func init() { slog.SetDefault(slog.New(slog.NewTextHandler(&logged, nil))) }

// The first two are from modelcontextprotocol/go-sdk 1177.
func TestServersThatStartInTheirOwnWay(t *testing.T) {
	for _, quirk := range []string{"exits", "silent", "stateless", "indents", "windows"} {
		t.Run(quirk, func(t *testing.T) {
			step(t, connect(t, rawStdio(quirk)).Tool("pid")).WantCompleted()
		})
	}
}

func TestStrayOutputIsPassedOver(t *testing.T) {
	var shown buffer
	config := rawStdio("none")
	config.Name, config.Stderr = "noisy", &shown
	s := connect(t, config)
	for _, noise := range []string{
		"saving the draft\n", // TSavo/printify-mcp 3
		`{"level":30,"id":2,"msg":"saving the draft"}` + "\n", // byadsco/meta-ads-mcp 78
		"Shops response: [\n{\n  id: 1\n}\n]\n42\nnull\n",
		"{\n", "no newline...", "\xff\xfe\n",
		`got {"jsonrpc":"2.0","id":1,"method":"ping"}` + "\n",
	} {
		if r := step(t, s.Tool("reply"), graph.Literal("print", noise), graph.Literal("result", map[string]int{"structuredContent": 7})); string(r.Output) != "7" {
			t.Errorf("after %q the run is %s: %s", noise, r.Status, r.Error)
		}
	}
	_ = s.Close()
	for _, want := range []string{"mcp noisy: saving the draft\n", "mcp noisy: no newline...\n", `mcp noisy: \x1b[31mstarted with ${TOKEN}` + "\n"} {
		if !strings.Contains(shown.String(), want) {
			t.Errorf("the operator was shown %q, without %q", shown.String(), want)
		}
	}
	if log := logged.String(); strings.Count(log, "server=noisy") != 1 || strings.Contains(log, "draft") {
		t.Errorf("the log should name the server once, and quote nothing:\n%s", log)
	}
}

func TestAServerThatStopsReadingIsReplaced(t *testing.T) {
	t.Parallel()
	s := connect(t, rawStdio("none"))
	before := must(call(t.Context(), s, "pid", `{}`))
	must(call(t.Context(), s, "reply", `{"freeze":true}`))
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
	defer cancel()
	// This is more than a pipe holds.
	if _, err := call(ctx, s, "echo", fmt.Sprintf(`{"title":%q}`, strings.Repeat("x", 1<<20))); !unknown(err) {
		t.Fatalf("the call that got no answer gave %v", err)
	}
	if after, err := call(t.Context(), s, "pid", `{}`); err != nil || string(after) == string(before) {
		t.Errorf("the next call reached process %s, %v; the frozen one is %s", after, err, before)
	}
}

func TestAServerThatIsOnlyBusyIsKept(t *testing.T) {
	s, _ := stdio(t)
	before := process(t, s, `{}`).PID
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if _, err := call(ctx, s, "hang", `{}`); err == nil || process(t, s, `{}`).PID != before {
		t.Errorf("the server was replaced, or the call ended: %v", err)
	}
}

func TestASlowStartIsNamed(t *testing.T) {
	t.Parallel()
	config := rawStdio("slow")
	config.Name, config.Env["GO_ON"] = "sleepy", filepath.Join(t.TempDir(), "go-on")
	go func() {
		for !strings.Contains(logged.String(), `waiting for an MCP server to start" server=sleepy`) && t.Context().Err() == nil {
			time.Sleep(20 * time.Millisecond)
		}
		_ = os.WriteFile(config.Env["GO_ON"], nil, 0o600)
	}()
	connect(t, config)
}
