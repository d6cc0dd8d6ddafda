package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A suite is the tests of one package.
type suite struct {
	dir string
	// only names the one test to run, and skip is a pattern of those to leave out.
	only, skip string
	// patience is how long a mutant's test may be silent before it has timed out.
	patience time.Duration

	binary string
}

func (s suite) in(scratch string) suite {
	s.binary = filepath.Join(scratch, filepath.Base(s.dir)+".test")
	return s
}

// survey runs the suite with no mutant, and returns the tests in which each would change a value.
func (s suite) survey(ctx context.Context) (map[int][]string, error) {
	mode := surveyEach
	if s.only != "" {
		mode = surveyOnce
	}
	s.patience = 10 * time.Minute
	t, err := s.run(ctx, mode, []string{s.only})
	if err == nil && t.fate != survived {
		err = fmt.Errorf("%s fails with nothing removed, in %s", s.dir, t.test)
	}
	return t.reached, err
}

// try runs tests on a mutant until an assertion fails. A crash takes the other
// tests with it, so those are started again.
func (s suite) try(ctx context.Context, mutant int, tests []string) (worst fate, by string, _ error) {
	for timeouts := 0; len(tests) > 0 && timeouts < 2; {
		t, err := s.run(ctx, mutant, tests)
		if err != nil {
			return survived, "", err
		}
		if t.fate > worst {
			worst, by = t.fate, t.test
		}
		left := slices.DeleteFunc(slices.Clone(tests), func(name string) bool { return name == t.test || slices.Contains(t.passed, name) })
		if t.fate == killed || t.fate == survived || len(left) == len(tests) {
			break
		}
		if tests = left; t.fate == timedOut {
			timeouts++
		}
	}
	return worst, by, nil
}

// run runs tests one at a time, and stops at the first that does not pass. The empty name means all.
func (s suite) run(ctx context.Context, mutant int, tests []string) (trial, error) {
	var patterns []string
	for _, name := range tests {
		if name != "" {
			name = "^" + strings.ReplaceAll(regexp.QuoteMeta(name), "/", "$/^") + "$"
		}
		patterns = append(patterns, name)
	}
	running, stop := context.WithCancel(ctx)
	defer stop()
	cmd := exec.CommandContext(running, s.binary, "-test.v=test2json", "-test.failfast", "-test.parallel=1",
		"-test.run="+strings.Join(patterns, "|"), "-test.skip="+s.skip)
	cmd.Dir, cmd.Env = s.dir, append(os.Environ(), switchName+"="+strconv.Itoa(mutant))
	out, err := cmd.StdoutPipe()
	if cmd.Stderr = cmd.Stdout; err != nil {
		return trial{}, err
	}
	if err := cmd.Start(); err != nil {
		return trial{}, err
	}
	silence := time.AfterFunc(s.patience, stop)
	defer silence.Stop()
	t := read(out, func() { silence.Reset(s.patience) })
	if t.fate == crashed && running.Err() != nil {
		t.fate = timedOut
	}
	stop()
	_ = cmd.Wait() // What it printed says more than how it ended.
	return t, ctx.Err()
}

// A trial is one run of a test binary.
type trial struct {
	fate fate
	// test is the one that failed, or was running at the end.
	test    string
	passed  []string
	reached map[int][]string
}

// framing starts each line that package testing itself prints, under -test.v=test2json.
const framing = "\x16"

// read follows a test binary's output until its fate is clear. A test that panics
// is reported as failed too, so a failure is a kill only once the binary has gone on.
func read(out io.Reader, alive func()) trial {
	t := trial{fate: crashed, reached: map[int][]string{}}
	// A parallel test's result may be printed after the next has begun, so a recovered panic is tied to its test.
	failed, started, recovered := false, "", map[string]bool{}
	for lines := bufio.NewReader(out); ; {
		line, err := lines.ReadString('\n')
		if err != nil {
			return t
		}
		if id, ok := strings.CutPrefix(line, reachedLine); ok {
			n, _ := strconv.Atoi(strings.TrimSpace(id))
			if tests := t.reached[n]; len(tests) == 0 || tests[len(tests)-1] != t.test {
				t.reached[n] = append(tests, t.test)
			}
			continue
		}
		if strings.HasPrefix(line, recoveredLine) {
			recovered[started] = true
		}
		event, framed := strings.CutPrefix(line, framing)
		if !framed {
			continue
		}
		alive()
		words := append(strings.Fields(event), "", "", "")
		switch kind, name := strings.TrimSpace(words[0]+" "+words[1]), words[2]; {
		case kind == "PASS":
			t.fate = survived
			return t
		case kind == "--- FAIL:" && !failed:
			if failed, t.test = true, name; len(recovered) > 0 {
				return t
			}
		case kind == "--- FAIL:", kind == "=== NAME" && failed: // Its parents fail with it.
		case failed:
			t.fate = killed
			return t
		case kind == "--- PASS:":
			t.passed = append(t.passed, name)
			delete(recovered, name)
		case kind == "=== RUN", kind == "=== CONT":
			t.test, started = name, name
		case kind == "=== NAME":
			t.test = name
		}
	}
}
