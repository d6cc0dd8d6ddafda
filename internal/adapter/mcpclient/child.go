package mcpclient

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"runtime"
	"time"
)

const (
	// grace is how long a child has to exit once its input is closed.
	grace     = 2 * time.Second
	maxStderr = 16 << 10
)

// A child is a server's process.
type child struct {
	cmd    *exec.Cmd
	stdin  io.WriteCloser
	stdout *os.File

	exited chan struct{}
	state  string // Readable once it has exited.
}

func startChild(config *Config, stderr io.WriteCloser) (*child, error) {
	c := &child{cmd: exec.Command(config.Command[0], config.Command[1:]...), exited: make(chan struct{})}
	c.cmd.Dir, c.cmd.Stderr, c.cmd.WaitDelay = config.Dir, stderr, grace
	// Without PATH no script finds its interpreter. A later entry replaces an earlier one.
	c.cmd.Env = []string{"PATH=" + os.Getenv("PATH")}
	for name, value := range config.Env {
		c.cmd.Env = append(c.cmd.Env, name+"="+value)
	}
	isolate(c.cmd)

	// Wait would close a StdoutPipe with the last answer still unread in it.
	stdout, childEnd, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer func() { _ = childEnd.Close() }()
	c.stdout, c.cmd.Stdout = stdout, childEnd
	if c.stdin, err = c.cmd.StdinPipe(); err == nil {
		started := make(chan error)
		go c.run(started, stderr)
		err = <-started
	}
	if err != nil {
		_ = stdout.Close()
		return nil, err
	}
	return c, nil
}

func (c *child) run(started chan<- error, stderr io.Closer) {
	// Linux ties the child's life to the thread that started it, so that thread must last.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	err := c.cmd.Start()
	if started <- err; err != nil {
		return
	}
	_ = c.cmd.Wait() // The state says the same.
	kill(c.cmd.Process)
	_ = stderr.Close()
	c.state = c.cmd.ProcessState.String()
	close(c.exited)
}

// stop returns when the child has exited and all that it started has been killed.
func (c *child) stop() {
	_ = c.stdin.Close()
	select {
	case <-c.exited:
	case <-time.After(grace):
		kill(c.cmd.Process)
		<-c.exited
	}
}

// A tail keeps the last whole lines that were written to it, so that no secret is cut in two.
type tail struct {
	data []byte
	cut  bool
}

func (t *tail) Write(p []byte) (int, error) {
	t.data = append(t.data, p...)
	if extra := len(t.data) - maxStderr; extra > 0 {
		t.data, t.cut = t.data[extra:], true
	}
	return len(p), nil
}

func (t *tail) String() string {
	data := t.data
	if t.cut {
		_, data, _ = bytes.Cut(data, []byte("\n"))
	}
	return string(data)
}
