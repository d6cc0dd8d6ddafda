// Package devserver runs the Temporal server and the Temporal UI inside this
// process, on loopback, with their state in SQLite. Without
// Config.KeysURL neither asks who is calling.
package devserver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"sync"

	"go.temporal.io/server/common/authorization"
	"go.temporal.io/server/common/config"
	"go.temporal.io/server/temporal"
)

const (
	loopback  = "127.0.0.1"
	namespace = "default"
)

// Config says where a Server keeps its state and where it listens.
type Config struct {
	// Dir holds the database, and is made if it is missing. It is required.
	// The caller must ensure that only one Server uses it at a time.
	Dir string
	// Port and UIPort are taken if they are free. Otherwise, and for zero, any
	// free port is.
	Port, UIPort int
	// KeysURL has the public keys of the auth service, which must be up. With it,
	// Temporal's own authorizer asks callers for that service's tokens.
	KeysURL string
	// NoUI leaves out the UI.
	NoUI bool
	// DefaultSettings keeps Temporal's own tuning, which is made for a large
	// cluster and is slower here. It is for benchmarks.
	DefaultSettings bool
	// Databases, if set, are used in place of those in Dir. They must have their
	// schemas and the namespace. It is for benchmarks too.
	Databases *config.Persistence
	// Logger receives the server's log. Nil discards it.
	Logger *slog.Logger
}

// Server is a running Temporal server with the namespace "default".
type Server struct {
	// Address is the host:port that Temporal clients dial.
	Address string
	// InnerAddress is the frontend of Temporal's own services, which never asks
	// for a token. Without Config.KeysURL it is Address.
	InnerAddress string
	// UIURL is where a browser finds the UI. It is empty with Config.NoUI.
	UIURL string

	temporal temporal.Server
	keys     authorization.TokenKeyProvider
	ui       *http.Server
	log      *logger

	beginClose context.CancelFunc
	closeOnce  sync.Once
	closeErr   error
}

// Start returns once a workflow can be started and served. The runs already in
// cfg.Dir go on, however the last server there ended. The context bounds only
// the start: the server runs until Close.
func Start(ctx context.Context, cfg Config) (*Server, error) {
	if cfg.Dir == "" {
		return nil, errors.New("the embedded Temporal server needs a folder for its database")
	}
	for _, port := range []int{cfg.Port, cfg.UIPort} {
		if port < 0 || port > 65535 {
			return nil, fmt.Errorf("%d is not a port: give one up to 65535, or 0 for any", port)
		}
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	db, err := prepareDatabases(cfg.Dir)
	if err != nil {
		return nil, err
	} else if cfg.Databases != nil {
		db = *cfg.Databases
	}

	closing, beginClose := context.WithCancel(context.Background())
	s := &Server{
		log:        &logger{to: cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler)), closing: closing},
		beginClose: beginClose,
	}
	if err := s.startTemporal(ctx, cfg, db); err != nil {
		return nil, errors.Join(fmt.Errorf("start the embedded Temporal server: %w", err), s.Close())
	}
	if !cfg.NoUI {
		if err := s.startUI(cfg.UIPort); err != nil {
			return nil, errors.Join(fmt.Errorf("start the Temporal UI: %w", err), s.Close())
		}
	}
	return s, nil
}

// Close stops the server and frees its ports. Calling it again does nothing.
// Temporal keeps an idle handle on the database until the process ends, so one
// process may start again in the same folder, but not delete it in between.
func (s *Server) Close() error {
	s.closeOnce.Do(func() {
		s.beginClose()
		if s.ui != nil {
			s.closeErr = s.ui.Close()
		}
		if s.temporal != nil {
			s.closeErr = errors.Join(s.closeErr, s.temporal.Stop())
		}
		if s.keys != nil {
			s.keys.Close()
		}
	})
	return s.closeErr
}

// listen takes the preferred port, or else any.
func listen(preferred int) (net.Listener, error) {
	if l, err := net.Listen("tcp", address(preferred)); err == nil {
		return l, nil
	}
	return net.Listen("tcp", address(0))
}

func address(port int) string {
	return net.JoinHostPort(loopback, strconv.Itoa(port))
}
