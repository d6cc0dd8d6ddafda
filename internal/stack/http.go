package stack

import (
	"context"
	"encoding/json"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strconv"
	"time"
)

// portsFile remembers the services' ports, so that links and settings outlive a restart.
const portsFile = "ports.json"

// A port is taken before its service is built, since the services need each other's URLs.
type port struct {
	net.Listener
	url string
}

// listen takes a port for each service: the one that it last had, if that is free.
func (s *Stack) listen(services ...string) (map[string]port, error) {
	path := s.config.Folder.Path(portsFile)
	var last map[string]uint16
	if data, err := os.ReadFile(path); err == nil {
		_ = json.Unmarshal(data, &last) // Any port will do.
	}
	ports, numbers := map[string]port{}, map[string]int{}
	for _, name := range services {
		p, err := s.take(last[name])
		if err != nil {
			p, err = s.take(0)
		}
		if err != nil {
			return nil, err
		}
		ports[name], numbers[name] = p, p.Addr().(*net.TCPAddr).Port
	}
	data, err := json.Marshal(numbers)
	if err != nil {
		return nil, err
	}
	return ports, os.WriteFile(path, append(data, '\n'), 0o600)
}

// take listens on loopback. Zero means any free port.
func (s *Stack) take(number uint16) (port, error) {
	l, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(int(number))))
	if err != nil {
		return port{}, err
	}
	s.onClose(func() error { _ = l.Close(); return nil }) // Its server, if it got one, has closed it.
	return port{l, "http://" + l.Addr().String()}, nil
}

func (s *Stack) serve(p port, handler http.Handler) {
	ctx, cancel := context.WithCancel(context.Background())
	server := &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ErrorLog:          slog.NewLogLogger(s.config.Logger.Handler(), slog.LevelWarn),
	}
	go func() { _ = server.Serve(p) }() // It returns when the server is closed.
	s.onClose(func() error {
		// The workers have drained, so what is left is mostly long polls, which this ends.
		cancel()
		grace, done := context.WithTimeout(context.Background(), 250*time.Millisecond)
		defer done()
		_ = server.Shutdown(grace)
		return server.Close()
	})
}
