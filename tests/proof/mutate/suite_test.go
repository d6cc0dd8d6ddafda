package main

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"
)

// TestSubject is what TestOnlyAnAssertionKills runs, in another process. Each mutant is one way to end.
func TestSubject(t *testing.T) {
	mutant, err := strconv.Atoi(os.Getenv(switchName))
	if err != nil {
		return
	}
	t.Run("first (a)", func(t *testing.T) {
		t.Parallel()
		switch mutant {
		case surveyEach:
			fmt.Println(reachedLine + "7")
		case 1:
			t.Error("an assertion")
		case 2, 3:
			panic("a crash")
		case 4:
			fmt.Println(recoveredLine)
			t.Error("what came of a crash")
		case 5:
			time.Sleep(time.Hour)
		case 6:
			os.Exit(3)
		}
	})
	t.Run("second", func(t *testing.T) {
		if t.Parallel(); mutant == 3 {
			t.Error("an assertion")
		}
	})
}

func TestOnlyAnAssertionKills(t *testing.T) {
	tests := []string{"TestSubject/first_(a)", "TestSubject/second"}
	s := suite{dir: ".", binary: os.Args[0], skip: t.Name()}
	for mutant, want := range []fate{survived, killed, crashed, killed, crashed, timedOut, crashed} {
		if s.patience = time.Minute; want == timedOut {
			s.patience = 200 * time.Millisecond
		}
		if got, by, err := s.try(t.Context(), mutant, tests); got != want || err != nil {
			t.Errorf("mutant %d %s in %s (%v), want %s", mutant, got, by, err, want)
		}
	}
	if reached, err := s.survey(t.Context()); err != nil || fmt.Sprint(reached) != "map[7:["+tests[0]+"]]" {
		t.Errorf("the survey found %v (%v)", reached, err)
	}
}

func TestALatePassOfAnotherTestMakesNoCrashAKill(t *testing.T) {
	out := strings.Join([]string{
		framing + "=== CONT  first", recoveredLine, framing + "=== CONT  second",
		framing + "--- PASS: second (0.00s)", framing + "--- FAIL: first (0.00s)", framing + "FAIL\n",
	}, "\n")
	if got := read(strings.NewReader(out), func() {}); got.fate != crashed || got.test != "first" {
		t.Errorf("it %s in %s", got.fate, got.test)
	}
}
