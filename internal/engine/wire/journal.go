package wire

import (
	"time"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/security"
)

// A Journal is what a run has to tell the store. It rides on the next regular
// activity. Writing one twice, or two out of order, does no harm.
type Journal struct {
	Run       *Run       `json:"run,omitempty"`
	Steps     []Step     `json:"steps,omitempty"`
	Audit     []Audit    `json:"audit,omitempty"`
	Approvals []Approval `json:"approvals,omitempty"`
}

// Status is the state of a run.
type Status string

// The states of a run.
const (
	Running   Status = "running"
	Waiting   Status = "waiting"
	Stalled   Status = "stalled"
	Completed Status = "completed"
	Failed    Status = "failed"
	Cancelled Status = "cancelled"
)

// Closed reports whether a run in this state has ended.
func (s Status) Closed() bool { return s == Completed || s == Failed || s == Cancelled }

// Run is a run as a whole. It is also the workflow's result.
type Run struct {
	ID    string `json:"id"`
	Key   string `json:"key"`
	Graph string `json:"graph"`
	// Engine is the version that began it.
	Engine Engine         `json:"engine,omitempty"`
	Status Status         `json:"status"`
	Label  security.Label `json:"label"`
	Output *Handle        `json:"output,omitempty"`
	// Failure is why it failed, or is failing while it compensates.
	Failure *Failure `json:"failure,omitempty"`
	Stalls  []Stall  `json:"stalls,omitempty"`
	// Callees are the runs of other graphs that it waits for.
	Callees []Callee `json:"callees,omitempty"`
	// InFlight lists the steps that are running, and Cancel is set once it has been told to stop.
	InFlight []InFlight `json:"in_flight,omitempty"`
	Cancel   *Cancel    `json:"cancel,omitempty"`
	// Waits are its calls that wait for an answer, an event or a time.
	Waits []Wait `json:"waits,omitempty"`
	// Delay names a service that it is waiting to come back.
	Delay   string    `json:"delay,omitempty"`
	Caller  string    `json:"caller,omitempty"`
	Started time.Time `json:"started"`
	Updated time.Time `json:"updated"`
	// Thread is set if it is a message of one.
	Thread *InThread `json:"thread,omitempty"`
	// Fork is set if it reuses another run's steps.
	Fork *Fork `json:"fork,omitempty"`
	// SecretBits counts the bits that outcomes have told about confidential data, in earlier messages too.
	SecretBits int `json:"secret_bits,omitempty"`
	// Version rises with each change. Of two records the higher holds.
	Version int `json:"version"`
}

// A Stall is a step that waits for a person to resume it.
type Stall struct {
	ID      string  `json:"id"`
	Node    string  `json:"node"`
	Tool    string  `json:"tool,omitempty"`
	Call    string  `json:"call,omitempty"`
	Failure Failure `json:"failure"`
}

// A Callee is a run that a call started in another graph.
type Callee struct {
	Graph  string `json:"graph"`
	ID     string `json:"id"`
	Status Status `json:"status"`
	// Task is set instead of Graph and ID for an A2A agent's task. It is the row with
	// the task's id, which the agent chose, and which so stays out of history.
	Task string `json:"task,omitempty"`
}

// A Step is one line of a run's progress. Seq counts from 1, without gaps.
type Step struct {
	Seq  int       `json:"seq"`
	Time time.Time `json:"time"`
	Node string    `json:"node"`
	// Tool is empty for a model's turn, and for a node as a whole.
	Tool  string         `json:"tool,omitempty"`
	Event Event          `json:"event"`
	Label security.Label `json:"label"`
	// Call is the id of the call that it is a step of.
	Call string `json:"call,omitempty"`
	// Callee is the id of the run that the call started in another graph.
	Callee string `json:"callee,omitempty"`
	// Note is in Weir's own words.
	Note   string   `json:"note,omitempty"`
	Tokens Tokens   `json:"tokens,omitzero"`
	Rules  []string `json:"rules,omitempty"`
	// Flagged is the value in which Rules matched.
	Flagged *Handle `json:"flagged,omitempty"`
	// Decider is who resumed or cancelled the run.
	Decider Decider `json:"decider,omitzero"`
	// Content is, for [EventPermits], the list of each [Permit] that was written.
	Content *Handle `json:"content,omitempty"`

	At At `json:"at,omitzero"`
	// Since is when its call began to run, and Check is what the tool's check said.
	Since time.Time        `json:"since,omitzero"`
	Check security.Verdict `json:"check,omitempty"`
	// Cleared says that the gate has let its call through.
	Cleared bool `json:"cleared,omitempty"`
	// Reused says that a fork has taken it from its original, and Undone that its call has been compensated there.
	Reused bool `json:"reused,omitempty"`
	Undone bool `json:"undone,omitempty"`
	// Usage and Request are those of the task's [Result].
	Usage   []Usage `json:"usage,omitempty"`
	Request string  `json:"request,omitempty"`
	// Values are set only on the way to the store.
	Values Values `json:"values,omitzero"`
}

// Event says what a step was.
type Event string

// The events.
const (
	EventStarted     Event = "started"
	EventTurn        Event = "turn"
	EventDone        Event = "done"
	EventRetrying    Event = "retrying"
	EventFailed      Event = "failed"
	EventRefused     Event = "refused"
	EventHeld        Event = "held"
	EventApproved    Event = "approved"
	EventSkipped     Event = "skipped"
	EventStalled     Event = "stalled"
	EventResumed     Event = "resumed"
	EventCompensated Event = "compensated"
	EventWaiting     Event = "waiting"
	EventPermits     Event = "permits"
)

// Audit records one decision about one call. Seq counts from 1, without gaps.
type Audit struct {
	Seq  int       `json:"seq"`
	Time time.Time `json:"time"`
	Node string    `json:"node"`
	// Tool is [ModelSink] for an agent's model.
	Tool       string               `json:"tool"`
	Call       string               `json:"call,omitempty"`
	Policy     string               `json:"policy,omitempty"`
	Context    security.Label       `json:"context"`
	Label      security.Label       `json:"label"`
	Violations []security.Violation `json:"violations,omitempty"`
	Check      security.Verdict     `json:"check,omitempty"`
	Outcome    Ruling               `json:"outcome"`
	Decider    Decider              `json:"decider,omitzero"`
	// Why says, in Weir's own words, why a decision was refused.
	Why string `json:"why,omitempty"`
	// Permit names the one that let the call run.
	Permit string `json:"permit,omitempty"`
	// Arguments are those that the tool lists as audited. The store keeps their
	// values inline, whatever their label, so that they outlive the run's content.
	Arguments map[string]Handle `json:"arguments,omitempty"`
}

// ModelSink stands for a model where a tool is named. No tool can have this name.
const ModelSink = "(model)"

// UnknownTool stands for a name that a model made up.
const UnknownTool = "(unknown)"

// Ruling is how a call was decided.
type Ruling string

// The rulings. Pending is only ever an approval's.
const (
	Allowed   Ruling = "allowed"
	Waived    Ruling = "waived"
	Permitted Ruling = "permitted"
	Blocked   Ruling = "blocked"
	DryRun    Ruling = "dry_run"
	Pending   Ruling = "pending"
	Approved  Ruling = "approved"
	Denied    Ruling = "denied"
	Expired   Ruling = "expired"
	Withdrawn Ruling = "withdrawn" // The run ended first.
	Malformed Ruling = "invalid"   // It did not get as far as the gate.
)

// A Decider is the person who decided.
type Decider struct {
	By string `json:"by"`
	// Verified says that By comes from a grant. Otherwise it is as the signal gave it.
	Verified bool   `json:"verified"`
	Note     string `json:"note,omitempty"`
}

// An Approval is a call that waits, or waited, for a person.
type Approval struct {
	ID         string            `json:"id"`
	Run        string            `json:"run"`
	Graph      string            `json:"graph"`
	Node       string            `json:"node"`
	Tool       string            `json:"tool"`
	Label      security.Label    `json:"label"`
	Arguments  map[string]Handle `json:"arguments"`
	Violations []Explained       `json:"violations"`
	// Call is the id of the call. The first release did not record it.
	Call string `json:"call,omitempty"`
	// Reason is why the tool's check asks.
	Reason  *Handle   `json:"reason,omitempty"`
	Asked   time.Time `json:"asked"`
	Expires time.Time `json:"expires"`
	// Departure says how the call departs from its agent's permits.
	Departure *Handle `json:"departure,omitempty"`
	// Signed says that a decision needs a grant.
	Signed  bool    `json:"signed,omitempty"`
	Status  Ruling  `json:"status"`
	Decider Decider `json:"decider,omitzero"`
	// Decided is when it stopped being pending. The first release did not record that.
	Decided time.Time `json:"decided,omitzero"`
	// Receipt is that of the signal that decided, and Rejected lists those of the
	// latest signals that were refused.
	Receipt  string   `json:"receipt,omitempty"`
	Rejected []string `json:"rejected,omitempty"`
	// Approvers says who may decide. If it is set, Starter is the subject that started
	// the run, where that is known, and Needs is how many people must say yes.
	Approvers spec.Approvers `json:"approvers,omitzero"`
	Starter   string         `json:"starter,omitempty"`
	Needs     int            `json:"needs,omitempty"`
	// Votes are kept if it needs several. Refusals has only the latest; the audit log has all.
	Votes    []Vote    `json:"votes,omitempty"`
	Refusals []Refusal `json:"refusals,omitempty"`
	// Version rises with each change. Of two records the higher holds.
	Version int `json:"version"`
}

// Shown returns the label of all that an approval holds: the call, and what is said about it.
func (a Approval) Shown() security.Label {
	label := a.Label
	for _, remark := range []*Handle{a.Reason, a.Departure} {
		if remark != nil {
			label = label.Join(remark.Label())
		}
	}
	return label
}

// Explained is a violation with the way that its data took, from source to sink.
type Explained struct {
	security.Violation
	Explanation string         `json:"explanation"`
	Path        []security.Hop `json:"path,omitempty"`
}
