package httpapi

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/internal/gateway"
	"github.com/weir/weir/internal/problem"
)

// queryOf returns a request's parameters. It refuses any but the named, and one that it
// cannot read, since a filter that was dropped would select more than was meant.
func queryOf(r *http.Request, names ...string) (url.Values, error) {
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return nil, errQuery
	}
	for name := range query {
		if !slices.Contains(names, name) {
			return nil, problem.New(http.StatusBadRequest, fmt.Sprintf("there is no parameter %.40q; this route takes %s", name, strings.Join(names, ", ")))
		}
	}
	return query, nil
}

var errQuery = problem.New(http.StatusBadRequest, "the query is malformed: write ; as %3B, and % as %25")

// listQuery is [queryOf] for a list. It also reads the parameter limit and, if that is named, offset.
func listQuery(r *http.Request, names ...string) (url.Values, gateway.Page, error) {
	query, err := queryOf(r, append(names, "limit")...)
	if err != nil {
		return nil, gateway.Page{}, err
	}
	offset, badOffset := strconv.ParseUint(cmp.Or(query.Get("offset"), "0"), 10, 31)
	limit, badLimit := strconv.ParseUint(cmp.Or(query.Get("limit"), strconv.Itoa(gateway.DefaultPage)), 10, 31)
	if badOffset != nil {
		err = problem.New(http.StatusBadRequest, "offset is a whole number from 0")
	} else if badLimit != nil || limit < 1 || limit > gateway.MaxPage {
		err = problem.New(http.StatusBadRequest, fmt.Sprintf("limit is a whole number from 1 to %d", gateway.MaxPage))
	}
	return query, gateway.Page{Offset: int(offset), Limit: int(limit)}, err
}

// How long a request is held for a run that is still running.
const (
	defaultWait = 30 * time.Second
	maxWait     = 60 * time.Second
)

// waitFor reads RFC 7240's "Prefer: wait=N".
func waitFor(r *http.Request, otherwise time.Duration) time.Duration {
	for preference := range strings.SplitSeq(r.Header.Get("Prefer"), ",") {
		if value, ok := strings.CutPrefix(strings.TrimSpace(preference), "wait="); ok {
			if seconds, err := strconv.ParseUint(value, 10, 16); err == nil {
				return min(time.Duration(seconds)*time.Second, maxWait)
			}
		}
	}
	return otherwise
}
