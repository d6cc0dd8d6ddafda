// Package starter starts runs, follows them, and decides what they wait for.
//
// Make a [Client] with [Dial] or [New]. Then call [Start] and [Handle.Result],
// or list [Client.Approvals] and answer one with [Client.Approve].
//
// A client reads the store directly, so it sees every run's content, whatever
// its label. Give the HTTP API to callers who must not see all of it.
package starter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"
	"go.temporal.io/sdk/log"

	"github.com/weir/weir/internal/adapter/temporalauth"
	"github.com/weir/weir/internal/local"
	"github.com/weir/weir/internal/store"
)

// The errors that a caller may want to tell apart, with [errors.Is].
var (
	ErrNotFound       = errors.New("not found")
	ErrInvalid        = errors.New("the input is not valid")
	ErrExists         = errors.New("a run with this id exists")
	ErrNotRunning     = errors.New("weir dev is not running")
	ErrExpired        = errors.New("the approval has expired")
	ErrAlreadyDecided = errors.New("the approval was already decided")
	ErrGrant          = errors.New("the decision has no valid grant")
	ErrNotApprover    = errors.New("this approver may not make this decision")
	ErrUnconfirmed    = errors.New("the signal was sent, but no worker has taken it yet")
	ErrState          = errors.New("not possible now")
)

// Config connects a client to a Temporal setup of your own.
type Config struct {
	// Temporal stays yours to close. Nil gives a client that can only read the store.
	Temporal client.Client
	// Namespace is the one that Temporal was dialled with. Workers register
	// Weir's search attributes there; empty means that runs go without them.
	Namespace string
	// DatabaseURL is the store: a postgres:// URL, or the path of an SQLite file.
	// It is required, and must be the same for clients and workers.
	DatabaseURL string
}

// A Client is safe for concurrent use.
type Client struct {
	handle
	config Config
	owns   bool // Config.Temporal was dialled here.
}

type handle = store.Handle

// New opens the store, and returns a client.
func New(ctx context.Context, config Config) (*Client, error) {
	s, err := store.Open(ctx, config.DatabaseURL)
	if err != nil {
		return nil, err
	}
	return &Client{handle: store.Hold(s), config: config}, nil
}

// Dial returns a client for what the environment names. With TEMPORAL_ADDRESS or
// TEMPORAL_PROFILE set, that is the cluster that Temporal's standard variables
// describe, and the store at WEIR_DATABASE_URL. Otherwise it is weir dev, in the
// folder WEIR_DATA_DIR (default .weir). While that is stopped the client can
// still read, and anything else fails with [ErrNotRunning].
func Dial(ctx context.Context) (*Client, error) {
	database, err := local.Setting("WEIR_DATABASE_URL")
	if err != nil {
		return nil, err
	}
	var options client.Options
	if local.Outside() {
		if database == "" {
			return nil, errors.New("an outside Temporal is selected, so set WEIR_DATABASE_URL to the store that its workers use")
		}
		if options, err = envconfig.LoadDefaultClientOptions(); err != nil {
			return nil, fmt.Errorf("read Temporal's settings: %w", err)
		}
		if err := temporalauth.FromEnv(&options); err != nil {
			return nil, err
		}
	} else {
		folder := local.FromEnv()
		if _, err := os.Stat(folder.Store()); err != nil && database == "" {
			return nil, fmt.Errorf("%w, and %s holds no runs: start it there, or set WEIR_DATA_DIR to its folder", ErrNotRunning, folder)
		}
		database = cmp.Or(database, folder.Store())
		endpoints, running := folder.Running()
		if !running {
			return New(ctx, Config{DatabaseURL: database})
		}
		if err := temporalauth.FromFolder(&options, folder, endpoints); err != nil {
			return nil, err
		}
	}

	options.Logger = log.NewStructuredLogger(slog.Default())
	temporal, err := client.DialContext(ctx, options)
	if err != nil {
		return nil, fmt.Errorf("reach Temporal at %s: %w", options.HostPort, err)
	}
	c, err := New(ctx, Config{temporal, cmp.Or(options.Namespace, client.DefaultNamespace), database})
	if err != nil {
		temporal.Close()
		return nil, err
	}
	c.owns = true
	return c, nil
}

// Temporal returns the client's Temporal client and namespace, or [ErrNotRunning].
func (c *Client) Temporal() (client.Client, string, error) {
	if c.config.Temporal == nil {
		return nil, "", fmt.Errorf("%w: start it with weir dev, and try again", ErrNotRunning)
	}
	return c.config.Temporal, c.config.Namespace, nil
}

// Close closes the store, and the Temporal client if [Dial] made it.
func (c *Client) Close() error {
	if c.owns {
		c.config.Temporal.Close()
	}
	return c.store().Close()
}

func (c *Client) store() *store.Store { return store.Of(c) }

// confirmTimeout is how long to wait for a worker to act on a signal. It covers
// a restart, after which Temporal first tries the dead worker's queue.
const confirmTimeout = 20 * time.Second

// confirm calls done, less and less often, until a signal has had its effect, or fails with [ErrUnconfirmed].
func confirm(ctx context.Context, done func() (bool, error)) error {
	end := time.Now().Add(confirmTimeout)
	for wait := 5 * time.Millisecond; ; wait = min(wait+wait/3, 200*time.Millisecond) {
		if ok, err := done(); ok || err != nil {
			return err
		} else if time.Now().After(end) {
			return fmt.Errorf("%w; it will apply when one is running", ErrUnconfirmed)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(wait):
		}
	}
}
