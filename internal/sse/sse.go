// Package sse writes server-sent events.
package sse

import (
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"
)

// ContentType is that of a stream.
const ContentType = "text/event-stream"

const (
	// KeepAlive is how often a comment is sent, so that no proxy takes a waiting run's stream for dead.
	KeepAlive = 15 * time.Second
	// SendTimeout is how long a reader may leave one event unread.
	SendTimeout = time.Minute
)

// Open makes a response a stream, and returns a function that sends the lines of
// one event. It calls gone if the reader has gone. Call stop before the handler returns.
func Open(w http.ResponseWriter, gone func()) (send func(lines string), stop func()) {
	w.Header().Set("Content-Type", ContentType)
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("X-Accel-Buffering", "no")
	control := http.NewResponseController(w)
	var mu sync.Mutex
	send = func(lines string) {
		mu.Lock()
		defer mu.Unlock()
		_ = control.SetWriteDeadline(time.Now().Add(SendTimeout)) // A writer without deadlines has its server's.
		_, err := fmt.Fprint(w, lines+"\n\n")
		if err == nil {
			err = control.Flush()
		}
		if err != nil && !errors.Is(err, http.ErrNotSupported) {
			gone()
		}
	}

	var beating sync.WaitGroup
	done, beat := make(chan struct{}), time.NewTicker(KeepAlive)
	beating.Go(func() {
		for {
			select {
			case <-beat.C:
				send(":")
			case <-done:
				return
			}
		}
	})
	return send, func() { close(done); beating.Wait() }
}
