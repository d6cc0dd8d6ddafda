package activities

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/security"
)

// keyRow holds the secret with which a run's readers' names are digested. Labels
// hold only the digests, so once the row is erased nothing can tell whose they were.
const keyRow = "readers-key"

// readersKey returns the run's key. The first to need it stores the one that is
// offered, or else a random one.
func (w *work) readersKey(ctx context.Context, offered []byte) []byte {
	return w.keyOf(ctx, w.RunKey, offered)
}

// keyOf is readersKey for a run or a thread.
func (w *work) keyOf(ctx context.Context, owner string, offered []byte) []byte {
	if w.cache.get(owner, keyRow) == nil {
		if offered == nil {
			offered = []byte(rand.Text())
		}
		row, err := store.NewRow(&store.Blob{Key: offered})
		row.ID = keyRow
		w.fail(errors.Join(err, w.Store.Record(ctx, owner, nil, row))) // A row that is there stays as it is.
	}
	return w.blobOf(ctx, owner, keyRow).Key
}

// names returns a text or a number as a name, or each in a list. It reports whether that was all.
func names(v security.Value) (found []security.Value, all bool) {
	items, isList := v.Items()
	if !isList && !v.IsNull() {
		items = []security.Value{v}
	}
	found = slices.DeleteFunc(slices.Clone(items), func(item security.Value) bool {
		return item.String() == "" || !strings.ContainsRune(`"-0123456789`, rune(item.JSON()[0]))
	})
	return found, len(found) == len(items)
}

// restrict gives the parts of a source's value their readers. The value must have no label yet but the source's own.
func (w *work) restrict(ctx context.Context, v security.Value, rules []spec.ReaderRule, input security.Value, at security.Hop) security.Value {
	if len(rules) == 0 {
		return v
	}
	if parts := spec.CountParts(v.JSON()); parts > spec.MaxLabelledParts || parts*len(rules) > spec.MaxMarkWork {
		return v.Raise(security.Source(security.Label{}.WithReaders(security.Nobody()), at))
	}
	key := w.readersKey(ctx, nil)
	for _, rule := range rules {
		v = v.Restrict(rule.Path, at, func(part security.Value) security.Readers {
			var allowed []string
			for _, path := range rule.Names {
				// A stranger's list can open up only the stranger's own text.
				from, strangers := part, part.Container().Label().Integrity() == security.Untrusted
				if rest, ok := spec.FromInput(path); ok {
					from, path, strangers = input, rest, false
				}
				for _, listed := range from.All(path) {
					found, _ := names(listed)
					for _, name := range found {
						if strangers || name.Taint().Label().Integrity() == security.Trusted {
							allowed = append(allowed, name.String())
						}
					}
				}
			}
			readers, _ := security.NewReaders(key, allowed...)
			return readers
		})
	}
	return v
}

// restrictText returns the label of a text that may quote any part of a source's
// value, such as its error. Only readers that the run's input names for the whole can be known.
func (w *work) restrictText(ctx context.Context, l security.Label, rules []spec.ReaderRule, input security.Value) security.Label {
	whole := slices.Clone(rules)
	for i := range whole {
		if len(whole[i].Path) > 0 { // The readers of one part are not those of the others.
			whole[i] = spec.ReaderRule{}
		}
	}
	return w.restrict(ctx, security.NewValue(nil, security.Source(l, security.Hop{})), whole, input, security.Hop{}).Taint().Label()
}

// audience returns who will receive a call, or the zero Readers unless all of them are known.
func (w *work) audience(ctx context.Context, tool *spec.Tool, args, facts map[string]security.Value) security.Readers {
	if _, others := args[spec.OtherArguments]; others { // One of them could name another recipient.
		return security.Readers{}
	}
	var all []string
	for _, argument := range tool.Audience {
		v, isFact := facts[argument]
		if !isFact {
			v = args[argument]
		}
		found, known := names(v)
		if !known {
			return security.Readers{}
		}
		for _, name := range found {
			all = append(all, name.String())
		}
	}
	if audience, known := security.NewReaders(w.readersKey(ctx, nil), all...); known {
		return audience
	}
	return security.Readers{}
}
