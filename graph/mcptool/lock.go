package mcptool

import (
	"context"
	"errors"
	"fmt"

	"github.com/weir/weir/internal/adapter/mcpclient"
	"github.com/weir/weir/internal/adapter/mcplock"
	"github.com/weir/weir/internal/engine/spec"
)

// lockedServer is what a lock file of this package calls its one server.
const lockedServer = "server"

// Lock pins the named tools as the server has them now, by writing their
// descriptions and schemas to config.LockFile. It returns what has changed there,
// as lines for a person to review. Call it from a tool of your own, such as one
// that go generate runs, and never as a worker starts: that would accept any change.
func Lock(ctx context.Context, config Config, tools ...string) (changes []string, err error) {
	path := config.LockFile
	if config.LockFile = ""; path == "" || len(tools) == 0 {
		return nil, errors.New("mcptool.Lock needs a LockFile in its Config, and the names of the tools to pin")
	}
	s, err := Connect(ctx, config)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	pins := mcplock.Pins{}
	for _, name := range tools {
		if pins[name], err = s.client.Pin(name); err != nil {
			return nil, err
		}
	}
	return mcplock.Lock{lockedServer: pins}.Update(path)
}

func readPins(path string) (*mcplock.Pins, error) {
	if path == "" {
		return nil, nil
	}
	lock, err := mcplock.Read(path)
	if err != nil {
		return nil, fmt.Errorf("the LockFile, which mcptool.Lock writes, cannot be read: %w", err)
	}
	return new(lock[lockedServer]), nil
}

func (s *Server) describe(t *spec.Tool, name string) error {
	if s.pins == nil {
		return s.client.Describe(t, name)
	}
	pin, pinned := (*s.pins)[name]
	if _, err := s.client.Pin(name); err != nil {
		return err
	} else if !pinned {
		return fmt.Errorf("the lock file has no tool %q; pin it with mcptool.Lock", name)
	}
	if err := s.client.Require(name, pin); err != nil {
		mcpclient.DescribePinned(t, pin) // Keeps one fault from causing more.
		return fmt.Errorf("%w\nIf you accept that, pin it again with mcptool.Lock", err)
	}
	return s.client.Describe(t, name)
}
