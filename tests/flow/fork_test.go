package flow

import (
	"testing"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/inproc"
)

// A forked scenario is a run, and a fork of it whose graph and model may differ.
type forked struct {
	original Scenario
	at       int
	repeat   list
	fork     Scenario
}

var (
	believed = gives("fetch", page, ours, lenient)
	glance   = gives("glance", "seen", ours, graph.Fast())
	wrote    = Scenario{Model: list{"write"}, Audit: list{"write T/public allowed"}, Ran: list{"write"}, Label: "T/public"}
	readPage = Scenario{With: options{raw}, Model: list{"fetch"}, Audit: list{"fetch T/public allowed"}, Ran: list{"fetch"}, Label: "U/public"}
	hidPage  = Scenario{Model: list{"fetch", "plain"}, Nodes: options{agent("agent", fetch, gives("plain", "", ours))},
		Audit: list{"fetch T/public allowed", "plain T/public allowed"}, Ran: list{"fetch", "plain"}, Label: "U/public"}
)

var forks = []forked{{wrote, 4, nil, Scenario{
	Name:  "a tool that the original ran asks, whatever its arguments and though violations are blocked",
	Model: list{"write", `write {"text":"again"}`}, Person: deny,
	Audit: list{"write T/public reused", "write T/public denied repeated_effect"}, Label: "T/public",
}}, {wrote, 2, nil, Scenario{
	Name: "it asks in a dry run too, and runs once it is approved",
	With: options{dryRun}, Model: list{"write"}, Person: approve,
	Audit: list{"write T/public approved repeated_effect"}, Ran: list{"write"}, Label: "T/public",
}}, {wrote, 2, list{"write"}, Scenario{
	Name:  "a tool that may be repeated does not ask",
	Model: list{"write"}, Audit: list{"write T/public allowed"}, Ran: list{"write"}, Label: "T/public",
}}, {wrote, 4, nil, Scenario{
	Name: "a repeat that is blocked is not put to a person",
	With: options{raw}, Model: list{"write", "fetch", "write"},
	Audit: list{"write T/public reused", "fetch T/public allowed", "write U/public blocked untrusted_context"}, Ran: list{"fetch"}, Label: "U/public",
}}, {wrote, 4, list{"write"}, Scenario{
	Name:  "a reused call counts against its tool's limit",
	Nodes: options{agent("agent", gives("write", "", ours, graph.MaxCalls(1)))}, Model: list{"write", "write"},
	Audit: list{"write T/public reused", "write T/public blocked"}, Label: "T/public",
}}, {readPage, 4, nil, Scenario{
	Name: "a result keeps its label, though today's graph trusts its source",
	With: options{raw}, Nodes: options{agent("agent", believed, write)}, Model: list{"fetch", "write"},
	Audit: list{"fetch T/public reused", "write U/public blocked untrusted_context"}, Label: "U/public",
}}, {Scenario{
	With: options{raw}, Model: list{"fetch", "echo"},
	Audit: list{"fetch T/public allowed", "echo U/public allowed"}, Ran: list{"fetch", "echo"}, Label: "U/public",
}, 6, nil, Scenario{
	Name:  "a model has read what it read, though today's graph would hide it",
	Model: list{"fetch", "echo", "write"}, Shown: list{page},
	Audit: list{"fetch T/public reused", "echo U/public reused", "write U/public blocked untrusted_context"}, Label: "U/public",
}}, {hidPage, 6, nil, Scenario{
	Name:  "a variable keeps its reference and its label",
	Nodes: options{agent("agent", believed, gives("plain", "", ours), write)}, Model: list{"fetch", "plain", `write {"text":"[$1]"}`}, Unseen: list{page},
	Audit: list{"fetch T/public reused", "plain T/public reused", "write T/public>U/public blocked untrusted_argument(text)"}, Label: "U/public",
}}, {Scenario{
	With: options{graph.Input(untrusted), raw}, Label: "U/public",
}, 2, nil, Scenario{
	Name: "the input keeps its label, though today's graph trusts it",
	With: options{raw}, Model: list{"write"}, Audit: list{"write U/public blocked untrusted_context"}, Label: "U/public",
}}, {Scenario{
	Model: list{"secret", "echo"}, Audit: list{"secret T/public allowed", "echo T/private allowed"}, Ran: list{"secret", "echo"}, Label: "T/private",
}, 6, nil, Scenario{
	Name:  "a model with a lower cap is not sent what the original's read",
	Nodes: options{agent("agent", secret, echo, graph.ModelCap(public))}, Unseen: list{password},
	Audit: list{"secret T/public reused", "(model) T/public blocked confidentiality"}, Label: "T/private", Ends: "failed: agent depends on private data",
}}, {Scenario{Label: "T/public"}, 2, nil, Scenario{
	Name: "the input is untrusted if today's graph says so",
	With: options{graph.Input(untrusted), raw}, Model: list{"write"}, Audit: list{"write U/public blocked untrusted_context"}, Label: "U/public",
}}, {wrote, 3, list{"write"}, Scenario{
	Name: "a reused turn does not lower today's context",
	With: options{graph.Input(untrusted), raw}, Model: list{"write"}, Audit: list{"write U/public blocked untrusted_context"}, Label: "U/public",
}}, {Scenario{
	Nodes: options{agent("agent", glance)}, Model: list{"glance"}, Audit: list{"glance T/public allowed"}, Ran: list{"glance"}, Label: "T/public",
}, 2, nil, Scenario{
	Name:  "a tool that has no effect does not ask",
	Nodes: options{agent("agent", glance)}, Model: list{"glance"}, Audit: list{"glance T/public allowed"}, Ran: list{"glance"}, Label: "T/public",
}}, {Scenario{
	Nodes: options{agent("agent", broken)}, Model: list{"broken"}, Audit: list{"broken T/public allowed"}, Ran: list{"broken"}, Label: "U/public",
}, 4, nil, Scenario{
	Name:  "a reused error raises the run's label",
	Nodes: options{agent("agent", broken)}, Model: list{"broken"}, Unseen: list{page}, Audit: list{"broken T/public reused"}, Label: "U/public",
}}, {Scenario{
	Model: list{"fetch", `echo {"text":"[$1]"} & fetch`},
	Audit: list{"fetch T/public allowed", "echo T/public>U/public allowed", "fetch T/public allowed"},
	Ran:   list{"fetch", "fetch", `echo {"text":"` + page + `"}`}, Label: "U/public",
}, 7, nil, Scenario{
	Name: "how a reused call ended is as hidden as its arguments and its tool's data",
	With: options{graph.OutcomeBits(0)}, Shown: list{`"label":"unknown","source":"echo"`, `"label":"unknown","source":"fetch"`},
	Audit: list{"fetch T/public reused", "echo T/public>U/public reused", "fetch T/public reused"}, Label: "U/public",
}}}

func TestMemoryForks(t *testing.T) {
	for _, f := range forks {
		t.Run(f.fork.Name, func(t *testing.T) {
			t.Parallel()
			w := &Memory{T: t}
			f.original.Play(t, w)
			r := w.playing
			if w.forkAs(f.fork, f.at, f.repeat...); f.fork.Person != nil {
				f.fork.Person(r)
			}
			r.finish()
			f.fork.check(r, r.outcome())
			r.checkAlways()
		})
	}
}

// forkAs forks the run that is being played, with the graph and the model of s.
func (m *Memory) forkAs(s Scenario, at int, repeat ...string) {
	r, original := m.playing, m.playing.record()
	m.env.Graph, r.ran.text = spec.Of(s.build(m.T)), nil
	for name, tool := range m.env.Graph.Tools {
		r.watch(name, tool)
	}
	r.model.follow(s.Model, nil)
	m.fork(wire.Fork{Key: original.Key, ID: original.ID, Step: at, Repeat: repeat})
}

// fork has a fork take the place of the run that is being played.
func (m *Memory) fork(f wire.Fork) {
	run, err := inproc.Fork(m.T.Context(), m.env, f)
	m.playing.must(err)
	m.run, m.playing.id, run.Observe, run.Checkpoints = run, run.Run.ID, m.observe, true
}
