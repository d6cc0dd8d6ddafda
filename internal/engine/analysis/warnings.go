package analysis

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/security"
)

// A Warning is about a declaration that is valid, but dangerous or of no effect.
type Warning struct {
	// ID is what an author acknowledges it by. One without has to be mended.
	ID      string `json:"id,omitempty"`
	Tool    string `json:"tool,omitempty"`
	Message string `json:"message"`
}

// warnings returns those that stand, and those that the author has acknowledged.
func warnings(g *spec.Graph, sinks []Sink) (open, acknowledged []Warning) {
	open = []Warning{}
	for _, note := range g.Notes {
		open = append(open, Warning{Message: note})
	}
	var all []Warning
	if g.Security.OnViolation == security.DryRun {
		all = append(all, Warning{ID: "dry_run", Message: "on_violation is dry_run, so violations are recorded and not stopped"})
	}
	for _, name := range slices.Sorted(maps.Keys(g.Tools)) {
		all = slices.Concat(all, toolWarnings(g, g.Tools[name]), unenforced(g.Tools[name]), neverHeld(g.Tools[name], sinks))
	}
	for _, w := range all {
		if slices.Contains(g.Acknowledged, w.ID) {
			acknowledged = append(acknowledged, w)
		} else {
			open = append(open, w)
		}
	}
	for _, id := range g.Acknowledged {
		if !slices.ContainsFunc(all, func(w Warning) bool { return w.ID == id }) {
			open = append(open, Warning{Message: fmt.Sprintf("%q is acknowledged, but there is no such warning. Remove it", id)})
		}
	}
	return open, acknowledged
}

func toolWarnings(g *spec.Graph, t *spec.Tool) (list []Warning) {
	warn := func(kind, message string) {
		list = append(list, Warning{kind + ":" + t.Name, t.Name, t.Name + " " + message})
	}
	inAgent := slices.ContainsFunc(g.Nodes, func(n *spec.Node) bool {
		return n.Tool != t.Name && slices.Contains(g.Reachable(n.Tools()), t.Name)
	})
	switch {
	case inAgent:
	case !slices.ContainsFunc(g.Nodes, func(n *spec.Node) bool { return n.Tool == t.Name }):
		warn("unused", "is declared, but no node has it. An agent has only the tools that it lists")
	case t.Permits != nil:
		warn("no_agent", "takes permits, but only an agent's calls can have one, and no agent has it")
	}
	// A transform only computes, and a question goes only to the run's own user, so neither reaches a third party.
	if p := t.Policy; p.AcceptsUntrusted && p.Cap > security.Public && !t.Transform && t.Wait == nil {
		warn("steerable", fmt.Sprintf("accepts untrusted input and takes %s data, so an injection can choose "+
			"what it is sent. Make sure that it passes nothing to a third party, or lower its cap", p.Cap))
	}
	if t.Policy.AnyReaders && len(t.Audience) > 0 && t.Policy.Cap > security.Public {
		warn("any_readers", fmt.Sprintf("names an audience but takes any readers, so one person's %s data can go to another", t.Policy.Cap))
	}
	return list
}

// unenforced names the keywords of a server's schema that Weir does not check before a call.
func unenforced(t *spec.Tool) []Warning {
	if t.Input == nil || len(t.Input.Unenforced()) == 0 {
		return nil
	}
	return []Warning{{ID: "unenforced:" + t.Name, Tool: t.Name, Message: fmt.Sprintf("%s leaves part of its schema to its server, so a check or an approver "+
		"may see arguments that the server will refuse: %s", t.Name, strings.Join(t.Input.Unenforced(), "; "))}}
}

// neverHeld warns of a tool that says who may decide, when nobody is ever asked.
func neverHeld(t *spec.Tool, sinks []Sink) []Warning {
	asks := func(s Sink) bool {
		return s.Tool == t.Name && (s.Checked || s.Outcome == MayAsk || s.Outcome == AlwaysAsks)
	}
	if t.Approvers.IsZero() || slices.ContainsFunc(sinks, asks) {
		return nil
	}
	return []Warning{{"never_held:" + t.Name, t.Name, t.Name + " names its approvers, but they decide only calls that are held, " +
		"and nothing in the graph holds one. To have them asked, give it a check that asks"}}
}
