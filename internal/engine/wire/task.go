package wire

import (
	"encoding/json"
	"time"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/security"
)

// A Task is the input of one activity. At most one of its operations is set;
// with none, it only writes its journal.
type Task struct {
	// Engine is that of its run.
	Engine Engine `json:"-"`
	// RunKey is the run's key. Unlike a workflow id, it is never reused.
	RunKey string `json:"run"`
	Node   string `json:"node,omitempty"`
	// Label is the context of a turn or a call, or the control of a node.
	Label security.Taint `json:"label"`

	// Original is, in a fork, the id that the task's turn or call has in the original.
	Original string `json:"original,omitempty"`

	Begin   *Begin   `json:"begin,omitempty"`
	Turn    *Turn    `json:"turn,omitempty"`
	Prepare *Prepare `json:"prepare,omitempty"`
	Call    *Call    `json:"call,omitempty"`
	Verify  *Verify  `json:"verify,omitempty"`
	Test    *Test    `json:"test,omitempty"`
	Split   *Select  `json:"split,omitempty"`
	Gather  *Gather  `json:"gather,omitempty"`
	Select  *Select  `json:"select,omitempty"`
	// Permit has an agent's permits written, from what an earlier turn had to show.
	Permit *Turn `json:"permit,omitempty"`
	// Thread is the run's place, for the tasks that read its thread. Enter asks whether its turn has come.
	Thread *Place `json:"thread,omitempty"`
	Enter  bool   `json:"enter,omitempty"`
	// Save stores some of the run's state in chunks, and Load reads chunks back.
	Save []byte   `json:"save,omitempty"`
	Load []string `json:"load,omitempty"`
	// Rejoin readies the store's journal for a history that has diverged from it.
	Rejoin bool `json:"rejoin,omitempty"`
	// Stored names the chunks that hold the real task, which is too large for history.
	Stored []string `json:"stored,omitempty"`

	// Journal is written before the operation starts, if the store is as Expected.
	Journal  *Journal  `json:"journal,omitempty"`
	Expected *Expected `json:"expected,omitempty"`
}

// A Result is the output of one activity. That of a turn or a call which failed
// travels inside an error of the type [StepFailed]. Any other error means that
// the store or the worker is at fault, and the activity is retried without limit.
type Result struct {
	Failure *Failure `json:"failure,omitempty"`
	// Value may stand beside a Failure: the call had its effect, and its result is unusable.
	Value *Handle `json:"output,omitempty"`
	// Rules are the heuristic rules that matched.
	Rules  []string `json:"rules,omitempty"`
	Tokens Tokens   `json:"tokens,omitzero"`
	// Usage gives the same tokens by model, and Request is the row of the last request to one.
	Usage   []Usage `json:"usage,omitempty"`
	Request string  `json:"request,omitempty"`
	// Read is the taint of all that decided how the task ended, beyond its own label.
	Read security.Taint `json:"read,omitzero"`

	Begun    *Begun    `json:"begun,omitempty"`
	Turned   *Turned   `json:"turned,omitempty"`
	Prepared *Prepared `json:"prepared,omitempty"`
	Callee   *Callee   `json:"callee,omitempty"`
	Tested   *Tested   `json:"tested,omitempty"`
	List     *List     `json:"list,omitempty"`
	Permits  *Permits  `json:"permits,omitempty"`
	// Sleep is when a sleep ends.
	Sleep   *WaitTerms `json:"sleep,omitempty"`
	Entered *Entered   `json:"entered,omitempty"`
	// Signer is whom a valid grant names, and Approver their subject if they are cleared for the call.
	Signer   *Signer `json:"signer,omitempty"`
	Approver string  `json:"approver,omitempty"`
	// Rows are what Save or a partial Gather stored, and Chunk is what Load read.
	Rows  []string `json:"rows,omitempty"`
	Chunk []byte   `json:"page,omitempty"`
	// Reused says that a model's reply is the one that a fork's original got.
	Reused bool `json:"reused,omitempty"`
	// Position answers Rejoin.
	Position *Position `json:"position,omitempty"`
	// EndedCallee is the run that a call started in another graph, if the first answer said that it had ended.
	EndedCallee string `json:"ended_callee,omitempty"`
	// Unsent says that a failed call of another graph is known not to have reached it.
	Unsent bool `json:"unsent,omitempty"`
	// Stored names the chunks that hold the real result, which is too large for history.
	Stored []string `json:"stored,omitempty"`
}

// Tokens counts what a provider reported.
type Tokens struct {
	Input  int `json:"input"`
	Output int `json:"output"`
}

// FailureKind says what the interpreter does about a failure.
type FailureKind string

// The kinds of failure.
const (
	Transient    FailureKind = "transient"       // Is tried again, so many times.
	Unavailable  FailureKind = "unavailable"     // Is tried again until the service is back.
	Stuck        FailureKind = "stuck"           // Can succeed once a person has mended something.
	Permanent    FailureKind = "permanent"       // Will not change.
	Refused      FailureKind = "refused"         // The gate, a check or a person said no.
	Invalid      FailureKind = "invalid"         // The input or the arguments do not fit.
	Limit        FailureKind = "limit"           // The run reached one of its limits.
	Unknown      FailureKind = "outcome_unknown" // The effect may have happened.
	NotAttempted FailureKind = "not_attempted"   // The worker lacks the code.
	Stale        FailureKind = "stale"           // The tool's declaration changed since the gate saw it.
)

// A Failure is why a step has no result.
type Failure struct {
	Kind FailureKind `json:"kind"`
	// Message is in Weir's own words.
	Message string `json:"message"`
	// ByPolicy says that Message tells only what labels or a person decided, and nothing of the call's data.
	ByPolicy bool `json:"by_policy,omitempty"`
	// Detail is the text of the tool, check or provider.
	Detail     *Handle       `json:"detail,omitempty"`
	RetryAfter time.Duration `json:"retry_after,omitempty"`
}

// Begin accepts a run's input.
type Begin struct {
	// ID is the workflow id.
	ID string `json:"id"`
	// Input is the graph's own JSON, or an [Envelope].
	Input json.RawMessage `json:"input"`
}

// An Envelope stands for input that is in the store, and not in history.
type Envelope struct {
	Ref string `json:"weir_input_ref"`
	// Trace is the W3C trace context of whoever started the run.
	Trace string `json:"traceparent,omitempty"`
}

// Staged is the row that an [Envelope] or a [Resume] names.
type Staged struct {
	Value json.RawMessage `json:"value"`
	Peer  *Peer           `json:"peer,omitempty"`
	// Starter is the subject of whoever started the run, if that is known and is no Peer.
	Starter string `json:"starter,omitempty"`
	// Thread is set if the run is a message of one.
	Thread *Address `json:"thread,omitempty"`
	Tags   []string `json:"tags,omitempty"`
}

// Begun is all that a run fixes when it starts. Its input is the result's Value.
type Begun struct {
	Engine Engine      `json:"-"`
	Shape  *spec.Shape `json:"shape"`
	// Control is the label that the first nodes start from.
	Control security.Taint `json:"control"`
	Caller  string         `json:"caller,omitempty"`
	Starter string         `json:"starter,omitempty"`
	Depth   int            `json:"depth,omitempty"`
	Audit   bool           `json:"audit"`
	// Clearance is the caller's, which caps the questions that it is asked. It is nil unless the run came over HTTP.
	Clearance *security.Confidentiality `json:"clearance,omitempty"`
	// Thread is its place if it is a message, and Entered is set if no earlier one is open.
	Thread  *Place   `json:"thread,omitempty"`
	Entered *Entered `json:"entered,omitempty"`
	// Fork is set if it reuses another run's steps.
	Fork *Fork `json:"fork,omitempty"`
	// OutcomeBits is the graph's allowance: see [Outcome].
	OutcomeBits int `json:"outcome_bits,omitempty"`
	// SearchAttributes says that the cluster knows Weir's.
	SearchAttributes bool `json:"search_attributes,omitempty"`
	// CheckpointEvery is the number of tasks between checkpoints.
	CheckpointEvery int `json:"checkpoint_every"`
}

// Turn shows a model what is new, and asks for its next move.
type Turn struct {
	// ID is the same for each attempt at the turn. The first release's runs have none, and stream no text.
	ID string `json:"id,omitempty"`
	// Head is the last row of the transcript. The first turn has Inputs instead.
	Head   string              `json:"transcript,omitempty"`
	Inputs map[string]spec.Arg `json:"inputs,omitempty"`
	Scope  Scope               `json:"scope,omitzero"`
	// Outcomes has one entry for each call of the turn before.
	Outcomes []Outcome `json:"results,omitempty"`
}

// An Outcome is how a call or a node ended: with a value or a failure.
type Outcome struct {
	Value   *Handle  `json:"value,omitempty"`
	Failure *Failure `json:"failure,omitempty"`
	// Label is the taint of all that decided how it ended. A model from which that
	// is hidden learns nothing, unless Told says that the run has spent one bit
	// of its allowance on "done, or not".
	Label security.Taint `json:"label,omitzero"`
	Told  bool           `json:"told,omitempty"`
	// Reason is the row in which an approver told the agent why it was denied.
	Reason string `json:"reason,omitempty"`
}

// Turned is a model's move. With no calls and no Value, its answer went back to it.
type Turned struct {
	Head    string         `json:"transcript"`
	Context security.Taint `json:"context"`
	// Cap and AutoHide say what is hidden from the model.
	Cap      security.Confidentiality `json:"cap,omitempty"`
	AutoHide bool                     `json:"auto_hide,omitempty"`
	// Computed is the taint of the expressions in the agent's input, any of which could have failed it.
	Computed security.Taint `json:"computed,omitzero"`
	// MayPermit says that the agent has a tool that takes permits, and
	// PassesVariable that this move gives such a tool a variable.
	MayPermit      bool `json:"may_permit,omitempty"`
	PassesVariable bool `json:"passes_variable,omitempty"`
	// Remembers says that later messages of the run's thread will read this transcript.
	Remembers bool `json:"remembers,omitempty"`
	// Calls names the tool of each call, and is empty for a name that is not declared.
	Calls []string `json:"calls,omitempty"`
	// Warning is for the operator, in Weir's own words.
	Warning string `json:"warning,omitempty"`
}

// Prepare works out a call's arguments and runs its check. It has no effects.
type Prepare struct {
	Tool  string `json:"tool"`
	Scope Scope  `json:"scope,omitzero"`
	// A step's arguments are Inputs. A model's are call Index of the row Head.
	Inputs map[string]spec.Arg `json:"inputs,omitempty"`
	Head   string              `json:"transcript,omitempty"`
	Index  int                 `json:"index,omitempty"`
	// Call is its id, and Cleared the row of the last call of its tool that was cleared.
	Call    string `json:"call,omitempty"`
	Cleared string `json:"cleared,omitempty"`
	// Permits are its agent's, once they have been written.
	Permits *Permits `json:"permits,omitempty"`
	// Earlier is what the same call was prepared as before.
	Earlier *Prepared `json:"earlier,omitempty"`
}

// Prepared is a call, ready for the gate, with its tool's current declaration.
type Prepared struct {
	Args map[string]Handle `json:"args,omitempty"`
	// Taints gives the taint of the variables and inputs in each argument that has any.
	Taints map[string]security.Taint `json:"holds,omitempty"`
	Bound  []string                  `json:"bound,omitempty"`
	// Changed says that the arguments, or what the check asks, differ from the Earlier ones.
	Changed bool             `json:"changed,omitempty"`
	Check   security.Verdict `json:"check,omitempty"`
	Reason  *Handle          `json:"reason,omitempty"`

	// Facts are bound values that are no arguments, and Input is the run's if it names the tool's readers.
	Facts map[string]Handle `json:"facts,omitempty"`
	Input *Handle           `json:"input,omitempty"`
	// Audience is who will receive the call, if it holds data that names readers.
	Audience security.Readers `json:"audience,omitzero"`
	// Permitting says that the tool takes permits. Fit is set once its agent has any.
	Permitting bool `json:"permitting,omitempty"`
	Fit        *Fit `json:"fit,omitempty"`
	// If the check reads earlier calls, Seen is the last that it saw, and Link the row that adds this one.
	Seen     string `json:"seen,omitempty"`
	Link     string `json:"link,omitempty"`
	MaxCalls int    `json:"max_calls,omitempty"`
	// Wait is set for a tool that waits, and Agent for one that is an agent. The workflow runs those itself.
	Wait  *WaitTerms `json:"wait,omitempty"`
	Agent bool       `json:"agent,omitempty"`
	// Source is what running the tool adds to the label of the outcome.
	Source security.Taint `json:"source,omitzero"`

	Policy      security.Policy `json:"policy"`
	Version     string          `json:"version"`
	Audited     []string        `json:"audited,omitempty"`
	Attempts    int             `json:"attempts"`
	Timeout     time.Duration   `json:"timeout"`
	Idempotent  bool            `json:"idempotent,omitempty"`
	Fast        bool            `json:"fast,omitempty"`
	Concurrent  bool            `json:"concurrent,omitempty"`
	Compensated bool            `json:"compensated,omitempty"`
	Peer        bool            `json:"peer,omitempty"`

	// In a fork, Reuse is set if the call ends as it did in the original, and Repeats if it could repeat one of the original's effects.
	Reuse   *Reuse `json:"reuse,omitempty"`
	Repeats bool   `json:"repeats,omitempty"`

	// Ask is set if the call may have to wait for a person.
	Ask *Ask `json:"ask,omitempty"`
}

// Ask holds the terms on which a person would be asked.
type Ask struct {
	ID     string        `json:"id"`
	Expiry time.Duration `json:"expiry"`
	Signed bool          `json:"signed,omitempty"`
	// Approvers is all that the tool and its check demand of who decides.
	Approvers spec.Approvers `json:"approvers,omitzero"`
	// Caller says that the check's question is for the run's caller.
	Caller bool `json:"caller,omitempty"`
}

// Call runs a tool that the gate has let through, or its compensation.
type Call struct {
	ID      string            `json:"id"`
	Tool    string            `json:"tool"`
	Args    map[string]Handle `json:"args,omitempty"`
	Version string            `json:"version,omitempty"`
	// Facts and Input are as they were prepared.
	Facts map[string]Handle `json:"facts,omitempty"`
	Input *Handle           `json:"input,omitempty"`
	// Round counts the times that a person has had it tried again, or it was not sent.
	Round int `json:"round,omitempty"`
	// Supplied is the staged row with the result that a person supplied. Nothing runs.
	Supplied string `json:"given,omitempty"`
	// Arrived is the answer or the event that it has waited for. Nothing runs.
	Arrived *Arrival `json:"arrived,omitempty"`
	// Undo is the result of the finished call that is to be compensated.
	Undo *Handle `json:"undo,omitempty"`

	// Depth is how many graphs called this one. Callee is the run that the call
	// has started, to be awaited or, with Cancel, cancelled.
	Depth  int     `json:"depth,omitempty"`
	Callee *Callee `json:"callee,omitempty"`
	Cancel bool    `json:"cancel,omitempty"`
}

// Verify checks the grant of a decision.
type Verify struct {
	// ID is the workflow id.
	ID       string   `json:"id"`
	Decision Decision `json:"decision"`
	// Confirmation says that the approval is for the run's caller, whose grant need not be an approver's.
	Confirmation bool `json:"confirmation,omitempty"`
}

// Test evaluates the condition of an edge.
type Test struct {
	Edge  string `json:"edge"`
	Scope Scope  `json:"scope,omitzero"`
	// Supplied is the staged row with the result that a person supplied.
	Supplied string `json:"given,omitempty"`
}

// Tested is a condition's answer, and the taint of what it read.
type Tested struct {
	Holds bool           `json:"holds"`
	Read  security.Taint `json:"read"`
}

// Select names a value.
type Select struct {
	From  spec.Selector `json:"from"`
	Scope Scope         `json:"scope,omitzero"`
}

// A List is the stored list that a map runs over.
type List struct {
	Row    string `json:"row"`
	Length int    `json:"length"`
	// Label is that of its order and length.
	Label security.Taint `json:"label"`
}

// Gather stores finished items of a map in one row or, when Final, makes the
// map's output of those and the rows stored before.
type Gather struct {
	Items []Item   `json:"items,omitempty"`
	Rows  []string `json:"rows,omitempty"`
	Final bool     `json:"final,omitempty"`
}

// An Item is the output for one item of a map.
type Item struct {
	Index  int    `json:"index"`
	Output Handle `json:"output"`
}

// Named reports whether the task is a step that users declared, a turn or a
// call, and so has an activity type of its own.
func (t Task) Named() bool { return t.Turn != nil || t.Call != nil }

// ArgumentLabel returns the combined label of the data that a call's arguments hold.
func (t Task) ArgumentLabel() (l security.Label) {
	if t.Call != nil {
		for _, arg := range t.Call.Args {
			l = l.Join(arg.Label())
		}
	}
	return l
}
