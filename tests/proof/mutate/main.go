// Command mutate removes each label join and each rule of the gate, one at a
// time, and reports any whose removal no test notices. From the module's root:
//
//	go run ./tests/proof/mutate [-list] [-random] [regexp of file:line]
//
// It never edits the work tree. A build overlay puts a switch at every site, so
// the tests are compiled once, and an environment variable picks the mutant.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A suite is a package's tests that need no server.
type suite struct {
	dir, tests string
	// reaches is the start of the paths that it can find a fault in.
	reaches string
}

// suites are in order of cost.
var suites = []suite{
	{"security", "", "security/"},
	{"tests/proof", "^TestLabels", ""},
	{"tests/flow", "^TestMemory", ""},
	{"tests/proof", "^TestRandomGraphs", ""},
}

var (
	list   = flag.Bool("list", false, "print the mutants, and run nothing")
	random = flag.Bool("random", false, "run only the test of random graphs, to see what it finds alone")
)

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
	sites, overlay, err := instrument(scratch)
	if err != nil {
		return err
	}
	alive := slices.DeleteFunc(sites, func(s site) bool { return !only.MatchString(s.place) })
	tried := len(alive)
	for _, s := range suites {
		if *list || len(alive) == 0 {
			break
		}
		if alive, err = s.hunt(ctx, scratch, overlay, alive); err != nil {
			return err
		}
	}
	for _, site := range alive {
		fmt.Printf("%s: %s\n", site.place, site.what)
	}
	if *list {
		return nil
	}
	fmt.Printf("%d of %d mutants were killed\n", tried-len(alive), tried)
	if len(alive) > 0 {
		return errors.New("each survivor needs a test, or is redundant")
	}
	return nil
}

// hunt returns the mutants that the suite passes with.
func (s suite) hunt(ctx context.Context, scratch, overlay string, mutants []site) (alive []site, _ error) {
	build := exec.CommandContext(ctx, "go", "test", "-c", "-vet=off", "-overlay", overlay, "-o", s.binary(scratch), "./"+s.dir)
	if out, err := build.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("build %s: %w\n%s", s.dir, err, out)
	}
	if out, err := s.test(ctx, scratch, -1); err != nil {
		return nil, fmt.Errorf("%s fails with nothing removed: %w\n%s", s.dir, err, out)
	}
	for _, m := range mutants {
		if !strings.HasPrefix(m.place, s.reaches) {
			alive = append(alive, m)
			continue
		}
		out, err := s.test(ctx, scratch, m.id)
		if _, failed := errors.AsType[*exec.ExitError](err); failed && ctx.Err() == nil {
			fmt.Printf("killed by %s %s: %s: %s\n", s.dir, failedTest.Find(out), m.place, m.what)
		} else if alive = append(alive, m); err != nil {
			return nil, err
		}
	}
	return alive, nil
}

var failedTest = regexp.MustCompile(`\b(Test|Fuzz|Example)\w*`)

func (s suite) binary(scratch string) string {
	return filepath.Join(scratch, filepath.Base(s.dir)+".test")
}

func (s suite) test(ctx context.Context, scratch string, mutant int) ([]byte, error) {
	cmd := exec.CommandContext(ctx, s.binary(scratch), "-test.failfast", "-test.timeout=10m", "-test.run="+s.tests)
	cmd.Dir, cmd.Env = s.dir, append(os.Environ(), switchName+"="+strconv.Itoa(mutant))
	return cmd.CombinedOutput()
}
