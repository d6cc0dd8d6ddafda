// Package devstack runs all of Weir in one process, on loopback, with its state in
// one data folder: Temporal and its UI, the auth service, the sample supplier,
// the workers, their HTTP API and the console.
package devstack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/adapter/temporalauth"
	"github.com/weir/weir/internal/app/console"
	"github.com/weir/weir/internal/app/devserver"
	"github.com/weir/weir/internal/app/serve"
	"github.com/weir/weir/internal/demo/shipped"
	"github.com/weir/weir/internal/demo/supplier"
	"github.com/weir/weir/internal/local"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/security/authserver"
	"github.com/weir/weir/security/token"
	"github.com/weir/weir/starter"
	"github.com/weir/weir/worker"
)

const (
	temporalPort   = 7233
	temporalUIPort = 8233
)

// Config says what a stack hosts.
type Config struct {
	// Folder holds all state, and is made if it is missing. It is required.
	Folder local.Folder
	// Graphs are hosted beside the shipped ones. They stay the caller's to close.
	Graphs []graph.Any
	// CatalogFile is the supplier's catalogue. Empty means the built-in one.
	CatalogFile string
	// RepoDir is where triage works. Empty means a sample repository in Folder.
	RepoDir string
	// SignedApprovals makes the shipped agents accept only decisions with a grant.
	SignedApprovals bool
	// TemporalAuth makes the embedded Temporal server ask for a token.
	TemporalAuth bool
	// Retention is how long a run's content and its history in the embedded Temporal
	// are kept after it has ended. Zero means for ever.
	Retention time.Duration
	// Limits bound each caller of the HTTP API.
	Limits worker.CallerLimits
	// Transient tells other processes that the stack ends with one run.
	Transient bool
	// Logger gets the log of Weir's services, and TemporalLogger that of
	// Temporal's server and SDK. Nil discards it.
	Logger, TemporalLogger *slog.Logger
}

// A ConfigError is a fault in what the stack was given, not in the machine.
type ConfigError struct{ error }

func (e ConfigError) Unwrap() error { return e.error }

// A Stack is running until it is closed.
type Stack struct {
	local.Endpoints
	// Client is closed with the stack.
	Client *starter.Client
	// Shipped names the shipped graphs that it hosted at its start.
	Shipped []string

	config   Config
	verifier *token.Verifier
	console  *console.Console
	// closers run last to first.
	closers []func() error
}

// Start returns a stack that is ready, and announced in its folder. If another
// runs there, the error is [local.ErrLocked]. The context bounds only the start.
func Start(ctx context.Context, config Config) (*Stack, error) {
	s := newStack(config)
	if err := s.start(ctx); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Join hosts config.Graphs on a stack that another process runs, and serves their
// HTTP API on a port of its own. The caller must still close the client.
func Join(ctx context.Context, config Config, at local.Endpoints, c *starter.Client) (*Stack, error) {
	s := newStack(config)
	s.Endpoints, s.Client = at, c
	if err := s.join(ctx); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func newStack(config Config) *Stack {
	quiet := slog.New(slog.DiscardHandler)
	config.Logger, config.TemporalLogger = cmp.Or(config.Logger, quiet), cmp.Or(config.TemporalLogger, quiet)
	return &Stack{config: config}
}

// Close waits for the steps in flight, then stops the services that they use.
func (s *Stack) Close() error {
	var errs []error
	for _, stop := range slices.Backward(s.closers) {
		errs = append(errs, stop())
	}
	s.closers = nil
	return errors.Join(errs...)
}

func (s *Stack) onClose(stop func() error) { s.closers = append(s.closers, stop) }

func (s *Stack) start(ctx context.Context) error {
	if err := s.config.check(); err != nil {
		return ConfigError{err}
	}
	repo, err := shipped.Repo(s.config.RepoDir, s.config.Folder)
	if err != nil && s.config.RepoDir != "" {
		return ConfigError{err}
	} else if err != nil {
		return err
	}
	unlock, err := s.config.Folder.Lock(ctx)
	if err != nil {
		return err
	}
	s.onClose(unlock)
	ports, err := s.listen(ctx, "auth", "supplier", "agents", "console")
	if err != nil {
		return err
	}
	s.Auth, s.Supplier, s.Agents, s.Console = ports["auth"].URL, ports["supplier"].URL, ports["agents"].URL, ports["console"].URL
	s.Transient = s.config.Transient

	shop, err := supplier.Open(ctx, supplier.Config{Path: s.config.Folder.Path("supplier.db"), CatalogFile: s.config.CatalogFile, Logger: s.config.Logger})
	if err != nil && s.config.CatalogFile != "" {
		return ConfigError{err}
	} else if err != nil {
		return err
	}
	s.onClose(shop.Close)

	if err := s.startAuthAndTemporal(ctx, ports["auth"]); err != nil {
		return err
	}
	if err := s.verify(ctx); err != nil {
		return err
	}
	s.serve(ports["supplier"], shop.Handler(s.verifier))
	if err := s.serveConsole(ports["console"]); err != nil {
		return err
	}
	hosted, err := s.shippedGraphs(ctx, repo)
	if err != nil {
		return err
	}
	if err := s.host(ctx, ports["agents"], hosted); err != nil {
		return err
	}
	s.maintain(ctx)
	return s.config.Folder.Announce(s.Endpoints)
}

func (s *Stack) startAuthAndTemporal(ctx context.Context, auth *serve.Server) error {
	registered := make(chan error, 1)
	go func() {
		registered <- registerClients(s.config.Folder, slices.Concat(shipped.Clients, []authserver.Client{approver}, clientsOf(s.config.Graphs)))
	}()
	serveAuth := func() error {
		if err := <-registered; err != nil {
			return err
		}
		return s.serveAuth(auth)
	}
	if !s.config.TemporalAuth { // Making the signing key and hashing the secrets is slow, so Temporal starts meanwhile.
		return errors.Join(s.connect(ctx), serveAuth())
	}
	if err := serveAuth(); err != nil {
		return err
	}
	return s.connect(ctx)
}

func (s *Stack) join(ctx context.Context) error {
	if err := s.config.check(); err != nil {
		return ConfigError{err}
	}
	if err := registerClients(s.config.Folder, clientsOf(s.config.Graphs)); err != nil {
		return err
	}
	if err := s.verify(ctx); err != nil {
		return err
	}
	api, err := s.take(ctx, 0)
	if err != nil {
		return err
	}
	return s.host(ctx, api, nil)
}

func (c Config) check() error {
	if c.TemporalAuth && local.Outside() {
		return errors.New("--temporal-auth is for the embedded Temporal server: unset TEMPORAL_ADDRESS and TEMPORAL_PROFILE, or leave the flag out")
	}
	names := map[string]bool{}
	for _, g := range c.Graphs {
		if shipped.Reserved(g.Name()) {
			return fmt.Errorf("the name %s is a shipped agent's: give your graph another", g.Name())
		} else if names[g.Name()] {
			return fmt.Errorf("two graphs are called %s: rename one", g.Name())
		}
		names[g.Name()] = true
	}
	return nil
}

// connect starts Temporal, unless the environment selects a cluster, and makes the client.
func (s *Stack) connect(ctx context.Context) (err error) {
	if local.Outside() {
		s.Temporal = os.Getenv("TEMPORAL_ADDRESS")
		if s.Client, err = starter.Dial(ctx); err == nil {
			s.onClose(s.Client.Close)
		}
		return err
	}
	database, err := local.Setting("WEIR_DATABASE_URL")
	if err != nil {
		return err
	}
	embedded := devserver.Config{Dir: s.config.Folder.Path("temporal"), Port: temporalPort, UIPort: temporalUIPort, Logger: s.config.TemporalLogger}
	if s.TemporalAuth = s.config.TemporalAuth; s.TemporalAuth {
		embedded.KeysURL = s.Auth + "/.well-known/jwks.json"
	}
	server, err := devserver.Start(ctx, embedded)
	if err != nil {
		return err
	}
	s.onClose(server.Close)
	s.Temporal, s.TemporalUI = server.Address, server.UIURL

	options := client.Options{Logger: log.NewStructuredLogger(s.config.TemporalLogger)}
	options.ConnectionOptions.GrpcCompression = &client.GrpcCompressionNone{} // On loopback it only costs time.
	if err := temporalauth.FromFolder(&options, s.config.Folder, s.Endpoints); err != nil {
		return err
	}
	temporal, err := client.DialContext(ctx, options)
	if err != nil {
		return fmt.Errorf("reach the embedded Temporal server: %w", err)
	}
	s.onClose(func() error { temporal.Close(); return nil })
	s.Client, err = starter.New(ctx, starter.Config{Temporal: temporal, Namespace: client.DefaultNamespace, DatabaseURL: cmp.Or(database, s.config.Folder.Store())})
	if err != nil {
		return err
	}
	s.onClose(s.Client.Close)
	return store.Of(s.Client).Unhost(ctx, "") // No worker has reached this server yet, whatever a crash left in the store.
}
