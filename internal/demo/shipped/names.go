package shipped

import (
	"context"
	"errors"
	"slices"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/store"
)

// yielding are the names that the first release left free. A user's graph may
// have one, and then takes the shipped graph's place.
var yielding = []string{"hotel-errand", "travel"}

// Mark is the FileDigest of a shipped graph that yields. It tells that graph from a user's, also in the store.
const Mark = "shipped"

// Yields reports whether a shipped graph has this name, and gives way to a user's.
func Yields(name string) bool { return slices.Contains(yielding, name) }

// Reserved reports whether no graph but a shipped one may have this name.
func Reserved(name string) bool { return slices.Contains(Names(), name) && !Yields(name) }

// Is reports whether g is a shipped graph.
func Is(g graph.Any) bool { return Reserved(g.Name()) || spec.Of(g).FileDigest == Mark }

// Replaced reports whether a user's graph has taken a shipped one's name in a store.
// Its runs may still be open, so the name stays taken when its worker stops.
func Replaced(ctx context.Context, s *store.Store, name string) (bool, error) {
	if !Yields(name) {
		return false, nil
	}
	published, _, err := s.Graph(ctx, name)
	if errors.Is(err, store.ErrNotFound) {
		return false, nil
	}
	return err == nil && published.FileDigest != Mark, err
}
