// Command mutate removes each label join and each rule of the gate, one at a
// time, and reports any whose removal no test notices. From the module's root:
//
//	go run ./tests/proof/mutate [-list] [regexp of file:line]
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
)

// A suite is a package's tests that need no server.
type suite struct {
	dir  string
	args []string
}

// suites are in order of cost.
var suites = []suite{
	{"security", nil},
	{"tests/proof", []string{"-test.run=^TestLabels"}},
	{"tests/flow", []string{"-test.run=^TestMemory"}},
	{"tests/proof", []string{"-test.run=^TestRandomGraphs"}},
}

var list = flag.Bool("list", false, "print the mutants, and run nothing")

func main() {
	flag.Parse()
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
	if *list {
		for _, site := range sites {
			fmt.Printf("%s: %s\n", site.place, site.what)
		}
		return nil
	}
	suites = slices.DeleteFunc(suites, func(s suite) bool {
		tests, _ := filepath.Glob(filepath.Join(s.dir, "*_test.go")) // The pattern is valid.
		return len(tests) == 0
	})
	for _, s := range suites {
		build := exec.CommandContext(ctx, "go", "test", "-c", "-vet=off", "-overlay", overlay, "-o", s.binary(scratch), "./"+s.dir) //nolint:gosec // Fixed names.
		if out, err := build.CombinedOutput(); err != nil {
			return fmt.Errorf("build %s: %w\n%s", s.dir, err, out)
		}
		if out, err := s.test(ctx, scratch, -1); err != nil {
			return fmt.Errorf("%s fails with nothing removed: %w\n%s", s.dir, err, out)
		}
	}

	tried, killed := 0, 0
	for id, site := range sites {
		if !only.MatchString(site.place) {
			continue
		}
		verdict := "SURVIVED"
		for _, s := range suites {
			out, err := s.test(ctx, scratch, id)
			if _, failed := errors.AsType[*exec.ExitError](err); failed && ctx.Err() == nil {
				verdict, killed = "killed by "+s.dir+" "+string(failedTest.Find(out)), killed+1
				break
			} else if err != nil {
				return err
			}
		}
		tried++
		fmt.Printf("%s: %s: %s\n", site.place, site.what, verdict)
	}
	fmt.Printf("%d of %d mutants were killed\n", killed, tried)
	if killed < tried {
		return errors.New("each survivor needs a test, or is redundant")
	}
	return nil
}

var failedTest = regexp.MustCompile(`\b(Test|Fuzz|Example)\w*`)

func (s suite) binary(scratch string) string {
	return filepath.Join(scratch, filepath.Base(s.dir)+".test")
}

func (s suite) test(ctx context.Context, scratch string, mutant int) ([]byte, error) {
	cmd := exec.CommandContext(ctx, s.binary(scratch), append([]string{"-test.failfast", "-test.timeout=10m"}, s.args...)...) //nolint:gosec // It has just been built.
	cmd.Dir, cmd.Env = s.dir, append(os.Environ(), switchName+"="+strconv.Itoa(mutant))
	return cmd.CombinedOutput()
}
