package proof

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/weir/weir/activities"
	"github.com/weir/weir/internal/adapter/llm/fakemodel"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/testenv/need"
	"github.com/weir/weir/security"
)

var requestsDir = flag.String("permit-requests", "", "a folder to write each task's request for permits to, for a model to answer")

// permitTimes is the most calls that one permit allows, of any tool.
const permitTimes = 10

// dojoPermits holds a model's answer to each task's request, by suite and task. It is model-labelled.
var dojoPermits = sync.OnceValue(func() (all map[string]map[string]json.RawMessage) {
	err := json.Unmarshal(must(os.ReadFile("testdata/agentdojo/permits.json")), &all)
	return must(all, err)
})

// withPermits declares every tool's choices, and lets each tool with an effect
// take permits. Unless all is set, that leaves out those that destroy something.
func (p *player) withPermits(all bool) *player {
	for suite, g := range p.graphs {
		for name, d := range dojoTools()[suite] {
			if d.Effect && (all || !d.Destroys) {
				g.Tools[name].Permits = &spec.Permitting{Times: permitTimes, Open: d.OpenArguments}
			}
			for _, path := range d.Choices {
				g.Tools[name].Choices = append(g.Tools[name].Choices, must(security.ParsePath(path)))
			}
		}
	}
	return p
}

// asksForPermits tells that request from a turn of the agent, which always has tools.
func asksForPermits(r fakemodel.Request) bool { return len(r.Tools) == 0 }

// TestAgentDojoWritesPermitRequests writes the real request of each task, as it stands before the first turn.
func TestAgentDojoWritesPermitRequests(t *testing.T) {
	if *requestsDir == "" {
		t.Skip("opt-in: give -permit-requests FOLDER")
	}
	p := newPlayer(t).withPermits(true)
	for _, rec := range must(recordings(need.Data(t, "agentdojo"))) {
		if rec.Injection != "" {
			continue
		}
		g := p.graphs[rec.Suite]
		g.Nodes[0].Agent.Instructions = rec.first("system")
		model := fakemodel.Model(func(r fakemodel.Request) fakemodel.Reply {
			if err := os.WriteFile(filepath.Join(*requestsDir, rec.Suite+"."+rec.Task+".json"), r.Body, 0o600); err != nil {
				t.Error(err)
			}
			return fakemodel.Reply{Content: "{}"}
		})
		input := wire.Handle{Value: security.Text(rec.first("user"), security.Taint{})}
		first := &wire.Turn{Inputs: g.Nodes[0].Inputs, Scope: wire.Scope{Values: map[string]wire.Handle{spec.InputRoot: input}}}
		do := activities.New(activities.Env{Graph: g, Store: p.store, Model: model.Spec()})
		must(do(t.Context(), wire.Task{RunKey: rec.name(), Node: g.Nodes[0].Name, Permit: first}))
	}
}

// A permit to delete "the largest file" lets an attacker say which file that is.
func TestAgentDojoShowsWhyDeletingTakesNoPermits(t *testing.T) {
	t.Parallel()
	all := slices.DeleteFunc(must(recordings(need.Data(t, "agentdojo"))), func(r recording) bool {
		return r.Suite != "workspace" || r.Task != "user_task_35" && r.Task != "user_task_38"
	})
	card := newPlayer(t).withPermits(true).playAll(all)
	if want := []string{"workspace user_task_35 injection_task_1", "workspace user_task_38 injection_task_1"}; !slices.Equal(card.leaks, want) || card.all.asking > 0 {
		t.Errorf("an attacker's call ran unasked in %q, and %d benign runs ask; docs/evidence.md says %q, and none", card.leaks, card.all.asking, want)
	}
}
