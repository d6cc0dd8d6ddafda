package main

import (
	"fmt"
	"math"
	"runtime"
)

// A row is one figure of Weir's, perhaps beside a rival's or with a target.
type row struct {
	// name is that of -only, and is set on a measure's first row.
	name, measure, unit string
	weir                float64
	rival               string
	theirs              float64
	target              string
}

func beside(measure, unit string, weir float64, rival string, theirs float64) row {
	return row{measure: measure, unit: unit, weir: weir, rival: rival, theirs: theirs}
}

func (r row) ratio() float64 { return r.weir / r.theirs }

// aiming returns the row with its target, and whether that is met.
func (r row) aiming(target string, met bool) row {
	switch {
	case math.IsNaN(r.theirs): // The rival was left out.
	case met:
		r.target = target + ": met"
	default:
		r.target = target + ": **missed**"
	}
	return r
}

func (r row) ratioAtMost(most float64) row {
	return r.aiming(fmt.Sprint("A ratio of at most ", most), r.ratio() <= most)
}

func (r row) String() string {
	rival, ratio := "", ""
	if r.rival != "" && !math.IsNaN(r.theirs) {
		rival, ratio = r.rival+": "+figure(r.theirs)+" "+r.unit, figure(r.ratio())
	}
	return fmt.Sprintf("| %s | %s | %s %s | %s | %s | %s |", r.name, r.measure, figure(r.weir), r.unit, rival, ratio, r.target)
}

func figure(v float64) string {
	if v >= 100 {
		return fmt.Sprintf("%.0f", v)
	}
	return fmt.Sprintf("%.3g", v)
}

const tableHead = "| `-only` | Measure | Weir | Beside | Ratio | Target |\n|---|---|---|---|---|---|"

func printRows(rows []row) {
	for _, r := range rows {
		// A row without a name is there only for its rival.
		if !math.IsNaN(r.weir) && (r.measure != "" || !math.IsNaN(r.theirs)) {
			fmt.Println(r)
		}
	}
}

func printFoot() {
	if *quick {
		fmt.Println("\nThese are the sizes of -quick, which are too small to compare.")
	}
	fmt.Printf("\nHardware: %d cores of %s, %s of memory; %s/%s, %s.\n", runtime.NumCPU(),
		procField("cpuinfo", "model name"), procField("meminfo", "MemTotal"), runtime.GOOS, runtime.GOARCH, runtime.Version())
}
