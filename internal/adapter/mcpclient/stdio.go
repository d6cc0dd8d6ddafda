package mcpclient

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// A stdio is the connection to a child. Unlike the SDK's, it passes over what is
// not a message, and a write to a child that has stopped reading can be left.
type stdio struct {
	child *child
	lines *bufio.Scanner
	// stray gets each line of standard output that is not a message.
	stray   func(line []byte)
	writing chan struct{} // Holds a token during a write.
}

func newStdio(c *child, stray func([]byte)) *stdio {
	s := &stdio{child: c, lines: bufio.NewScanner(c.stdout), stray: stray, writing: make(chan struct{}, 1)}
	s.lines.Buffer(nil, maxMessage)
	searched := 0 // The standard split function searches a long line from its start after every read.
	s.lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		if !atEOF && bytes.IndexByte(data[searched:], '\n') < 0 {
			searched = len(data)
			return 0, nil, nil
		}
		searched = 0
		return bufio.ScanLines(data, atEOF)
	})
	return s
}

func (s *stdio) Connect(context.Context) (mcp.Connection, error) { return s, nil }

func (s *stdio) SessionID() string { return "" }

func (s *stdio) Close() error { return errors.Join(s.child.stdin.Close(), s.child.stdout.Close()) }

func (s *stdio) Read(context.Context) (jsonrpc.Message, error) {
	var indented []byte // The lines so far of what may be a message that was written over several.
	for s.lines.Scan() {
		line := s.lines.Bytes()
		if start := bytes.IndexByte(line, '{'); start >= 0 {
			// A reply may follow words that were printed with no newline. A request that does is only being logged.
			message, err := jsonrpc.DecodeMessage(bytes.Clone(line[start:]))
			words := bytes.Trim(line[:start], " \t\r\uFEFF")
			if _, isReply := message.(*jsonrpc.Response); err == nil && (isReply || len(words) == 0) {
				s.pass(indented, words)
				return message, nil
			}
		}
		if string(line) == "{" || len(indented)+len(line) > maxMessage {
			s.pass(indented)
			indented = nil
		}
		if indented == nil && string(line) != "{" {
			s.pass(line)
			continue
		}
		if indented = append(append(indented, line...), '\n'); string(line) == "}" {
			if message, err := jsonrpc.DecodeMessage(indented); err == nil {
				return message, nil
			}
			s.pass(indented)
			indented = nil
		}
	}
	if errors.Is(s.lines.Err(), bufio.ErrTooLong) {
		return nil, fmt.Errorf("it wrote a line of more than %d MiB", maxMessage>>20)
	}
	return nil, io.EOF
}

func (s *stdio) pass(texts ...[]byte) {
	for _, text := range texts {
		for line := range bytes.Lines(text) {
			if line = bytes.TrimSpace(line); len(line) > 0 {
				s.stray(line)
			}
		}
	}
}

func (s *stdio) Write(ctx context.Context, message jsonrpc.Message) error {
	data, err := jsonrpc.EncodeMessage(message)
	if err != nil {
		return err
	}
	select {
	case s.writing <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	x := exchangeOf(ctx)
	if x == nil {
		x = new(exchange)
	}
	x.sent.Store(true)
	done := make(chan error, 1)
	go func() { // It ends, at the latest, when the child does.
		n, err := s.child.stdin.Write(append(data, '\n'))
		x.sent.Store(n > 0)
		<-s.writing
		done <- err
	}()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}
