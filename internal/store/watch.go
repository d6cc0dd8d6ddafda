package store

import (
	"context"
	"encoding/json"
	"sync"
	"time"

	"github.com/pressly/goose/v3"

	"github.com/weir/weir/internal/engine/wire"
)

const (
	// Other processes' writes are looked for every watchTick, in the runs that have
	// changed within watchBusy, and at every watchIdleTicks-th tick in all the rest.
	watchTick      = 25 * time.Millisecond
	watchBusy      = 30 * time.Second
	watchIdleTicks = 10
	watchTimeout   = 10 * time.Second
)

// A watcher wakes the readers of runs. This process's writes wake them at once,
// and one statement, however many readers there are, finds the writes of others.
type watcher struct {
	mu      sync.Mutex
	runs    map[string]*watched
	polling bool
}

type watched struct {
	readers map[chan struct{}]bool
	seen    versions
	changed time.Time
	// latest is this process's last write to the stream.
	latest appended
	// gaps counts the changes after which a reader must ask the database, since latest does not tell it all that is new.
	gaps int
}

// appended is what one write added to a stream. The stream's last id was from before it, and to after it.
type appended struct {
	from, to wire.StreamID
	events   []wire.StreamEvent
	version  int64
}

// versions change with a run's record, and with its stream.
type versions struct{ Record, Stream int64 }

// Watch returns a channel that gets a value after a run's record or stream may have changed.
func (s *Store) Watch(run string) (changed <-chan struct{}, stop func()) {
	w, reader := &s.watcher, make(chan struct{}, 1)
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.polling {
		w.runs, w.polling = map[string]*watched{}, true
		go s.poll()
	}
	r := w.runs[run]
	if r == nil {
		r = &watched{readers: map[chan struct{}]bool{}, seen: versions{Record: -1}, changed: time.Now()}
		w.runs[run] = r
	}
	r.readers[reader] = true
	return reader, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if delete(r.readers, reader); len(r.readers) == 0 && w.runs[run] == r {
			delete(w.runs, run)
		}
	}
}

func (r *watched) wake() {
	r.changed = time.Now()
	for reader := range r.readers {
		select {
		case reader <- struct{}{}:
		default: // It has yet to act on the last change.
		}
	}
}

// wake tells of a write by this process.
func (w *watcher) wake(run string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if r := w.runs[run]; r != nil {
		r.gaps++
		r.wake()
	}
}

// tell is wake for a write to the stream alone. The next poll does not tell of it again.
func (w *watcher) tell(run string, a appended) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if r := w.runs[run]; r != nil {
		if a.from != r.latest.to {
			r.gaps++
		}
		r.latest, r.seen.Stream = a, max(r.seen.Stream, a.version)
		r.wake()
	}
}

// latest returns the last write to the stream of a run that is watched, and its count of gaps.
func (w *watcher) latest(run string) (_ appended, gaps int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.runs[run].latest, w.runs[run].gaps
}

// poll runs for as long as any run is watched. It outlasts an outage of the store.
func (s *Store) poll() {
	w := &s.watcher
	for tick := 1; ; tick++ {
		time.Sleep(watchTick)
		keys, watching := w.due(tick%watchIdleTicks == 0)
		if !watching {
			return
		}
		stored, _ := s.versions(keys) // The next tick tries again.
		w.mu.Lock()
		for _, v := range stored {
			if r := w.runs[v.Key]; r != nil && (v.Doc.Record != r.seen.Record || v.Doc.Stream > r.seen.Stream) {
				r.seen, r.gaps = v.Doc, r.gaps+1
				r.wake()
			}
		}
		w.mu.Unlock()
	}
}

// due returns the runs to look at now, and whether any is watched at all.
func (w *watcher) due(all bool) (keys []string, watching bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	busy := time.Now().Add(-watchBusy)
	for key, r := range w.runs {
		if all || r.changed.After(busy) {
			keys = append(keys, key)
		}
	}
	w.polling = len(w.runs) > 0
	return keys, w.polling
}

// versions reads the versions of some runs. Marking a run as lost raises none in its row, so that status is counted in.
func (s *Store) versions(runs []string) ([]Keyed[versions], error) {
	if len(runs) == 0 {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), watchTimeout)
	defer cancel()
	each := "json_each($1)"
	if s.dialect == goose.DialectPostgres {
		each = "json_array_elements_text(CAST(CAST($1 AS TEXT) AS JSON))"
	}
	keys, _ := json.Marshal(runs) // Strings always encode.
	return list[versions](ctx, s, `SELECT k.value,
		'{"Record":' || COALESCE((SELECT 2 * version + CASE status WHEN 'lost' THEN 1 ELSE 0 END FROM weir_runs WHERE run = k.value), 0) ||
		',"Stream":' || COALESCE((SELECT version FROM weir_streams WHERE run = k.value), 0) || '}' FROM `+each+` k`, string(keys))
}
