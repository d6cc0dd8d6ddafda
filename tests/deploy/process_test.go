package deploy_test

import (
	"bytes"
	"errors"
	"net"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// A process is a program that a test started, and kills when it ends.
type process struct {
	t    *testing.T
	cmd  *exec.Cmd
	done chan struct{}
	out  bytes.Buffer // Read only after done.

	mu  sync.Mutex
	log bytes.Buffer
}

// command gives a program these settings, and none of the developer's.
func command(env []string, argv ...string) *exec.Cmd {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH")}, env...)
	return cmd
}

func launch(t *testing.T, cmd *exec.Cmd) *process {
	p := &process{t: t, cmd: cmd, done: make(chan struct{})}
	if cmd.Dir == "" {
		cmd.Dir = t.TempDir()
	}
	cmd.Env, cmd.Stdout, cmd.Stderr = append(cmd.Env, "HOME="+cmd.Dir), &p.out, p
	check(cmd.Start())
	go func() { _ = cmd.Wait(); close(p.done) }()
	t.Cleanup(func() {
		if p.kill(); t.Failed() {
			t.Logf("%q:\n%.4000s", cmd.Args[1:], p.logged())
		}
	})
	return p
}

func (p *process) Write(data []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.log.Write(data)
}

func (p *process) logged() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.log.String()
}

func (p *process) alive() bool {
	select {
	case <-p.done:
		return false
	default:
		return true
	}
}

func (p *process) kill() {
	_ = p.cmd.Process.Kill() // It may have ended.
	<-p.done
}

// status waits for the exit status.
func (p *process) status() int {
	p.t.Helper()
	eventually(p.t, strings.Join(p.cmd.Args, " ")+" to end", func() bool { return !p.alive() })
	return p.cmd.ProcessState.ExitCode()
}

// output waits for the process to succeed, and returns its standard output.
func (p *process) output() string {
	p.t.Helper()
	if status := p.status(); status != 0 {
		p.t.Fatalf("%q exited with %d: %s%s", p.cmd.Args, status, p.out.String(), p.logged())
	}
	return strings.TrimSpace(p.out.String())
}

func (p *process) terminate() {
	p.t.Helper()
	check(p.cmd.Process.Signal(syscall.SIGTERM))
	p.output()
}

// awaitLog waits until the log matches pattern, and returns the match's last group.
func (p *process) awaitLog(pattern string) string {
	p.t.Helper()
	var match []string
	eventually(p.t, pattern, func() bool {
		alive := p.alive()
		if match = regexp.MustCompile(pattern).FindStringSubmatch(p.logged()); match == nil && !alive {
			p.t.Fatalf("%q ended without logging %s", p.cmd.Args, pattern)
		}
		return match != nil
	})
	return match[len(match)-1]
}

func (p *process) url() string { return p.awaitLog(`msg=listening url=(\S+)`) }

func freeAddress() string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	check(errors.Join(err, l.Close()))
	return l.Addr().String()
}
