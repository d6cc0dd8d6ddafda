// Report reads the output of go test -json, prints what plain go test would,
// and fails if a test was skipped for a reason that does not start with "opt-in:".
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
)

// optIn matches a test's output if its last message, the reason for the skip, opts in.
var optIn = regexp.MustCompile(`(?m)^ +\S+\.go:\d+: opt-in:.*\n(?: {8}.*\n)* *--- SKIP`)

func main() {
	log.SetFlags(0)
	held := map[string]map[string]string{} // The output of unfinished tests, by package and test.
	skipped := 0
	for in := json.NewDecoder(os.Stdin); ; {
		var e struct{ Action, Package, Test, Output string }
		if err := in.Decode(&e); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			log.Fatal(err)
		}
		if held[e.Package] == nil {
			held[e.Package] = map[string]string{}
		}
		tests := held[e.Package]
		switch {
		case e.Test == "":
			// A panic or a time-out leaves tests that never report their end.
			if strings.HasPrefix(e.Output, "FAIL\t") {
				for _, name := range slices.Sorted(maps.Keys(tests)) {
					fmt.Print(tests[name])
				}
			}
			if e.Output != "PASS\n" {
				fmt.Print(e.Output)
			}
		case e.Action == "output":
			tests[e.Test] += e.Output
		case e.Action == "skip" && !optIn.MatchString(tests[e.Test]):
			skipped++
			fallthrough
		case e.Action == "fail":
			fmt.Print(tests[e.Test])
			fallthrough
		case e.Action == "pass", e.Action == "skip":
			delete(tests, e.Test)
		}
	}
	if skipped > 0 {
		log.Fatalf("FAIL: %d skipped, and only a skip whose reason starts with \"opt-in:\" is allowed here", skipped)
	}
}
