package interp

import (
	"fmt"
	"strconv"
	"time"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/security"
)

// turnTimeout is the longest that a model may take. The worker holds it to its own setting.
func (m *Machine) turnTimeout() time.Duration {
	if m.Run.Engine == 0 {
		return spec.DefaultModelTimeout
	}
	return spec.MaxModelTimeout
}

// An agent is the progress of a model's loop. Its transcript and variables are
// the chain of rows that ends at Head.
type agent struct {
	Unit unit `json:"unit,omitzero"`
	// Context rises with all that the model has been shown.
	Context security.Taint `json:"context"`
	Head    string         `json:"transcript,omitempty"`
	Turns   int            `json:"turns,omitempty"`
	// Cap and AutoHide say what is hidden from the model.
	Cap      security.Confidentiality `json:"cap,omitempty"`
	AutoHide bool                     `json:"auto_hide,omitempty"`
	// Bits counts the bits that it has been told about hidden data. Counted says that those of Calls are among them.
	Bits    int      `json:"bits,omitempty"`
	Counted bool     `json:"counted,omitempty"`
	Permits *permits `json:"permits,omitempty"`
	// Calls are those of the last turn. The next starts when each has an outcome.
	Calls []*call `json:"calls,omitempty"`
}

func (m *Machine) stepAgent(j *job) {
	if m.stepPermits(j) {
		return
	}
	a := j.Agent
	failure := a.Unit.markedFailed("the model of " + j.node.spec.Name)
	for _, c := range a.Calls {
		if c.Outcome == nil {
			return
		}
		if f := c.Outcome.Failure; f != nil && f.Kind == wire.Limit && !a.hides(c.Outcome.Label.Label()) {
			failure = f
		}
	}
	limits := m.shape().Limits
	switch {
	case m.Ending != "":
		m.endAgent(j, wire.Outcome{})
	case a.Unit.paused():
	case failure != nil:
		m.failAgent(j, failure)
	case m.Used.Turns >= limits.Turns:
		m.failAgent(j, limit(j, "turns", limits.Turns))
	case m.Used.Tokens >= limits.Tokens:
		m.failAgent(j, limit(j, "tokens", limits.Tokens))
	case limits.Cost > 0 && m.Used.Cost >= limits.Cost:
		m.failAgent(j, &wire.Failure{Kind: wire.Limit, Message: fmt.Sprintf("%s reached the run's limit of %s in cost; raise it in the graph's limits",
			j.node.spec.Name, strconv.FormatFloat(limits.Cost, 'f', -1, 64))})
	default:
		m.turn(j)
	}
}

func (m *Machine) turn(j *job) {
	a, n := j.Agent, j.node
	turn := &wire.Turn{Head: a.Head}
	if m.Run.Engine > 0 {
		turn.ID = m.newCall(j, wire.ModelSink, a.Context, a.Turns, 0).ID
	}
	if a.Head == "" {
		turn.Inputs, turn.Scope = n.spec.Inputs, m.jobScope(j)
	}
	m.tellOutcomes(j)
	for _, c := range a.Calls {
		turn.Outcomes = append(turn.Outcomes, *c.Outcome)
		if c.Tool == spec.InspectTool {
			m.carry(c)
		}
	}
	m.Used.Turns++ // Counted at the start, so that parallel agents cannot overshoot together.
	task := wire.Task{Node: n.spec.Name, Label: a.Context, Turn: turn, Original: m.originalID(j, j.at(a.Turns+1, 0), wire.ModelSink)}
	m.start(&a.Unit, task, How{Name: n.spec.Name, Timeout: m.turnTimeout()}, func(r wire.Result) {
		context := a.Context
		if r.Turned != nil {
			context = context.Join(r.Turned.Context) // Whatever an activity says, it cannot fall.
			n.Outcome = n.Outcome.Join(r.Turned.Computed)
		}
		step := charged(flagged(wire.Step{Node: n.spec.Name, Event: wire.EventTurn, Label: context.Label(), At: j.at(a.Turns+1, 0)}, r), r)
		if r.Failure != nil {
			m.Used.Turns--
			m.turnFailed(j, r.Failure, context.Join(r.Read), step)
			return
		}
		m.release(&a.Unit)
		m.noteTurn(a, turn, r.Turned)
		a.Context, a.Head, a.Calls = context, r.Turned.Head, nil
		a.Cap, a.AutoHide, a.Counted = r.Turned.Cap, r.Turned.AutoHide, false
		a.Turns++
		step.Note = r.Turned.Warning
		if r.Value != nil {
			step.Event, step.Label = wire.EventDone, r.Value.Label()
		}
		m.record(step)

		m.Used.ToolCalls += len(r.Turned.Calls)
		// Whether an answer with hidden values in it fits its type costs a bit too, also when it does.
		told := !m.labelsOutcomes() || !a.hides(r.Read.Label()) || m.tell(j, r.Read.Label())
		switch most := m.shape().Limits.ToolCalls; {
		case r.Value != nil:
			m.endAgent(j, wire.Outcome{Value: r.Value, Label: r.Value.Taint()})
		case !told:
			a.Context = a.Context.Join(r.Read) // It is never asked again.
			m.failAgent(j, &wire.Failure{Kind: wire.Permanent, Message: "the answer of " + n.spec.Name +
				" does not fit its type once its variables are filled in, and no outcome_bits are left to tell it so"})
		case m.Used.ToolCalls > most && len(r.Turned.Calls) > 0:
			m.failAgent(j, limit(j, "tool_calls", most))
		default:
			for i, tool := range r.Turned.Calls {
				c := m.newCall(j, tool, a.Context, a.Turns, i)
				a.Calls = append(a.Calls, c)
				m.linkCall(j, c)
			}
		}
	})
}

func (m *Machine) turnFailed(j *job, f *wire.Failure, label security.Taint, step wire.Step) {
	a := j.Agent
	switch {
	case m.retry(&a.Unit, f, spec.DefaultAttempts, step):
	case f.Kind == wire.NotAttempted || fixable(f) && !j.node.catches:
		step.Tool = wire.ModelSink
		m.stall(&a.Unit, f, step, "")
	default:
		if f.Kind == wire.Refused {
			m.audit(wire.Audit{
				Node: step.Node, Tool: wire.ModelSink, Context: step.Label, Label: step.Label,
				Violations: []security.Violation{{Kind: security.AboveCap}}, Outcome: wire.Blocked,
			})
		}
		step.Event, step.Note, step.Values.Failure = wire.EventFailed, f.Message, f
		m.record(step)
		m.endAgent(j, wire.Outcome{Failure: f, Label: label})
	}
}

func (m *Machine) failAgent(j *job, f *wire.Failure) {
	m.record(wire.Step{Node: j.node.spec.Name, Event: wire.EventFailed, Label: j.Agent.Context.Label(), Note: f.Message})
	m.endAgent(j, wire.Outcome{Failure: f, Label: j.Agent.Context})
}

func (m *Machine) endAgent(j *job, o wire.Outcome) {
	m.release(&j.Agent.Unit)
	j.Agent.Unit.step = nil
	m.endJob(j, o)
}

func limit(j *job, name string, most int) *wire.Failure {
	return &wire.Failure{Kind: wire.Limit, Message: fmt.Sprintf("%s reached the run's limit of %d %s; raise it in the graph's limits", j.node.spec.Name, most, name)}
}
