// Command bench measures Weir beside a plain Temporal loop and DBOS, and prints
// a Markdown table. Run it from the top of the checkout: go run -C bench .
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"runtime/pprof"
	"slices"
	"strings"
	"syscall"
	"time"

	"go.temporal.io/sdk/worker"
)

var (
	measures = []struct {
		name string
		take func(context.Context, *lab) ([]row, error)
	}{
		{"requests", requests}, {"first", firstByte}, {"streams", streams}, {"turn10", shortTurns}, {"step", localStep}, {"load", load}, {"idle", idle},
		{"turn100", longTurns}, {"parallel", parallel}, {"gate", gate}, {"approval", approval}, {"scale", scale}, {"dev", dev}, {"history", history},
		{"waiting", waiting},
	}

	only       = flag.String("only", "", "take only the measures with these comma-separated `NAMES` (default all but waiting)")
	cpuProfile = flag.String("cpuprofile", "", "write a CPU profile, which includes the servers and rivals, to `FILE`, and those of other processes beside it")
	quick      = flag.Bool("quick", false, "use tiny sizes, to check that the measures work")
	waiters    = flag.Int("waiting", 0, "how many runs wait for an approval (default 10000, or 5 with -quick)")
	weirOnly   = flag.Bool("weir-only", false, "leave the rivals out of timed comparisons, for a clean profile")
)

func main() {
	worker.SetBinaryChecksum("bench") // Or the first worker hashes the whole executable.
	flag.Parse()
	slog.SetDefault(slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError})))
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	command := run
	if os.Getenv(partVariable) != "" {
		command = playPart
	}
	err := command(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	var names []string
	for _, m := range measures {
		names = append(names, m.name)
	}
	chosen := names[:len(names)-1] // The last takes longer than all the rest.
	if *only != "" {
		chosen = strings.Split(*only, ",")
	}
	for _, name := range chosen {
		if !slices.Contains(names, name) {
			return fmt.Errorf("no measure is named %q; choose from %s", name, strings.Join(names, ", "))
		}
	}
	if *waiters < 0 || flag.NArg() > 0 {
		return errors.New("give only flags, and no negative size; see -help")
	}
	if *cpuProfile != "" {
		if err := startProfile(*cpuProfile); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	fmt.Println(tableHead)
	var errs []error
	for _, m := range measures {
		if !slices.Contains(chosen, m.name) || ctx.Err() != nil {
			continue
		}
		start := time.Now()
		taken, err := inLab(ctx, m.take)
		if err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", m.name, err))
		} else {
			taken[0].name = "`" + m.name + "`"
			printRows(taken)
		}
		fmt.Fprintf(os.Stderr, "%s took %.1f s\n", m.name, time.Since(start).Seconds())
	}
	printFoot()
	return errors.Join(append(errs, ctx.Err())...)
}

// startProfile leaves the file open until the process ends.
func startProfile(path string) error {
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	return pprof.StartCPUProfile(f)
}

// size picks the real size of something, or the one for -quick.
func size(full, tiny int) int {
	if *quick {
		return tiny
	}
	return full
}
