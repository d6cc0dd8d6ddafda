package graph

import (
	"time"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/security"
	"github.com/weir/weir/security/guard"
)

// Description says what the graph does, for other agents. Anybody can read it in the graph's A2A card.
func Description(text string) Option { return option(func(b *builder) { b.Description = text }) }

// Input states the integrity of a run's input: trusted if whoever starts a run
// may direct it. Input that comes over HTTP is untrusted all the same, unless
// [TrustCallers] names its sender.
func Input(integrity security.Integrity) Option {
	return option(func(b *builder) { b.Input.Integrity = &integrity })
}

// OnViolation says what happens to a call with a violation. The default is to
// ask a person. [Tighten] sets it for one tool.
func OnViolation(mode security.Mode) Option {
	return option(func(b *builder) { b.Security.OnViolation = mode })
}

// Defaults labels the results of tools that declare nothing. Without it they
// are untrusted and public.
func Defaults(integrity security.Integrity, confidentiality security.Confidentiality) Option {
	return option(func(b *builder) {
		b.Security.DefaultIntegrity, b.Security.DefaultConfidentiality = integrity, confidentiality
	})
}

// AllowUntrustedTools gives the named tools [AcceptsUntrusted] in this graph.
func AllowUntrustedTools(names ...string) Option {
	return option(func(b *builder) { b.Security.AllowUntrustedTools = append(b.Security.AllowUntrustedTools, names...) })
}

// TrustCallers believes the labels that the named HTTP clients send with a request.
func TrustCallers(clients ...string) Option {
	return option(func(b *builder) { b.Security.TrustLabels = append(b.Security.TrustLabels, clients...) })
}

// SignedApprovals accepts only decisions that carry a grant from the auth service.
func SignedApprovals() Option {
	return option(func(b *builder) { b.Security.SignedApprovals = true })
}

// ApprovalExpiry is how long a call waits for a person. The default is 72 hours.
func ApprovalExpiry(d time.Duration) Option {
	return option(func(b *builder) { b.Security.ApprovalExpiry = d })
}

// OutcomeBits is how often a model, or an error path, may learn whether a step
// succeeded, where that depends on data which is hidden from it. After that the
// model gets the outcome as a variable, and the path carries the data's label.
// The default is 8, and 0 lets nothing through.
func OutcomeBits(n int) Option { return option(func(b *builder) { b.Security.OutcomeBits = n }) }

// AuditLog turns the audit log on, as it is by default, or off.
func AuditLog(on bool) Option { return option(func(b *builder) { b.Security.AuditLog = on }) }

// Scanning says what an injection in a tool's result causes. The default is to flag it.
func Scanning(mode guard.Mode) Option {
	return option(func(b *builder) { b.Security.Scanning = mode })
}

// StateValidation says what an injection in an input field tagged scan causes.
// The default is to block. Input is validated against its type in every mode.
func StateValidation(mode guard.Mode) Option {
	return option(func(b *builder) { b.Security.StateValidation = mode })
}

// OutputValidation says what a harmful order in a model's answer causes. The default is to block.
func OutputValidation(mode guard.Mode) Option {
	return option(func(b *builder) { b.Security.OutputValidation = mode })
}

// Acknowledge accepts warnings of weir check, by the ids that it prints, such as
// "steerable:orders". It then shows them only with --details. No run changes.
func Acknowledge(ids ...string) Option {
	return option(func(b *builder) { b.Acknowledged = append(b.Acknowledged, ids...) })
}

// Limits is an [Option] that bounds each run. Reaching a limit takes the node's
// error path, or fails the run.
type Limits struct {
	// Turns bounds the model turns of all agents together. Zero means 100.
	Turns int
	// ToolCalls bounds the calls that models choose. Zero means 500.
	ToolCalls int
	// Tokens bounds the tokens that providers report. Zero means 5,000,000.
	Tokens int
	// Approvals bounds how often a person is asked. Zero means 50.
	Approvals int
	// Cost bounds what the requests to models cost. Each model then needs a [Price]. Zero means no limit.
	Cost float64
}

func (l Limits) applyGraph(b *builder) { b.Limits = spec.Limits(l) }

// AutoHide says whether untrusted data reaches a model with a trusted context
// only as a reference, as it does by default. It is an [Option] for a whole
// graph, and an [AgentOption] for one agent.
type AutoHide bool

func (h AutoHide) applyGraph(b *builder) { b.Security.AutoHide = bool(h) }

func (h AutoHide) applyAgent(_ *builder, n *spec.Node) { n.Agent.AutoHide = new(bool(h)) }
