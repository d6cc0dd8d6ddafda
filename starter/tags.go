package starter

import (
	"context"
	"errors"
	"fmt"

	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/store"
)

// Tags gives a run up to 16 tags, such as "customer:42", by which it can be listed and
// erased. They are kept only in the store: neither Temporal's history nor the graph sees them.
func Tags(tags ...string) StartOption {
	return func(s *wire.Start) { s.Tags = append(s.Tags, tags...) }
}

// ForgetTagged is [Client.Forget] for every run with the tag, and [Client.ForgetThread] for
// the thread of each that is a message. It returns the runs' ids. If one has not ended, it erases nothing.
func (c *Client) ForgetTagged(ctx context.Context, tag string) ([]string, error) {
	tags, err := wire.CleanTags([]string{tag})
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	ids, err := c.store().ForgetAll(ctx, store.RunQuery{Tags: tags})
	if errors.Is(err, store.ErrOpen) {
		err = fmt.Errorf("%w: %w", ErrState, err)
	}
	return ids, err
}
