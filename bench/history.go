package main

import (
	"context"
	"errors"
	"fmt"

	"go.temporal.io/api/enums/v1"
)

func history(ctx context.Context, l *lab) ([]row, error) {
	weir, weirErr := l.agent(ctx)
	plain, plainErr := l.plain(l.temporal)
	if err := errors.Join(weirErr, plainErr); err != nil {
		return nil, err
	}
	few, many := size(100, 2), size(1000, 4)
	short, shortErr := l.historyKB(ctx, weir, few)
	theirs, plainErr := l.historyKB(ctx, plain, few)
	long, longErr := l.historyKB(ctx, weir, many)
	return []row{
		beside(fmt.Sprintf("History at %d turns of 5 KB", few), "KB", short, "plain loop", theirs),
		beside(fmt.Sprintf("History for each turn, at %d", many), "KB", long/float64(many), fmt.Sprint("Weir at ", few), short/float64(few)),
	}, errors.Join(shortErr, plainErr, longErr)
}

// historyKB runs so many turns, and adds up the run's events across its checkpoints.
func (l *lab) historyKB(ctx context.Context, e engine, turns int) (kb float64, err error) {
	id, err := e(ctx, job{turns, largeResult})
	if err != nil {
		return 0, err
	}
	for run := ""; ; {
		events := l.temporal.GetWorkflowHistory(ctx, id, run, false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT)
		for events.HasNext() {
			event, err := events.Next()
			if err != nil {
				return 0, err
			}
			kb += float64(event.Size()) / 1000
			if started := event.GetWorkflowExecutionStartedEventAttributes(); started != nil {
				run = started.GetContinuedExecutionRunId()
			}
		}
		if run == "" {
			return kb, nil
		}
	}
}
