package mcpclient

import (
	"context"
	"fmt"
	"sync"
	"time"
)

// A pool keeps an instance for each owner that has had a call of late.
type pool struct {
	max  int
	idle time.Duration

	mu      sync.Mutex
	members map[string]*member
	closed  bool
	changed chan struct{} // Is closed, and replaced, when a call may be able to go on.
	leaving sync.WaitGroup
}

type member struct {
	*instance
	calls    int
	lastUsed time.Time
	expiry   *time.Timer
	// leaving says that it is being stopped. It keeps its place until then, so that an owner never has two.
	leaving bool
}

func newPool(limit int, idle time.Duration) *pool {
	return &pool{max: limit, idle: idle, members: map[string]*member{}, changed: make(chan struct{})}
}

// acquire returns an owner's instance, which stays until release is called. If
// the pool is full, the one that has been idle longest goes, or the call waits.
func (p *pool) acquire(ctx context.Context, owner string, create func() *instance) (_ *instance, release func(), _ error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for !p.closed {
		m := p.members[owner]
		if m == nil && len(p.members) < p.max {
			m = &member{instance: create()}
			p.members[owner] = m
		}
		if m != nil && !m.leaving {
			m.calls++
			return m.instance, func() { p.release(owner, m) }, nil
		}
		if m == nil {
			p.makeRoom()
		}
		changed := p.changed
		p.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		}
		if p.mu.Lock(); ctx.Err() != nil {
			return nil, nil, fmt.Errorf("all %d of the owners' servers are busy; raise max under per_owner", p.max)
		}
	}
	return nil, nil, errClosed
}

func (p *pool) release(owner string, m *member) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if m.calls, m.lastUsed = m.calls-1, time.Now(); m.calls > 0 || m.leaving {
		return
	}
	if m.expiry != nil {
		m.expiry.Stop()
	}
	m.expiry = time.AfterFunc(p.idle, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if m.calls == 0 && time.Since(m.lastUsed) >= p.idle {
			p.stop(owner, m)
		}
	})
	p.announce()
}

// The methods below are called with p.mu held.

func (p *pool) makeRoom() {
	var owner string
	var oldest *member
	for key, m := range p.members {
		if m.leaving {
			return
		}
		if m.calls == 0 && (oldest == nil || m.lastUsed.Before(oldest.lastUsed)) {
			owner, oldest = key, m
		}
	}
	if oldest != nil {
		p.stop(owner, oldest)
	}
}

func (p *pool) stop(owner string, m *member) {
	if m.leaving {
		return
	}
	if m.leaving = true; m.expiry != nil {
		m.expiry.Stop()
	}
	p.leaving.Go(func() {
		m.close()
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.members, owner)
		p.announce()
	})
}

func (p *pool) announce() {
	close(p.changed)
	p.changed = make(chan struct{})
}

// close stops every instance, and waits for that. It takes p.mu itself.
func (p *pool) close() {
	p.mu.Lock()
	p.closed = true
	for owner, m := range p.members {
		p.stop(owner, m)
	}
	p.mu.Unlock()
	p.leaving.Wait()
}
