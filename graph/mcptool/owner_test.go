package mcptool_test

import (
	"context"
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/graph/mcptool"
	"github.com/weir/weir/internal/adapter/mcpclient/fakeserver"
	"github.com/weir/weir/internal/testenv/need"
	"github.com/weir/weir/security"
	"github.com/weir/weir/weirtest"
)

func byCustomer() *mcptool.PerOwner {
	return &mcptool.PerOwner{From: map[string]string{"customer": "input.customer"}}
}

func runFor(t *testing.T, customer any, model weirtest.Model, options ...graph.Option) *weirtest.Result[json.RawMessage] {
	g := must(graph.New[map[string]any, json.RawMessage]("g", append([]graph.Option{graph.Input(security.Trusted)}, options...)...))
	return weirtest.Run(t, g, map[string]any{"customer": customer}, model)
}

var trusted = graph.Returns(security.Trusted, security.Public)

func TestOneCustomerCannotReadAnothersMemory(t *testing.T) {
	command := []string{need.Program(t, "mcp-server-memory")}
	t.Parallel()
	dir := t.TempDir()
	for name, config := range map[string]mcptool.Config{
		"shared":    {Command: command, Env: map[string]string{"MEMORY_FILE_PATH": filepath.Join(dir, "all.jsonl")}},
		"per owner": {Command: command, Env: map[string]string{"MEMORY_FILE_PATH": filepath.Join(dir, "{customer}.jsonl")}, PerOwner: byCustomer()},
	} {
		s := connect(t, config)
		agent := graph.Agent("agent", "Help.", s.Tool("create_entities", trusted), s.Tool("read_graph", trusted))
		recalls := func(customer string) bool {
			r := runFor(t, customer, weirtest.Script(weirtest.Call("read_graph", none{})), agent).WantRan("read_graph")
			return strings.Contains(r.Requests[1], "allergic to nuts")
		}
		runFor(t, "ana", weirtest.Script(weirtest.Call("create_entities",
			json.RawMessage(`{"entities":[{"name":"Ana","entityType":"person","observations":["allergic to nuts"]}]}`))), agent).WantRan("create_entities")
		if ana, bob := recalls("ana"), recalls("bob"); !ana || bob != (name == "shared") {
			t.Errorf("%s: Ana's run reads her note: %v; Bob's does: %v", name, ana, bob)
		}
	}
}

// owned returns a server for each customer, and the folder in which it records calls.
func owned(t *testing.T, o *mcptool.PerOwner) (*mcptool.Server, string) {
	root := t.TempDir()
	return connect(t, mcptool.Config{Command: fakeserver.Command(root), Env: map[string]string{"FILE": "/data/{customer}/notes"}, PerOwner: o}), root
}

func processOf(t *testing.T, s *mcptool.Server, customer any) fakeserver.Process {
	t.Helper()
	return must(decode[fakeserver.Process](string(runFor(t, customer, nil, graph.Step("step", s.Tool("process"))).WantCompleted().Output)))
}

func TestAnOwnersValueStaysOneName(t *testing.T) {
	s, root := owned(t, byCustomer())
	for _, customer := range []any{"..", "../bob", "a/b", `a\b`, ".", "-x", "~", "a b", "a:b", "a\n", "a\x00", "{customer}", "$HOME", "é", "", nil, true, []string{"a"}, strings.Repeat("a", 5000)} {
		if r := runFor(t, customer, nil, graph.Step("step", s.Tool("process"))).WantRan("process"); r.Status != "failed" || !strings.Contains(r.Error, "customer") {
			t.Errorf("for %.20q the run is %s: %s", customer, r.Status, r.Error)
		}
	}
	if calls := fakeserver.Calls(root); len(calls) > 0 {
		t.Errorf("a server got %q", calls)
	}
	for customer, want := range map[any]string{"ana@example.com": "ana@example.com", 700000000000000123: "700000000000000123"} {
		if p := processOf(t, s, customer); p.Env[1] != "FILE=/data/"+want+"/notes" {
			t.Errorf("the environment of %v is %q", customer, p.Env)
		}
	}
}

func TestAnUntrustedInputChoosesNoServer(t *testing.T) {
	s, root := owned(t, byCustomer())
	g := must(graph.New[map[string]any, json.RawMessage]("g", graph.Input(security.Untrusted), graph.Step("step", s.Tool("process", graph.AcceptsUntrusted()))))
	r := weirtest.Run(t, g, map[string]any{"customer": "ana"}, nil).WantRan("process")
	if !strings.Contains(r.Error, "input.customer chooses whose MCP server is used, and is untrusted") || len(fakeserver.Calls(root)) > 0 {
		t.Errorf("the run is %s: %s", r.Status, r.Error)
	}
}

func TestOwnersServersAreBounded(t *testing.T) {
	o := byCustomer()
	o.Max = 2
	s, _ := owned(t, o)
	ana, bob := processOf(t, s, "ana").PID, processOf(t, s, "bob").PID
	if processOf(t, s, "ana").PID != ana || ana == bob {
		t.Error("an owner does not have one server of their own")
	}
	processOf(t, s, "eve") // Bob's has been idle longest.
	if running(bob) || !running(ana) {
		t.Errorf("Ana's server runs: %v; Bob's: %v", running(ana), running(bob))
	}
	var runs sync.WaitGroup
	for _, customer := range []string{"a", "b", "c", "a", "b", "c"} {
		runs.Go(func() {
			if p := processOf(t, s, customer); p.Env[1] != "FILE=/data/"+customer+"/notes" {
				t.Errorf("%s reached %q", customer, p.Env)
			}
		})
	}
	runs.Wait()
	last := processOf(t, s, "ana").PID
	if _ = s.Close(); running(last) {
		t.Error("a server outlived Close")
	}
}

func TestAnIdleOwnersServerIsStopped(t *testing.T) {
	o := byCustomer()
	o.Idle = 50 * time.Millisecond
	s, _ := owned(t, o)
	pid := processOf(t, s, "ana").PID
	eventually(t, "the server has stopped", func() bool { return !running(pid) })
	processOf(t, s, "ana")
}

func running(pid int) bool {
	p, err := os.FindProcess(pid)
	return err == nil && p.Signal(syscall.Signal(0)) == nil
}

func TestAnOwnersHeaders(t *testing.T) {
	var seen buffer
	o := byCustomer()
	o.ListAs = map[string]string{"customer": "nobody"}
	s := connect(t, mcptool.Config{PerOwner: o, Headers: map[string]string{"X-Tenant": "t-{customer}"},
		URL: rawHTTP(t, func(_ http.ResponseWriter, r *http.Request, request rawRequest) bool {
			if strings.HasPrefix(request.Method, "tools/") {
				_, _ = seen.Write([]byte(request.Method + " " + r.Header.Get("X-Tenant") + ";"))
			}
			return false
		})})
	for _, customer := range []string{"ana", "ana\r\nX-Admin: 1", "ana,bob", "ana/../bob", "org/bob"} {
		runFor(t, customer, nil, graph.Step("step", s.Tool("echo"))).WantRan("echo")
	}
	if want := "tools/list t-nobody;tools/call t-ana;tools/call t-org/bob;"; seen.String() != want {
		t.Errorf("the server got %s, want %s", seen.String(), want)
	}
}

func TestTwoOwnersCannotSpellOneHeader(t *testing.T) {
	var seen buffer
	o := &mcptool.PerOwner{From: map[string]string{"org": "input.customer.0", "user": "input.customer.1"}}
	s := connect(t, mcptool.Config{PerOwner: o, Headers: map[string]string{"X-Tenant": "{org}/{user}"},
		URL: rawHTTP(t, func(_ http.ResponseWriter, r *http.Request, request rawRequest) bool {
			if request.Method == "tools/call" {
				_, _ = seen.Write([]byte(r.Header.Get("X-Tenant") + ";"))
			}
			return false
		})})
	for _, customer := range [][]string{{"a/b", "c"}, {"a", "b/c"}, {"a", "b"}} {
		runFor(t, customer, nil, graph.Step("step", s.Tool("echo"))).WantRan("echo")
	}
	if seen.String() != "a/b;" {
		t.Errorf("the server got %s", seen.String())
	}
}

func TestSettingsThatWouldShareAServerAreRefused(t *testing.T) {
	for template, want := range map[string]string{
		"/data/{custmer}": `did you mean "customer"?`, "/data/all": "customer is not used", "/data/{customer}-{customer}": "no / between them",
	} {
		config := mcptool.Config{Command: []string{"unused"}, Env: map[string]string{"FILE": template}, PerOwner: byCustomer()}
		if _, err := mcptool.Connect(context.Background(), config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", template, err, want)
		}
	}
}
