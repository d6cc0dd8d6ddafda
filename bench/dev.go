package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

func dev(ctx context.Context, l *lab) ([]row, error) {
	binary := os.Getenv("WEIR_TEST_BINARY")
	if binary == "" {
		binary = filepath.Join(l.dir, "weir")
		if out, err := exec.CommandContext(ctx, "go", "build", "-C", "..", "-tags=release,disable_grpc_modules", "-ldflags=-s -w", "-o", binary, "./cmd/weir").CombinedOutput(); err != nil {
			return nil, fmt.Errorf("build weir: %w\n%s", err, out)
		}
	}
	built, err := os.Stat(binary)
	if err != nil {
		return nil, err
	}
	var took [2][]float64
	for round := range size(3, 1) {
		for i := range took {
			d, err := ready(ctx, binary, filepath.Join(l.dir, fmt.Sprint("data", round)))
			if err != nil {
				return nil, err
			}
			took[i] = append(took[i], d.Seconds())
		}
	}
	return []row{
		{measure: "`weir dev` ready, first start", unit: "s", weir: median(took[0])},
		{measure: "`weir dev` ready, restart", unit: "s", weir: median(took[1])},
		{measure: "The size of the command", unit: "MB", weir: float64(built.Size()) / 1e6},
	}, nil
}

// ready times weir dev until it says that it is ready, and then stops it.
func ready(ctx context.Context, binary, data string) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, binary, "dev")
	// No other setting is passed on, so that it reaches no real cluster or provider.
	cmd.Env = []string{"WEIR_DATA_DIR=" + data, "PATH=" + os.Getenv("PATH")}
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(os.Interrupt) }, 30*time.Second
	out, err := cmd.StdoutPipe()
	if err != nil {
		return 0, err
	}
	var complaints strings.Builder
	cmd.Stderr = &complaints
	start := time.Now()
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if strings.Contains(lines.Text(), "weir dev is ready") {
			took := time.Since(start)
			cancel()
			_, _ = io.Copy(io.Discard, out)
			_ = cmd.Wait() // It reports the interrupt.
			return took, nil
		}
	}
	err = cmd.Wait()
	return 0, fmt.Errorf("weir dev ended before it was ready: %w\n%s", err, complaints.String())
}
