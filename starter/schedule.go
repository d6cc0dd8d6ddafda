package starter

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	sdk "go.temporal.io/sdk/temporal"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/store"
)

// A Schedule starts runs at set times. It has the fields Name, and either Every
// or Cron with an optional TimeZone. Its field Graph is filled in.
type Schedule = store.Schedule

// AddSchedule has Temporal start a run of g with the given input at each of the
// schedule's times. The input stays in the store. A run whose time comes while
// the last is still open fails at once, with the kind "skipped".
func (c *Client) AddSchedule(ctx context.Context, g graph.Any, input json.RawMessage, s Schedule) error {
	input, _, err := spec.Of(g).Accept(input)
	if err != nil {
		return fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	times := client.ScheduleSpec{CronExpressions: []string{s.Cron}, TimeZoneName: s.TimeZone}
	switch {
	case !spec.ValidName(s.Name):
		return fmt.Errorf("%w: a schedule's name is a letter, and then letters, digits, _ and -", ErrInvalid)
	case (s.Cron == "") == (s.Every == 0):
		return fmt.Errorf("%w: a schedule needs either a cron line or an interval", ErrInvalid)
	case s.Cron == "" && (s.Every < time.Second || s.TimeZone != ""):
		return fmt.Errorf("%w: an interval is a second or more, and has no time zone", ErrInvalid)
	case s.Cron == "":
		times = client.ScheduleSpec{Intervals: []client.ScheduleIntervalSpec{{Every: s.Every}}}
	}
	temporal, _, err := c.Temporal()
	if err != nil {
		return err
	}
	s.Graph = g.Name()
	_, queue, err := c.store().Graph(ctx, s.Graph)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	exists := fmt.Errorf("%w: there is a schedule named %s; delete it first", ErrState, s.Name)
	if added, err := c.store().AddSchedule(ctx, s, input); err != nil || !added {
		return cmp.Or(err, exists)
	}
	created, err := temporal.ScheduleClient().Create(ctx, client.ScheduleOptions{
		ID: s.Name, Spec: times,
		// Temporal only counts the ticks that it skips. A run that skips itself is listed.
		Overlap: enums.SCHEDULE_OVERLAP_POLICY_ALLOW_ALL, CatchupWindow: 10 * time.Minute,
		Action: &client.ScheduleWorkflowAction{
			ID: s.Name, Workflow: s.Graph, TaskQueue: cmp.Or(queue, s.Graph),
			Args: []any{wire.Tick{Envelope: wire.Envelope{Ref: wire.ScheduleRef}, Schedule: s.Name}},
		},
	})
	if _, invalid := errors.AsType[*serviceerror.InvalidArgument](err); invalid {
		err = fmt.Errorf("%w: %w", ErrInvalid, err)
	} else if errors.Is(err, sdk.ErrScheduleAlreadyRunning) {
		err = exists
	} else if err != nil { // Temporal may have it all the same.
		return fmt.Errorf("add the schedule %s: %w; delete it, and add it again", s.Name, err)
	} else if s.Cron != "" && neverFires(ctx, created) {
		return errors.Join(fmt.Errorf("%w: the cron line %q names no time that will ever come", ErrInvalid, s.Cron), c.DeleteSchedule(ctx, s.Name))
	} else {
		return nil
	}
	return errors.Join(err, c.store().DropSchedule(ctx, s.Name))
}

// neverFires reports whether Temporal says that a schedule has no next time, as on 30 February.
func neverFires(ctx context.Context, schedule client.ScheduleHandle) bool {
	described, err := schedule.Describe(ctx)
	return err == nil && len(described.Info.NextActionTimes) == 0
}

// Schedules lists the schedules by name.
func (c *Client) Schedules(ctx context.Context) ([]Schedule, error) { return c.store().Schedules(ctx) }

// DeleteSchedule ends a schedule, and erases its input. Runs that it has started go on.
func (c *Client) DeleteSchedule(ctx context.Context, name string) error {
	all, err := c.Schedules(ctx)
	if err != nil {
		return err
	} else if !slices.ContainsFunc(all, func(s Schedule) bool { return s.Name == name }) {
		return fmt.Errorf("schedule %q: %w; weir schedule list shows them", name, ErrNotFound)
	}
	temporal, _, err := c.Temporal()
	if err != nil {
		return err
	}
	err = temporal.ScheduleClient().GetHandle(ctx, name).Delete(ctx)
	if _, gone := errors.AsType[*serviceerror.NotFound](err); err != nil && !gone {
		return fmt.Errorf("delete the schedule %s: %w", name, err)
	}
	return c.store().DropSchedule(ctx, name)
}
