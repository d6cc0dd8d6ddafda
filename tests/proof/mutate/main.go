// Command mutate removes each label join and each condition of a guard, one at a
// time, and reports any whose removal no test notices. From the module's root:
//
//	go run ./tests/proof/mutate [-list] [-random] [regexp of "file:line function: mutant"]
//
// It never edits the work tree. A build overlay puts a switch at every site, so
// the tests are compiled once, and an environment variable picks the mutant. One
// run with no mutant shows in which tests each would change a value, and only
// those are tried on it. To mutate more, add to targets.go.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"regexp"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"
)

var (
	list   = flag.Bool("list", false, "print the mutants, and run nothing")
	random = flag.Bool("random", false, "run only the test of random graphs, to see what it finds alone")
)

// A fate is what the tests made of a mutant. Each outranks those before it.
type fate int

const (
	survived fate = iota
	timedOut
	crashed
	killed
	excused
)

func (f fate) String() string {
	return [...]string{"survived", "timed out", "crashed", "killed", "equivalent"}[f]
}

func main() {
	if flag.Parse(); *random {
		suites = suites[len(suites)-1:]
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, flag.Arg(0))
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "mutate:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, pattern string) error {
	only, err := regexp.Compile(pattern)
	if err != nil {
		return err
	}
	scratch, err := os.MkdirTemp("", "weir-mutate-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	mutants, overlay, err := instrument(scratch)
	if err != nil {
		return err
	}
	mutants = slices.DeleteFunc(mutants, func(m *mutant) bool { return !only.MatchString(m.String()) })
	if len(mutants) == 0 {
		return fmt.Errorf("no mutant matches %q; -list prints them all", pattern)
	}
	if *list {
		for _, m := range mutants {
			fmt.Println(m)
		}
		return nil
	}
	for _, m := range mutants {
		if why, ok := equivalent[m.what]; ok {
			m.fate, m.by = excused, why
		}
	}
	build := exec.CommandContext(ctx, "go", "test", "-c", "-vet=off", "-ldflags=-s -w", "-overlay", overlay, "-o", scratch)
	for _, s := range suites {
		build.Args = append(build.Args, "./"+s.dir)
	}
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("the tests do not build, so no mutant was tried: %w\n%s", err, out)
	}
	for _, s := range suites {
		if err := hunt(ctx, s.in(scratch), mutants); err != nil {
			return err
		}
	}
	return report(mutants)
}

// hunt tries a suite on the mutants that are still alive.
func hunt(ctx context.Context, s suite, mutants []*mutant) error {
	// A slow suite is spent only on those that nothing has noticed.
	alive := slices.DeleteFunc(slices.Clone(mutants), func(m *mutant) bool { return m.fate >= killed || s.only != "" && m.fate != survived })
	if len(alive) == 0 {
		return nil
	}
	reached, err := s.survey(ctx)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for _, m := range alive {
		group.Go(func() error {
			fate, by, err := s.try(ctx, m.id, reached[m.id])
			if fate > m.fate {
				m.fate, m.by = fate, s.dir+" "+by
			}
			if fate == killed {
				fmt.Printf("killed: %s (%s)\n", m, m.by)
			}
			return err
		})
	}
	return group.Wait()
}

func report(mutants []*mutant) error {
	count := map[fate]int{}
	for _, f := range []fate{killed, excused, crashed, timedOut, survived} {
		for _, m := range mutants {
			if m.fate == f {
				if count[f]++; f != killed {
					fmt.Printf("%s: %s (%s)\n", f, m, m.by)
				}
			}
		}
	}
	fmt.Printf("%d mutants: %d killed by an assertion, %d only crashed, %d only timed out, %d equivalent, %d survived\n",
		len(mutants), count[killed], count[crashed], count[timedOut], count[excused], count[survived])
	if count[survived] > 0 {
		return errors.New("each survivor needs a test, or a reason in targets.go why it is equivalent")
	}
	return nil
}
