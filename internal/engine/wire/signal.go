package wire

// The names of a run's signals and its query.
const (
	ApprovalSignal = "approval"
	ResumeSignal   = "resume"
	ApprovalsQuery = "approvals"
)

// The search attributes of a run.
const (
	StatusAttribute          = "WeirStatus"
	IntegrityAttribute       = "WeirIntegrity"
	ConfidentialityAttribute = "WeirConfidentiality"
)

// MaxSignal is the size in bytes past which a signal is ignored.
const MaxSignal = 16 << 10

// A Decision is the payload of the approval signal.
type Decision struct {
	ID string `json:"id"`
	// Approve must be given.
	Approve *bool  `json:"approve"`
	By      string `json:"by,omitempty"`
	Note    string `json:"note,omitempty"`
	Grant   string `json:"grant,omitempty"`
	// Reason is for the agent whose call is denied. ReasonRow holds it instead, out of history.
	Reason    string `json:"reason,omitempty"`
	ReasonRow string `json:"reason_row,omitempty"`
	// Receipt is the sender's own random id, by which it learns what became of its signal.
	Receipt string `json:"receipt,omitempty"`
}

// Resume is the payload of the resume signal. With neither Result nor Failed, the step is tried again.
type Resume struct {
	Stall string `json:"stall"`
	// Result is the staged row that holds what the step gave.
	Result string `json:"result,omitempty"`
	Failed bool   `json:"failed,omitempty"`
	Sender
}
