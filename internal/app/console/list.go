package console

import (
	"context"
	"net/url"
	"slices"

	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/security"
)

const (
	// pageSize is how many rows a page of a list has.
	pageSize = 25
	// window is how many rows one request looks through for matches. The next page goes on from there.
	window = 2000
)

// A view is the part of a list that the visitor asked for, as the URL's query says it.
type view struct {
	Search string
	// Only is the list's own filter: a tool, or a run's status.
	Only string
	// Others asks for what the list leaves out by default: other people's approvals, or called runs.
	Others bool
	// After is the cursor of the row before the page. Unlike a page's number, it holds while rows leave the list.
	After string
}

func (v *visit) view() view {
	query := v.r.URL.Query()
	return view{Search: query.Get("q"), Only: query.Get("only"), Others: query.Has("others"), After: query.Get("after")}
}

// Link returns a path with the view as its query.
func (w view) Link(path string) string {
	query := url.Values{}
	for name, value := range map[string]string{"q": w.Search, "only": w.Only, "after": w.After} {
		if value != "" {
			query.Set(name, value)
		}
	}
	if w.Others {
		query.Set("others", "1")
	}
	return (&url.URL{Path: path, RawQuery: query.Encode()}).String()
}

// From returns the same view of the rows after a cursor.
func (w view) From(cursor string) view {
	w.After = cursor
	return w
}

// A row is an approval or a run in a list.
type row[Doc any] struct {
	Doc    Doc
	Cursor string
	// Input and Arguments are what tells it from other rows, as far as the visitor may read.
	Input, Arguments []fact

	// The rest is what a search looks in, beside the input of the run with this key. The visitor may read all of it.
	run       string
	names     []string
	arguments map[string]wire.Handle
}

// A list is one page of rows.
type list[Doc any] struct {
	view
	Rows []row[Doc]
	// Total counts the matches from this page on. Partial says that there may be more past the window.
	Total   int
	Partial bool
	// Next is the cursor of the next page, if there is one.
	Next string
}

// Room is how many more rows would fit on the page.
func (l list[Doc]) Room() int { return pageSize - len(l.Rows) }

// fill makes the page of the rows that match the search, and counts those.
func (l *list[Doc]) fill(v *visit, s *store.Store, rows []row[Doc]) error {
	words := searchWords(l.Search)
	if len(words) == 0 {
		l.Total = max(0, len(rows)-pageSize)
		rows = rows[:len(rows)-l.Total]
	}
	for some := range slices.Chunk(rows, 2*pageSize) { // An input may be large, so few are in memory at once.
		values, err := loadValues(v.r.Context(), s, some)
		if err != nil {
			return err
		}
		for _, r := range some {
			input, arguments := v.facts("", values[store.RowRef{Run: r.run, ID: store.InputRow}]), []fact(nil)
			for name, h := range r.arguments {
				if h.Ref != "" {
					h.Value = values[store.RowRef{Run: r.run, ID: h.Ref}]
				}
				arguments = append(arguments, v.facts(name, h.Value)...)
			}
			if !matches(words, r.names, slices.Concat(input, arguments)) {
				continue
			}
			if l.Total++; len(l.Rows) < pageSize {
				arguments = slices.DeleteFunc(arguments, func(a fact) bool { return slices.Contains(input, a) })
				r.Input, r.Arguments = telling(input, words), telling(arguments, words)
				l.Rows = append(l.Rows, r)
			}
		}
	}
	if l.Total > pageSize {
		l.Next = l.Rows[pageSize-1].Cursor
	}
	return nil
}

// browse is [list.fill] for a list that the store filters and counts.
func (l *list[Doc]) browse(v *visit, s *store.Store, read func(store.Page) ([]row[Doc], error), count func() (int, error)) error {
	searching, limit := len(searchWords(l.Search)) > 0, pageSize+1
	if searching {
		limit = window
	}
	rows, err := read(store.Page{Limit: limit})
	if err != nil {
		return err
	}
	if len(rows) == window {
		l.Partial, l.Next = true, rows[window-1].Cursor
	}
	if err = l.fill(v, s, rows); err == nil && !searching {
		l.Total, err = count()
	}
	return err
}

func loadValues[Doc any](ctx context.Context, s *store.Store, rows []row[Doc]) (map[store.RowRef]security.Value, error) {
	var refs []store.RowRef
	for _, r := range rows {
		refs = append(refs, store.RowRef{Run: r.run, ID: store.InputRow})
		for _, h := range r.arguments {
			if h.Ref != "" {
				refs = append(refs, store.RowRef{Run: r.run, ID: h.Ref})
			}
		}
	}
	return s.Values(ctx, refs)
}
