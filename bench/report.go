package main

import (
	"fmt"
	"math"
	"os"
	"regexp"
	"runtime"
)

type row struct {
	measure, unit string
	weir          float64
	rival         string
	theirs        float64
}

func (r row) String() string {
	rival, ratio := "", ""
	if r.rival != "" {
		rival, ratio = r.rival+": "+figure(r.theirs)+" "+r.unit, figure(r.weir/r.theirs)
	}
	return fmt.Sprintf("| %s | %s %s | %s | %s |", r.measure, figure(r.weir), r.unit, rival, ratio)
}

func figure(v float64) string {
	if v >= 100 {
		return fmt.Sprintf("%.0f", v)
	}
	return fmt.Sprintf("%.3g", v)
}

func report(rows []row) {
	fmt.Println("| Measure | Weir | Beside | Ratio |\n|---|---|---|---|")
	for _, r := range rows {
		if !math.IsNaN(r.theirs) {
			fmt.Println(r)
		}
	}
	if *quick {
		fmt.Println("\nThese are the sizes of -quick, which are too small to compare.")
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
