package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/weir/weir/starter"
)

// pageSize is that of weir approvals.
const pageSize = 50

func waiting(ctx context.Context, l *lab) ([]row, error) {
	g, err := gated()
	if err != nil {
		return nil, err
	}
	host, err := l.startPart(ctx, part{Temporal: l.address, Store: l.database(), Model: l.modelURL})
	if err != nil {
		return nil, err
	}
	n := cmp.Or(*waiters, size(10_000, 5))
	if err := times(ctx, n, 32, func(ctx context.Context) error {
		_, err := l.park(ctx, g)
		return err
	}); err != nil {
		return nil, err
	}
	var kib float64
	if _, err := fmt.Sscan(procField(fmt.Sprint(host.pid, "/status"), "VmHWM"), &kib); err != nil {
		return nil, fmt.Errorf("read the worker's memory, which needs Linux: %w", err)
	}
	start := time.Now()
	c, err := openWeir(ctx, l.temporal, l.database())
	if err != nil {
		return nil, err
	}
	defer c.Close()
	page, err := c.Approvals(ctx, "", starter.Page{Limit: pageSize})
	if err == nil && len(page) != min(n, pageSize) {
		err = fmt.Errorf("the first page has %d approvals of %d", len(page), n)
	}
	name := fmt.Sprintf("%d runs waiting: ", n)
	return []row{
		{measure: name + "the worker's peak resident memory", unit: "MB", weir: kib * 1024 / 1e6},
		{measure: name + "a new client's first page of approvals", unit: "ms", weir: ms(time.Since(start))},
	}, err
}
