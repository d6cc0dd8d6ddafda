package activities

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/security"
)

const (
	// A public value of up to maxInline bytes goes into history, up to inlineBudget for one task.
	maxInline    = 1024
	inlineBudget = 6 << 10
	// A worker keeps so many bytes, and rows, of each graph's recent blobs.
	cacheBytes = 96 << 20
	cacheRows  = 100_000
)

// keep returns the handle of a value, storing it unless it is small and public.
// No other code puts content into a result.
func (w *work) keep(v security.Value) wire.Handle {
	if v.Taint().Label().Confidentiality() == security.Public && len(v.JSON()) <= maxInline {
		// A label on each of many parts can outweigh the data.
		if encoded, err := v.MarshalJSON(); err == nil && len(encoded) <= 2*maxInline && w.inlined+len(encoded) <= inlineBudget {
			w.inlined += len(encoded)
			return wire.Handle{Value: v}
		}
	}
	return w.keepInStore(v)
}

// keepInStore returns the handle of a value that stays out of history, whatever its label.
func (w *work) keepInStore(v security.Value) wire.Handle {
	return wire.Handle{Ref: w.save(&store.Blob{Value: &v}), Value: security.NewValue(nil, v.Taint())}
}

func (w *work) save(blob *store.Blob) string {
	return w.saveAs(wire.NewID(), blob)
}

func (w *work) saveAs(id string, blob *store.Blob) string {
	row, err := store.NewRow(blob)
	w.fail(err)
	row.ID = id
	w.rows = append(w.rows, row)
	w.cache.add(w.RunKey, id, blob, len(row.Doc))
	return id
}

// blob returns one of the run's rows, or after a fault an empty one.
func (w *work) blob(ctx context.Context, id string) *store.Blob { return w.blobOf(ctx, w.RunKey, id) }

// blobOf is blob for the rows of another run, or of a thread.
func (w *work) blobOf(ctx context.Context, owner, id string) *store.Blob {
	blob, err := w.cachedBlob(ctx, owner, id)
	w.fail(err)
	return blob
}

// cachedBlob returns an empty blob with any error.
func (w *work) cachedBlob(ctx context.Context, owner, id string) (*store.Blob, error) {
	if blob := w.cache.get(owner, id); blob != nil {
		return blob, nil
	}
	blob, size, err := w.Store.Get(ctx, owner, id)
	if err != nil {
		return &store.Blob{}, fmt.Errorf("read row %s: %w", id, err)
	}
	w.cache.add(owner, id, blob, size)
	return blob, nil
}

func (w *work) value(ctx context.Context, h wire.Handle) security.Value {
	if h.Ref == "" {
		return h.Value
	}
	if v := w.blob(ctx, h.Ref).Value; v != nil {
		return *v
	}
	w.fail(fmt.Errorf("row %s is not a value", h.Ref))
	return h.Value
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

// A cache holds decoded blobs, which never change.
type cache struct {
	mu    sync.Mutex
	rows  *simplelru.LRU[cacheKey, cached]
	bytes int
}

type cacheKey struct{ run, id string }

type cached struct {
	blob *store.Blob
	size int
}

func newCache() *cache {
	c := new(cache)
	c.rows, _ = simplelru.NewLRU(cacheRows, func(_ cacheKey, row cached) { c.bytes -= row.size }) // It fails only for a size below 1.
	return c
}

func (c *cache) get(run, id string) *store.Blob {
	c.mu.Lock()
	defer c.mu.Unlock()
	row, _ := c.rows.Get(cacheKey{run, id})
	return row.blob
}

func (c *cache) add(run, id string, blob *store.Blob, size int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.rows.Remove(cacheKey{run, id})
	c.rows.Add(cacheKey{run, id}, cached{blob, size})
	for c.bytes += size; c.bytes > cacheBytes && c.rows.Len() > 1; {
		c.rows.RemoveOldest()
	}
}
