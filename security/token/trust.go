package token

import (
	"context"
	"crypto/rsa"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/MicahParks/keyfunc/v3"
	"golang.org/x/time/rate"
)

const maxDocumentBytes = 8 << 20

var (
	errUnknownKey = errors.New("it is signed with an unknown key")
	errStopped    = unavailable(errors.New("the verifier's context has ended"))
)

// trust is what the auth service last published. It is never changed. Keys and
// revocations come together, so no token is accepted without both.
type trust struct {
	keys    map[string]*rsa.PublicKey
	revoked map[string]bool
}

// A trustCache keeps trust fresh. Only run makes requests; others may ask it to
// hurry.
type trustCache struct {
	base   string
	client *http.Client
	log    *slog.Logger
	hurry  chan struct{}
	limit  *rate.Limiter // on hurry, which anyone can cause by making up a kid

	mu      sync.Mutex
	current *trust
	err     error         // of the last fetch
	fetched chan struct{} // closed when the fetch asked for ends; nil if there is none
}

func newTrustCache(base string, client *http.Client, log *slog.Logger) *trustCache {
	return &trustCache{
		base: base, client: client, log: log,
		hurry:   make(chan struct{}, 1),
		limit:   rate.NewLimiter(rate.Every(time.Second), 3),
		current: &trust{},
		err:     unavailable(errors.New("no keys have been fetched yet")),
	}
}

// withKey returns a trust that has the key kid, fetching it if need be.
func (c *trustCache) withKey(ctx context.Context, kid string) (*trust, error) {
	t, fetched, err := c.lookUp(kid, true)
	if fetched == nil {
		return t, err
	}
	select {
	case <-fetched:
		t, _, err = c.lookUp(kid, false)
		return t, err
	case <-ctx.Done():
		return nil, unavailable(ctx.Err())
	}
}

// lookUp returns one of a trust with the key, a fetch to wait for, or an error.
func (c *trustCache) lookUp(kid string, mayFetch bool) (*trust, <-chan struct{}, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.current.keys[kid] != nil {
		return c.current, nil, nil
	}
	if mayFetch && !errors.Is(c.err, errStopped) {
		if c.fetched == nil && c.limit.Allow() {
			c.fetched = make(chan struct{})
			select {
			case c.hurry <- struct{}{}:
			default:
			}
		}
		if c.fetched != nil {
			return nil, c.fetched, nil
		}
	}
	if c.err != nil {
		return nil, nil, c.err
	}
	return nil, nil, errUnknownKey
}

func (c *trustCache) run(ctx context.Context, interval time.Duration) {
	// Keys that are kept without fresh revocations would accept revoked tokens.
	defer c.publish(&trust{}, errStopped)
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	// Starting before the auth service is normal, so the first failure is not logged.
	for first, warned := true, false; ; first = false {
		t, err := c.fetch(ctx)
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			err = unavailable(err)
			if !first && !warned {
				c.log.WarnContext(ctx, "cannot refresh token keys and revocations", "error", err)
			}
		}
		warned = err != nil && !first
		c.publish(t, err)
		select {
		case <-ticker.C:
		case <-c.hurry:
		case <-ctx.Done():
			return
		}
	}
}

// publish records the end of a fetch. A nil trust keeps the last one.
func (c *trustCache) publish(t *trust, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if t != nil {
		c.current = t
	}
	c.err = err
	// A fetch that began before the call to hurry may have missed what was
	// wanted, so those who wait are left for the next.
	if c.fetched != nil && (len(c.hurry) == 0 || errors.Is(err, errStopped)) {
		close(c.fetched)
		c.fetched = nil
	}
}

func (c *trustCache) fetch(ctx context.Context) (*trust, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	keys, err := c.fetchKeys(ctx)
	if err != nil {
		return nil, fmt.Errorf("fetching keys: %w", err)
	}
	revoked, err := c.fetchRevoked(ctx)
	if err != nil {
		return nil, fmt.Errorf("fetching revocations: %w", err)
	}
	return &trust{keys, revoked}, nil
}

func (c *trustCache) fetchKeys(ctx context.Context) (map[string]*rsa.PublicKey, error) {
	document, err := c.get(ctx, "/.well-known/jwks.json")
	if err != nil {
		return nil, err
	}
	set, err := keyfunc.NewJWKSetJSON(document)
	if err != nil {
		return nil, err
	}
	all, err := set.Storage().KeyReadAll(ctx)
	if err != nil {
		return nil, err
	}
	keys := map[string]*rsa.PublicKey{}
	for _, jwk := range all {
		if key, ok := jwk.Key().(*rsa.PublicKey); ok {
			keys[jwk.Marshal().KID] = key
		}
	}
	if len(keys) == 0 {
		return nil, errors.New("the set has no RSA key")
	}
	return keys, nil
}

func (c *trustCache) fetchRevoked(ctx context.Context) (map[string]bool, error) {
	document, err := c.get(ctx, "/revocations")
	if err != nil {
		return nil, err
	}
	var list struct {
		Revoked []string `json:"revoked"`
	}
	if err := json.Unmarshal(document, &list); err != nil {
		return nil, err
	}
	if list.Revoked == nil {
		return nil, errors.New("the answer has no list")
	}
	revoked := make(map[string]bool, len(list.Revoked))
	for _, id := range list.Revoked {
		revoked[id] = true
	}
	return revoked, nil
}

func (c *trustCache) get(ctx context.Context, path string) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, c.base+path, nil)
	if err != nil {
		return nil, err
	}
	resp, err := c.client.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answered %d", req.URL.Redacted(), resp.StatusCode)
	}
	return io.ReadAll(http.MaxBytesReader(nil, resp.Body, maxDocumentBytes))
}
