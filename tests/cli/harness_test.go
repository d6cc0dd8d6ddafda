// Package cli tests the weir binary as its users meet it.
package cli

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/weir/weir/internal/demo/supplier"
	"github.com/weir/weir/internal/local"
	"github.com/weir/weir/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const patience = 3 * time.Minute

// A user has a folder and an environment of their own.
type user struct {
	*testing.T
	dir  string
	data local.Folder
	env  []string
}

func newUser(t *testing.T, env ...string) *user {
	t.Parallel()
	u := &user{T: t, dir: t.TempDir()}
	u.data = local.Folder(filepath.Join(u.dir, "data"))
	u.env = slices.Concat([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + u.dir, "WEIR_DATA_DIR=" + string(u.data)}, env)
	return u
}

// with returns the same user with more in the environment.
func (u *user) with(env ...string) *user {
	return &user{u.T, u.dir, u.data, slices.Concat(u.env, env)}
}

func (u *user) must(err error) {
	u.Helper()
	if err != nil {
		u.Fatal(err)
	}
}

func (u *user) write(name, content string) string {
	u.must(os.WriteFile(filepath.Join(u.dir, name), []byte(content), 0o600))
	return name
}

func (u *user) read(path string) string {
	data, err := os.ReadFile(path)
	u.must(err)
	return string(data)
}

func example(name string) string { return filepath.Join(testenv.Root(), "examples", name+".json") }

func (u *user) eventually(what string, done func() bool) {
	u.Helper()
	for end := time.Now().Add(patience); !done(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(end) {
			u.Fatalf("gave up waiting for %s", what)
		}
	}
}

// output is what a process has written so far.
type output struct {
	mu   sync.Mutex
	data bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.data.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.data.String()
}

type process struct {
	*user
	cmd            *exec.Cmd
	stdout, stderr output
	ended          chan struct{}
}

// spawn starts a program, which is killed when the test ends. A nil stdin is /dev/null.
func (u *user) spawn(stdin *os.File, program string, args ...string) *process {
	p := &process{user: u, cmd: exec.CommandContext(u.Context(), program, args...), ended: make(chan struct{})}
	p.cmd.Dir, p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr = u.dir, u.env, &p.stdout, &p.stderr
	if stdin != nil {
		p.cmd.Stdin = stdin
	}
	u.must(p.cmd.Start())
	go func() {
		_ = p.cmd.Wait()
		close(p.ended)
	}()
	u.Cleanup(func() { <-p.ended })
	return p
}

func (u *user) background(args ...string) *process { return u.spawn(nil, testenv.Binary(u), args...) }

// weir runs a command, which must exit with the given status.
func (u *user) weir(status int, args ...string) *process {
	u.Helper()
	return u.background(args...).exits(status)
}

func (p *process) String() string {
	return strings.Join(p.cmd.Args[1:], " ") + "\n" + p.stderr.String() + p.stdout.String()
}

func (p *process) exits(status int) *process {
	p.Helper()
	select {
	case <-p.ended:
	case <-time.After(patience):
		p.Fatalf("still running: %s", p)
	}
	if got := p.cmd.ProcessState.ExitCode(); got != status {
		p.Fatalf("exit status %d, want %d: %s", got, status, p)
	}
	return p
}

func (p *process) signal(s syscall.Signal) *process {
	p.must(p.cmd.Process.Signal(s))
	return p
}

// awaits returns once the process has written some text so many times.
func (p *process) awaits(text string, times int) *process {
	p.Helper()
	p.eventually(text, func() bool {
		ended := false
		select {
		case <-p.ended:
			ended = true
		default:
		}
		found := strings.Count(p.stderr.String()+p.stdout.String(), text) >= times
		if ended && !found {
			p.Fatalf("ended without %q: %s", text, p)
		}
		return found
	})
	return p
}

func (p *process) says(texts ...string) *process {
	p.Helper()
	for _, text := range texts {
		if !strings.Contains(p.stderr.String()+p.stdout.String(), text) {
			p.Errorf("no %q in: %s", text, p)
		}
	}
	return p
}

func (p *process) omits(texts ...string) *process {
	p.Helper()
	for _, text := range texts {
		if strings.Contains(p.stderr.String()+p.stdout.String(), text) {
			p.Errorf("%q in: %s", text, p)
		}
	}
	return p
}

func decode[T any](p *process) (value T) {
	p.Helper()
	if err := json.Unmarshal([]byte(p.stdout.String()), &value); err != nil {
		p.Fatalf("%v: %s", err, p)
	}
	return value
}

// The JSON that scripts rely on, spelled out here so that a renamed field fails.
type (
	run struct {
		ID     string `json:"id"`
		Graph  string `json:"graph"`
		Status string `json:"status"`
		Label  struct {
			Integrity       string `json:"integrity"`
			Confidentiality string `json:"confidentiality"`
		} `json:"label"`
		Output json.RawMessage `json:"output"`
		Stalls []struct {
			ID   string `json:"id"`
			Node string `json:"node"`
		} `json:"stalls"`
	}
	violation struct {
		Kind string `json:"kind"`
	}
	approval struct {
		ID         string                     `json:"id"`
		Run        string                     `json:"run"`
		Tool       string                     `json:"tool"`
		Arguments  map[string]json.RawMessage `json:"arguments"`
		Violations []violation                `json:"violations"`
	}
	record struct {
		Tool       string      `json:"tool"`
		Violations []violation `json:"violations"`
		Outcome    string      `json:"outcome"`
		By         string      `json:"by"`
		Verified   bool        `json:"verified"`
	}
)

// dev starts weir dev, and returns once it is ready.
func (u *user) dev(args ...string) (*process, local.Endpoints) {
	u.Helper()
	p := u.background(append([]string{"dev"}, args...)...).awaits("weir dev is ready", 1)
	at, running := u.data.Running()
	if !running {
		u.Fatalf("ready without endpoints: %s", p)
	}
	return p, at
}

// pending waits for a run's one approval.
func (u *user) pending(id string) approval {
	u.Helper()
	var approvals []approval
	u.eventually("an approval in "+id, func() bool {
		approvals = decode[[]approval](u.weir(0, "approvals", id, "--json"))
		return len(approvals) > 0
	})
	return approvals[0]
}

// decisions returns the audit records of a run that a person decided.
func (u *user) decisions(id string) []record {
	return slices.DeleteFunc(decode[[]record](u.weir(0, "audit", id, "--json")), func(r record) bool { return r.By == "" })
}

// sold returns what the supplier holds: its confirmed reservations and its mail.
func (u *user) sold() ([]supplier.Reservation, []supplier.Mail) {
	s, err := supplier.Open(u.Context(), supplier.Config{Path: u.data.Path("supplier.db")})
	u.must(err)
	defer s.Close()
	reservations, err := s.Reservations(u.Context())
	u.must(err)
	mail, err := s.Outbox(u.Context())
	u.must(err)
	return slices.DeleteFunc(reservations, func(r supplier.Reservation) bool { return r.Status != "confirmed" }), mail
}

func (u *user) wantReservations(want int) {
	u.Helper()
	if got, _ := u.sold(); len(got) != want {
		u.Errorf("the supplier holds %+v, want %d reservations", got, want)
	}
}
