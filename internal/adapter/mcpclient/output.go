package mcpclient

import (
	"bytes"
	"cmp"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/weir/weir/internal/text"
)

// ShowStderrVariable is the environment variable with which an operator has every server's standard error shown.
const ShowStderrVariable = "WEIR_MCP_STDERR"

// maxShownLine bounds a line that is shown. A longer one is left out whole, so that no secret is cut in two.
const maxShownLine = 64 << 10

// Logger gets the warnings about servers, in a program whose default logger would drop them. Nil means slog.Default().
var Logger atomic.Pointer[slog.Logger]

func logger() *slog.Logger { return cmp.Or(Logger.Load(), slog.Default()) }

// showing keeps the lines of all servers apart, since they may share a writer.
var showing sync.Mutex

// An output takes what a child writes outside the protocol. That may be any
// run's data, so it is shown only on request, and never logged.
type output struct {
	config *Config
	warned sync.Once

	mu      sync.Mutex
	last    tail
	partial []byte
}

// Write takes the child's standard error.
func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	_, _ = o.last.Write(p)
	if o.config.Stderr == nil {
		return len(p), nil
	}
	for line := range bytes.Lines(p) {
		if len(o.partial) <= maxShownLine {
			o.partial = append(o.partial, line...)
		}
		if bytes.HasSuffix(line, []byte("\n")) {
			o.show(o.partial)
			o.partial = nil
		}
	}
	return len(p), nil
}

// Close shows a last line that has no end.
func (o *output) Close() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.show(o.partial)
	o.partial = nil
	return nil
}

// stray takes a line of standard output that is not a message.
func (o *output) stray(line []byte) {
	o.warned.Do(func() {
		logger().Warn("an MCP server wrote something other than MCP on its standard output; to read it, set "+ShowStderrVariable+"=1", "server", o.config.Name)
	})
	o.mu.Lock()
	defer o.mu.Unlock()
	_, _ = fmt.Fprintf(&o.last, "%s\n", line)
	o.show(line)
}

func (o *output) show(line []byte) {
	if o.config.Stderr == nil || len(line) == 0 {
		return
	}
	shown := "(a very long line was left out)"
	if len(line) <= maxShownLine {
		shown = o.config.redact(string(bytes.TrimRight(line, "\r\n")))
	}
	showing.Lock()
	defer showing.Unlock()
	fmt.Fprintln(o.config.Stderr, text.Visible("mcp "+o.config.Name+": "+shown))
}

// String returns the last lines.
func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.last.String()
}
