package durable_test

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"go.temporal.io/sdk/client"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/testenv"
	"github.com/weir/weir/security"
	"github.com/weir/weir/starter"
	"github.com/weir/weir/worker"
)

func TestAScheduleKeepsItsInputPrivateAndListsWhatItSkips(t *testing.T) {
	t.Parallel()
	server, _ := testenv.Temporal(t)
	w, c, name := new(world), testenv.Client(t, ""), "s"+wire.NewID()
	type order struct {
		N    int    `json:"n"`
		Card string `json:"card" weir:"private"`
	}
	g := must(graph.New[order, int]("g", graph.Input(security.Trusted), w.step("a", "input.n", nil, asks)))
	serve(t, worker.Config{Client: c}, g, build("other", w.step("leak", "input.n", nil)))
	secret, every := json.RawMessage(`{"n":7,"card":"SECRET"}`), starter.Schedule{Name: name, Every: time.Second}

	for _, bad := range []starter.Schedule{{Name: name}, {Name: "a b", Every: time.Hour}, {Name: name, Cron: "soon"},
		{Name: name, Cron: "0 9 30 2 *"}, {Name: name, Cron: "0 9 * * *", TimeZone: "Nowhere"}} {
		if err := c.AddSchedule(patient(t), g, secret, bad); !errors.Is(err, starter.ErrInvalid) {
			t.Errorf("%+v: %v", bad, err)
		}
	}
	ok(t, c.AddSchedule(patient(t), g, secret, every))
	equal(t, "the name is taken", errors.Is(c.AddSchedule(patient(t), g, secret, every), starter.ErrState), true)

	find := func(what string, is func(starter.Run) bool) live {
		found := live{Client: c, t: t}
		eventually(t, what, func() bool {
			runs := must(c.Runs(t.Context(), starter.Filter{Graph: "g"}))
			if i := slices.IndexFunc(runs, is); i >= 0 {
				found.id = runs[i].ID
			}
			return found.id != ""
		})
		return found
	}
	first := find("a run waits", func(r starter.Run) bool { return r.Status == starter.Waiting })
	find("a run is skipped", func(r starter.Run) bool { return r.Error != nil && r.Error.Kind == "skipped" })
	equal(t, "approvals", len(must(c.Approvals(t.Context(), "", starter.Page{}))), 1)
	first.decide(true)
	first.want(wire.Completed)
	find("the next run waits", func(r starter.Run) bool { return r.Status == starter.Waiting })
	equal(t, "history holds the input", strings.Contains(testenv.HistoryText(t, server, first.id), "SECRET"), false)

	// Another graph, which would call the input public, is not given it.
	_, queue, err := store.Of(c).Graph(t.Context(), "other")
	ok(t, err)
	tick := wire.Tick{Envelope: wire.Envelope{Ref: wire.ScheduleRef}, Schedule: name}
	err = must(server.ExecuteWorkflow(t.Context(), client.StartWorkflowOptions{TaskQueue: queue}, "other", tick)).Get(patient(t), nil)
	equal(t, "effects", w.String(), "a(7)")
	contains(t, err.Error(), "no such schedule")

	ok(t, c.DeleteSchedule(patient(t), name))
	equal(t, "schedules", len(must(c.Schedules(t.Context()))), 0)
	equal(t, "it is gone", errors.Is(c.DeleteSchedule(patient(t), name), starter.ErrNotFound), true)
}
