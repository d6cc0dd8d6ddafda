package main

import (
	"fmt"
	"math"
	"runtime"
)

// A row is one figure of Weir's, perhaps beside a rival's.
type row struct {
	// name is that of -only, and is set on a measure's first row.
	name, measure, unit string
	weir                float64
	rival               string
	theirs              float64
}

func beside(measure, unit string, weir float64, rival string, theirs float64) row {
	return row{measure: measure, unit: unit, weir: weir, rival: rival, theirs: theirs}
}

func (r row) String() string {
	rival, ratio := "", ""
	if r.rival != "" && !math.IsNaN(r.theirs) {
		rival, ratio = r.rival+": "+figure(r.theirs)+" "+r.unit, figure(r.weir/r.theirs)
	}
	return fmt.Sprintf("| %s | %s | %s %s | %s | %s |", r.name, r.measure, figure(r.weir), r.unit, rival, ratio)
}

func figure(v float64) string {
	if v >= 100 {
		return fmt.Sprintf("%.0f", v)
	}
	return fmt.Sprintf("%.3g", v)
}

const tableHead = "| `-only` | Measure | Weir | Beside | Ratio |\n|---|---|---|---|---|"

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
