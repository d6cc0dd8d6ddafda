package wire

import "fmt"

// Permits names the row with an agent's permits, and says how often each can be used.
type Permits struct {
	Row  string `json:"row,omitempty"`
	Uses []int  `json:"uses,omitempty"`
}

// Name returns what the audit log calls the permit with the given index.
func (p Permits) Name(index int) string { return fmt.Sprintf("%.6s-%d", p.Row, index+1) }

// A Permit is one of them in plain words. It is content, and is labelled.
type Permit struct {
	Name string `json:"name"`
	Text string `json:"text"`
}

// Fit is what a prepared call has to do with its agent's permits.
type Fit struct {
	// Permits lists the index of each that covers the call.
	Permits []int `json:"permits,omitempty"`
	// Departure says why the call asks, if it does.
	Departure *Handle `json:"departure,omitempty"`
}
