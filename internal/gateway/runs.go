package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/problem"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/security/token"
)

// The sizes of a page of a list.
const (
	DefaultPage = 20
	MaxPage     = 100
)

// pageSize returns the size of the page that a caller has asked for. Zero means the usual one.
func pageSize(limit int) (int, error) {
	if limit < 0 || limit > MaxPage {
		return 0, problem.New(http.StatusBadRequest, fmt.Sprintf("a page has from 1 to %d entries", MaxPage))
	}
	return cmp.Or(limit, DefaultPage), nil
}

var statuses = []wire.Status{wire.Running, wire.Waiting, wire.Stalled, wire.Completed, wire.Failed, wire.Cancelled}

// A RunFilter selects among a caller's runs. Its zero value selects the first page of all.
type RunFilter struct {
	// A run has one of Status, and all of Tags.
	Status       []wire.Status
	Tags         []string
	Thread       string
	UpdatedSince time.Time
	// ByUpdate puts the run that changed last first, instead of the one that started last.
	ByUpdate bool
	// After is the Next of the page before.
	After string
	Limit int
}

// A RunList is one page of runs. They lack their output and effects.
type RunList struct {
	Runs []wire.Answer `json:"runs"`
	// Total counts all pages. Next is empty on the last.
	Total int    `json:"total"`
	Next  string `json:"next,omitempty"`
}

// Runs lists the caller's runs.
func (g *Gateway) Runs(ctx context.Context, caller token.Caller, f RunFilter) (RunList, error) {
	list := RunList{Runs: []wire.Answer{}}
	q, err := g.query(ctx, caller, f)
	if errors.Is(err, store.ErrNotFound) { // There is no such thread.
		return list, nil
	} else if err != nil {
		return list, err
	}
	size := q.Limit
	q.Limit++
	runs, err := g.store.Runs(ctx, q)
	if err != nil {
		return list, err
	}
	if len(runs) > size {
		runs = runs[:size]
		list.Next = fmt.Sprintf("%d_%s", runs[size-1].Updated.UnixMicro(), runs[size-1].Key)
	}
	for _, run := range runs {
		a, err := g.outline(ctx, caller, run)
		if err != nil {
			return list, err
		}
		list.Runs = append(list.Runs, a)
	}
	q.After = ""
	list.Total, err = g.store.CountRuns(ctx, q)
	return list, err
}

func (g *Gateway) query(ctx context.Context, caller token.Caller, f RunFilter) (q store.RunQuery, err error) {
	q = store.RunQuery{Graph: g.Graph.Name, Caller: &caller.Subject, Statuses: f.Status, UpdatedSince: f.UpdatedSince, ByUpdate: f.ByUpdate}
	if q.Limit, err = pageSize(f.Limit); err != nil {
		return q, err
	}
	if len(f.Status) > len(statuses) || slices.ContainsFunc(f.Status, func(s wire.Status) bool { return !slices.Contains(statuses, s) }) {
		return q, problem.New(http.StatusBadRequest, "a status is running, waiting, stalled, completed, failed or cancelled, and is given once")
	}
	if q.Tags, err = cleanTags(f.Tags); err != nil {
		return q, err
	}
	if f.After != "" {
		updated, key, _ := strings.Cut(f.After, "_")
		micros, malformed := strconv.ParseInt(updated, 10, 64)
		last, err := g.findOwn(ctx, caller, key)
		if malformed != nil || errors.Is(err, errNoRun) {
			return q, errCursor
		} else if err != nil {
			return q, err
		}
		q.After, q.AfterUpdated = last.Key, time.UnixMicro(micros)
	}
	if f.Thread != "" {
		var t store.Thread
		t, err = g.store.Thread(ctx, g.Graph.Name, caller.Subject, f.Thread)
		q.Thread = t.Key
	}
	return q, err
}

var errCursor = problem.New(http.StatusBadRequest, "this list has no such page: give what the page before gave as its next")

func cleanTags(tags []string) ([]string, error) {
	tags, err := wire.CleanTags(tags)
	if err != nil {
		return nil, problem.New(http.StatusBadRequest, err.Error())
	}
	return tags, nil
}

// Forget erases the content of the caller's runs that have all of the tags, and of their threads. It returns their ids.
func (g *Gateway) Forget(ctx context.Context, caller token.Caller, tags []string) ([]string, error) {
	if err := require(caller, g.ForgetScope()); err != nil {
		return nil, err
	} else if len(tags) == 0 {
		return nil, problem.New(http.StatusBadRequest, "give the tag of the runs to erase")
	}
	tags, err := cleanTags(tags)
	if err != nil {
		return nil, err
	}
	ids, err := g.store.ForgetAll(context.WithoutCancel(ctx), store.RunQuery{Graph: g.Graph.Name, Caller: &caller.Subject, Tags: tags})
	if errors.Is(err, store.ErrOpen) {
		return nil, problem.New(http.StatusConflict, err.Error())
	} else if len(ids) > 0 {
		g.Logger.InfoContext(ctx, "erased runs", "graph", g.Graph.Name, "client", caller.Subject, "runs", len(ids))
	}
	return ids, err
}
