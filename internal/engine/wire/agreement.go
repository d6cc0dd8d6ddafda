package wire

import "time"

// Diverged is the failure of a task that found the store and Temporal's history
// to be from different moments. The task has done nothing.
const Diverged FailureKind = "diverged"

// The two ways to diverge.
const (
	StoreBehind   = "the store lacks what this run has written to it, as after a restore of the store alone, or on a worker with another store"
	HistoryBehind = "the store holds later work of this run than its history does, as after a reset or a restore of Temporal alone"
)

// Expected is what a run's history knows of the run's record in the store. Each
// regular task writes that record with the next version, and a time that never falls.
type Expected struct {
	// Stored is the highest version that the store has confirmed.
	Stored int `json:"stored,omitempty"`
	// Sent holds some of the later versions, oldest first.
	Sent []Stamp `json:"sent,omitempty"`
}

// A Stamp is the version of a run's record, and when it was made.
type Stamp struct {
	Version int       `json:"version"`
	Time    time.Time `json:"time"`
}

// Check returns how a stored record contradicts the history, or "". One that was
// made before the history reached its version comes from a history that is lost.
func (e Expected) Check(stored Stamp) string {
	if stored.Version < e.Stored {
		return StoreBehind
	}
	for _, sent := range e.Sent {
		if stored.Version >= sent.Version && stored.Time.Before(sent.Time) {
			return HistoryBehind
		}
	}
	return ""
}

// A Position is the highest version, step and audit record that the store has of a run.
type Position struct {
	Version int `json:"version"`
	Steps   int `json:"steps"`
	Audits  int `json:"audits"`
}
