package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"time"

	sdkworker "go.temporal.io/sdk/worker"

	"github.com/weir/weir/starter"
	"github.com/weir/weir/worker"
)

// These variables make the command a worker, so that its memory can be measured alone.
const workerAddress, workerDatabase = "WEIR_BENCH_ADDRESS", "WEIR_BENCH_DATABASE"

// pageSize is that of weir approvals.
const pageSize = 50

func hostWaiting(ctx context.Context) error {
	sdkworker.SetStickyWorkflowCacheSize(2000) // As the weir command does.
	temporal, err := dial(os.Getenv(workerAddress))
	if err != nil {
		return err
	}
	defer temporal.Close()
	c, err := openWeir(ctx, temporal, os.Getenv(workerDatabase))
	if err != nil {
		return err
	}
	defer c.Close()
	g, err := gated()
	if err != nil {
		return err
	}
	return worker.Run(ctx, worker.Config{Client: c, TaskQueue: g.Name()}, g)
}

func waiting(ctx context.Context, l *lab) ([]row, error) {
	g, err := gated()
	if err != nil {
		return nil, err
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	cmd := exec.CommandContext(ctx, self)
	cmd.Env, cmd.Stderr = append(os.Environ(), workerAddress+"="+l.address, workerDatabase+"="+l.database()), os.Stderr
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	ended := make(chan error)
	go func() {
		err := cmd.Wait()
		cancel() // With no worker, the runs would never come to wait.
		ended <- err
	}()
	l.later(func() { <-ended })
	n := cmp.Or(*waiters, size(10_000, 5))
	if err := times(ctx, n, 32, func(ctx context.Context) error {
		_, err := l.park(ctx, g)
		return err
	}); err != nil {
		return nil, err
	}
	var kib float64
	if _, err := fmt.Sscan(procField(fmt.Sprint(cmd.Process.Pid, "/status"), "VmHWM"), &kib); err != nil {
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
