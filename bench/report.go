package main

import (
	"fmt"
	"math"
	"os"
	"regexp"
	"runtime"
)

// A target bounds the ratio of a row, or Weir's figure if the row has no rival.
type target struct {
	text string
	met  func(float64) bool
}

func atMost(n float64) target {
	return target{fmt.Sprint("≤ ", n), func(v float64) bool { return v <= n }}
}

func under(n float64) target {
	return target{fmt.Sprint("< ", n), func(v float64) bool { return v < n }}
}

func atLeast(n float64) target {
	return target{fmt.Sprint("≥ ", n), func(v float64) bool { return v >= n }}
}

type row struct {
	measure, unit string
	weir          float64
	rival         string
	theirs        float64
	target        target
}

func (r row) String() string {
	rival, ratio, goal, verdict, judged := "", "", r.target.text+" "+r.unit, "not met", r.weir
	if r.rival != "" {
		judged = r.weir / r.theirs
		rival, ratio, goal = r.rival+": "+figure(r.theirs)+" "+r.unit, figure(judged), r.target.text
	}
	switch {
	case r.target.met == nil || math.IsNaN(judged):
		goal, verdict = "", ""
	case r.target.met(judged):
		verdict = "met"
	}
	return fmt.Sprintf("| %s | %s %s | %s | %s | %s | %s |", r.measure, figure(r.weir), r.unit, rival, ratio, goal, verdict)
}

func figure(v float64) string {
	if v >= 100 {
		return fmt.Sprintf("%.0f", v)
	}
	return fmt.Sprintf("%.3g", v)
}

func report(rows []row) {
	fmt.Println("| Measure | Weir | Beside | Ratio | Target | Result |\n|---|---|---|---|---|---|")
	for _, r := range rows {
		if !math.IsNaN(r.theirs) {
			fmt.Println(r)
		}
	}
	if *quick {
		fmt.Println("\nThese are the sizes of -quick, which say nothing about the targets.")
	}
	fmt.Printf("\nHardware: %d cores of %s, %s of memory; %s/%s, %s.\n", runtime.NumCPU(),
		procField("cpuinfo", "model name"), procField("meminfo", "MemTotal"), runtime.GOOS, runtime.GOARCH, runtime.Version())
	fmt.Println("\nDurability: all use SQLite with a write-ahead log. Both Temporal servers and Weir's store have `synchronous=FULL`." +
		" DBOS has its default, `synchronous=NORMAL`, which can lose the last commits in a power cut." +
		" A local step of Weir's is durable when its workflow task ends, and a DBOS step when it returns.")
}

// procField returns a field of a file under Linux's /proc.
func procField(file, name string) string {
	data, _ := os.ReadFile("/proc/" + file) // Other systems have no such file.
	if m := regexp.MustCompile(`(?m)^` + name + `\s*:\s*(.+)$`).FindSubmatch(data); m != nil {
		return string(m[1])
	}
	return "unknown"
}
