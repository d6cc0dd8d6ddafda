package spec

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/security"
	"github.com/weir/weir/security/guard"
)

// A Fault is one reason to refuse a graph.
type Fault struct {
	// Where is "graph", "input", "security", "limits" or "output", or else
	// "node", "tool" or "edge", in which case Name says which.
	Where, Name string
	Detail      string
}

func (f Fault) String() string { return strings.TrimSpace(f.Where+" "+f.Name) + ": " + f.Detail }

// BuildError lists all that is wrong with a graph.
type BuildError struct {
	Graph  string
	Faults []Fault
}

func (e *BuildError) Error() string {
	var b strings.Builder
	fmt.Fprintf(&b, "graph %q cannot be built:", e.Graph)
	for _, f := range e.Faults {
		b.WriteString("\n  " + f.String())
	}
	return b.String()
}

// validName is what providers accept as a tool's name, and is safe in a
// selector, a URL, a scope and Markdown.
var validName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_-]{0,63}$`)

// ValidName reports whether s can name a graph, a node or a tool.
func ValidName(s string) bool { return validName.MatchString(s) }

type builder struct {
	*Graph
	faults []Fault
}

// A site collects the faults of one part of a graph.
type site struct {
	b           *builder
	where, name string
}

func (b *builder) at(where, name string) site { return site{b, where, name} }

// require records a fault unless ok, which it returns.
func (s site) require(ok bool, format string, args ...any) bool {
	if !ok {
		s.b.faults = append(s.b.faults, Fault{s.where, s.name, fmt.Sprintf(format, args...)})
	}
	return ok
}

func (s site) check(err error) { s.require(err == nil, "%v", err) }

func (s site) checkName(name string, reserved ...string) {
	s.require(ValidName(name), "the name %q must be a letter followed by at most 63 letters, digits, _ or -", name)
	s.require(!slices.Contains(reserved, name), "the name %q is reserved; choose another", name)
}

// Build validates g, fills in its defaults and what is derived, and returns a
// [*BuildError] with the faults given and all that it finds. Call it once.
func (g *Graph) Build(faults ...Fault) error {
	b := &builder{g, faults}
	b.at("graph", "").checkName(g.Name)
	b.settings()
	for _, name := range slices.Sorted(maps.Keys(g.Tools)) {
		b.tool(g.Tools[name])
	}
	g.nodes = map[string]*Node{}
	if b.at("graph", "").require(len(g.Nodes) > 0 && len(g.Nodes) <= MaxNodes, "it has %d nodes, and needs between 1 and %d", len(g.Nodes), MaxNodes) {
		for _, n := range g.Nodes {
			b.node(n)
		}
		b.topology()
	}
	if len(b.faults) > 0 {
		return &BuildError{g.Name, b.faults}
	}
	return nil
}

func (b *builder) settings() {
	at := b.at("input", "")
	at.require(b.Input.Integrity != nil, "state its integrity: trusted if whoever starts a run may direct it, or else untrusted")
	for _, m := range b.Input.Marks {
		at.check(b.Input.Schema.CheckPath(m.Path))
	}
	at.readers(b.Input.Readers, b.Input.Schema, security.NewLabel(security.Trusted, b.Input.Confidentiality))
	for _, path := range b.Input.Scan {
		at.check(b.Input.Schema.CheckPath(path))
	}

	at, s := b.at("security", ""), b.Security
	for _, name := range s.AllowUntrustedTools {
		at.require(b.Tools[name] != nil, "allow_untrusted_tools names %q, which is no tool; %s", name, Suggest(name, slices.Sorted(maps.Keys(b.Tools))))
	}
	at.require(s.OutcomeBits >= 0, "outcome_bits cannot be negative")
	at.require(s.ApprovalExpiry > 0, "the expiry of approvals must be more than zero")
	for _, mode := range []guard.Mode{s.Scanning, s.StateValidation, s.OutputValidation} {
		at.require(mode == guard.Off || mode == guard.Flag || mode == guard.Block, "each heuristic layer must be off, flag or block")
	}

	b.Limits = b.Limits.withDefaults()
	b.at("limits", "").require(min(b.Limits.Turns, b.Limits.ToolCalls, b.Limits.Tokens, b.Limits.Approvals) > 0, "none may be negative")
	b.at("limits", "").require(ValidAmounts(b.Limits.Cost), "the cost must be an amount of money, such as 0.5")
}

func (b *builder) tool(t *Tool) {
	at := b.at("tool", t.Name)
	at.checkName(t.Name, InspectTool, QuarantineTool)
	switch {
	case t.Wait != nil:
		at.wait(t)
	case t.Agent != nil:
		at.agentTool(t)
	default:
		at.require((t.Run != nil) != (t.Peer != nil), "it needs either code or another graph to call")
	}
	if at.require(t.Input != nil && t.Input.isObject(), "its arguments must be a struct, or a JSON Schema of type object") {
		for _, arg := range slices.Concat(t.Policy.UntrustedArguments, t.Audited, slices.Sorted(maps.Keys(t.Binds))) {
			at.argument(t, arg)
		}
	}
	for _, m := range t.Marks {
		at.check(t.Output.CheckPath(m.Path))
	}
	at.require(!t.Policy.CheckWaivesCap || t.Check != nil, "it lets its check waive confidentiality, but has no check")
	at.require(!t.Fast || t.Compensate == nil && t.Peer == nil, "a fast tool is read-only and local, so it can have no compensation and call no graph")
	at.require(t.Attempts >= 0 && t.Timeout >= 0, "its attempts and timeout cannot be negative")
	at.require(t.Timeout <= 0 || t.Timeout >= time.Millisecond, "its timeout is %s; give it a unit, as in 30*time.Second", t.Timeout)

	fallback := security.NewLabel(b.Security.DefaultIntegrity, b.Security.DefaultConfidentiality)
	if t.Transform {
		fallback = security.Label{}
	}
	t.Source = t.declared(fallback)
	if t.Peer != nil {
		at.peer(t)
	}

	t.Policy.AcceptsUntrusted = t.Policy.AcceptsUntrusted || slices.Contains(b.Security.AllowUntrustedTools, t.Name)
	if t.Input != nil {
		at.grants(t)
	}
	t.Policy.OnViolation = b.Security.OnViolation
	if t.OnViolation != nil {
		strictness := []security.Mode{security.DryRun, security.Approve, security.Block}
		at.require(slices.Index(strictness, *t.OnViolation) >= slices.Index(strictness, t.Policy.OnViolation),
			"its on_violation (%s) can only tighten the graph's (%s)", *t.OnViolation, t.Policy.OnViolation)
		t.Policy.OnViolation = *t.OnViolation
	}

	t.Idempotent = t.Idempotent || t.Fast || t.Peer != nil && !t.Peer.A2A
	at.require(t.Idempotent || t.Attempts <= 1, "only an idempotent tool can be tried more than once")
	t.Attempts, t.Timeout = cmp.Or(t.Attempts, DefaultAttempts), cmp.Or(t.Timeout, DefaultTimeout)
	if !t.Idempotent {
		t.Attempts = 1
	}

	declaration, err := json.Marshal(t)
	at.check(err)
	digest := sha256.Sum256(fmt.Append(declaration, t.Compensate != nil, b.Security.SignedApprovals))
	t.Version = hex.EncodeToString(digest[:6])
}

// peer labels the answer of another graph or an A2A agent, which the graph's default never makes trusted.
func (s site) peer(t *Tool) {
	vouched := t.SourceIntegrity != nil && *t.SourceIntegrity == security.Trusted
	if t.Peer.A2A {
		s.require(!t.Transform, "an A2A agent's answer does not come from its arguments alone, so it is no transform")
	} else {
		s.checkName(t.Peer.Graph)
		s.require(!t.Transform && !vouched, "another graph's answer is untrusted; to believe its labels, declare trust_labels")
	}
	if !t.Peer.A2A || !vouched {
		t.Source = t.Source.Join(security.NewLabel(security.Untrusted, security.Public))
	}
}

func (s site) argument(t *Tool, name string) {
	if fields := t.Input.Fields(); !slices.Contains(fields, name) {
		s.require(false, "%s has no argument %q; %s", t.Name, name, Suggest(name, fields))
	}
}

func (b *builder) node(n *Node) {
	at := b.at("node", n.Name)
	at.checkName(n.Name, InputRoot, ItemRoot, "error")
	at.require(b.nodes[n.Name] == nil, "two nodes have this name")
	b.nodes[n.Name] = n
	at.require((n.Tool != "") != (n.Agent != nil), "it must be either an agent or a call of one tool")
	at.mayCall(n.Tools())
	if n.Each != nil {
		at.require(n.Agent == nil || n.Agent.Remember == nil, "it cannot both remember and run for each item of a list, since its conversations would have no order")
		n.Each.Concurrency = cmp.Or(n.Each.Concurrency, 8)
		at.require(n.Each.Concurrency > 0 && n.Each.Concurrency <= MaxConcurrency, "its concurrency must be between 1 and %d", MaxConcurrency)
		at.require(!slices.Contains(n.Each.List.Roots(), ItemRoot), "it cannot map over its own item")
	}

	if a := n.Agent; a != nil {
		if at.agent(a); len(n.Inputs) == 0 {
			root := InputRoot
			if n.Each != nil {
				root = ItemRoot
			}
			n.Inputs = map[string]Arg{root: {From: Selector{Root: root}}}
		}
	}

	if t := b.Tools[n.Tool]; t != nil && t.Input != nil {
		for _, name := range slices.Sorted(maps.Keys(n.Inputs)) {
			if !t.Input.Open() || name == OtherArguments {
				at.argument(t, name)
			}
			at.require(t.Binds[name].IsZero(), "the argument %q is bound by the tool, and cannot be given here too", name)
		}
		for _, name := range t.Input.Required() {
			_, given := n.Inputs[name]
			at.require(given || !t.Binds[name].IsZero(), "%s needs the argument %q", t.Name, name)
		}
	}
}

// Tools returns the names of the tools that n itself can call.
func (n *Node) Tools() []string {
	if n.Agent != nil {
		return n.Agent.Tools
	}
	if n.Tool != "" {
		return []string{n.Tool}
	}
	return nil
}
