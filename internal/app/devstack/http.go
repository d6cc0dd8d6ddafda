package devstack

import (
	"context"
	"encoding/json"
	"net/http"
	"os"
	"strconv"
	"time"

	"github.com/weir/weir/internal/app/serve"
)

// portsFile remembers the services' ports, so that links and settings outlive a restart.
const portsFile = "ports.json"

// grace is how long stopping waits for requests. The workers stop first, so little but long polls is left.
const grace = 125 * time.Millisecond

// listen takes a port for each service: the one that it last had, if that is free.
// All ports are taken before any service is built, since they need each other's URLs.
func (s *Stack) listen(ctx context.Context, services ...string) (map[string]*serve.Server, error) {
	path := s.config.Folder.Path(portsFile)
	var last map[string]uint16
	if data, err := os.ReadFile(path); err == nil {
		_ = json.Unmarshal(data, &last) // If the file is damaged, any free ports will do.
	}
	ports, numbers := map[string]*serve.Server{}, map[string]int{}
	for _, name := range services {
		p, err := s.take(ctx, last[name])
		if err != nil {
			p, err = s.take(ctx, 0)
		}
		if err != nil {
			return nil, err
		}
		ports[name], numbers[name] = p, p.Port()
	}
	data, err := json.Marshal(numbers)
	if err != nil {
		return nil, err
	}
	return ports, os.WriteFile(path, append(data, '\n'), 0o600)
}

// take listens on loopback. Zero means any free port.
func (s *Stack) take(ctx context.Context, port uint16) (*serve.Server, error) {
	server, err := serve.Options{Listen: "127.0.0.1:" + strconv.Itoa(int(port)), Grace: grace}.Open(ctx, s.config.Logger)
	if err == nil {
		s.onClose(func() error { server.Close(); return nil })
	}
	return server, err
}

// serve serves handler until the stack is closed.
func (s *Stack) serve(server *serve.Server, handler http.Handler) {
	ctx, stop := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- server.Serve(ctx, handler) }()
	s.onClose(func() error { stop(); return <-ended })
}
