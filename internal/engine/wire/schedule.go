package wire

// Skipped is the failure of a scheduled run whose time came while the last was still open.
const Skipped FailureKind = "skipped"

// A Tick is the input of a run that a schedule starts.
type Tick struct {
	// Envelope has the Ref [ScheduleRef].
	Envelope
	Schedule string `json:"weir_schedule"`
}

// ScheduleRef names no row, so a worker that knows no schedules refuses the run.
const ScheduleRef = "schedule"
