package wire

import (
	"encoding/json"
	"time"

	"github.com/weir/weir/security"
)

// An Answer is a run as its HTTP caller sees it.
type Answer struct {
	ID     string         `json:"id"`
	Graph  string         `json:"graph"`
	Status Status         `json:"status"`
	Label  security.Label `json:"label"`
	// Thread names its thread, and Queued says that it waits for earlier messages there.
	Thread string   `json:"thread,omitempty"`
	Queued bool     `json:"queued,omitempty"`
	Tags   []string `json:"tags,omitempty"`
	// Output has null for each part above the caller's clearance.
	Output json.RawMessage `json:"output,omitempty"`
	// Labels gives the label of the output, then of each part that is higher.
	Labels []security.Part `json:"labels,omitempty"`
	// Withheld says that some part was above the caller's clearance.
	Withheld bool `json:"withheld,omitempty"`
	// Effects are the calls that have ended. EffectsIncomplete says that some may be left out.
	Effects           []Effect `json:"effects,omitempty"`
	EffectsIncomplete bool     `json:"effects_incomplete,omitempty"`
	// Waits are the questions, events and times that it waits for, and Approvals the decisions.
	Waits     []OpenWait     `json:"waits,omitempty"`
	Approvals []OpenApproval `json:"approvals,omitempty"`
	// Error says, in Weir's own words, why the run failed or is stalled.
	Error   string    `json:"error,omitempty"`
	Started time.Time `json:"started,omitzero"`
	Updated time.Time `json:"updated,omitzero"`
}

// Whom an approval is for.
const (
	ForApprover = "approver"
	ForCaller   = "caller"
)

// An OpenApproval is an [Approval] as an outside caller reads it.
type OpenApproval struct {
	ID     string         `json:"id"`
	Run    string         `json:"run"`
	Call   string         `json:"call,omitempty"`
	Node   string         `json:"node"`
	Tool   string         `json:"tool"`
	Status Ruling         `json:"status"`
	Label  security.Label `json:"label"`
	// For is [ForApprover] or [ForCaller].
	For     string    `json:"for"`
	Asked   time.Time `json:"asked"`
	Expires time.Time `json:"expires"`
	// Yours says that the reader is of those who are asked. Only they and approvers get the fields below.
	Yours bool `json:"yours"`

	// Arguments are exactly what the tool will get, and Labels has the label of each.
	Arguments map[string]json.RawMessage `json:"arguments,omitempty"`
	Labels    map[string]security.Label  `json:"argument_labels,omitempty"`
	// Reason is why the tool's check asks, and Departure how the call departs from its agent's permits.
	Reason     string      `json:"reason,omitempty"`
	Departure  string      `json:"departure,omitempty"`
	Violations []Explained `json:"violations,omitempty"`
	// Approvers says in words who may decide, if not anyone. ApprovedBy lists who has said yes, if it needs several.
	Approvers  string    `json:"approvers,omitempty"`
	ApprovedBy []Decider `json:"approved_by,omitempty"`
	// Forgotten says that the arguments or the reason have been erased.
	Forgotten bool    `json:"forgotten,omitempty"`
	Decider   Decider `json:"decider,omitzero"`
}
