package graph

import (
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/security"
)

// An ApproverRule narrows who may decide a held call. Under any rule, a decision
// counts only if the auth service has signed it.
type ApproverRule struct{ demands *spec.Approvers }

// Role lets only those with this role decide. Every approver sees its name,
// which also stays in history, so do not compute it from a call's data.
func Role(name string) ApproverRule { return ApproverRule{&spec.Approvers{Roles: []string{name}}} }

// NotStarter keeps whoever started the run from deciding. Where Weir does not
// know who that was, one more person must approve.
func NotStarter() ApproverRule { return ApproverRule{&spec.Approvers{NotStarter: true}} }

// TwoPeople needs a yes from two different people. One no denies the call.
func TwoPeople() ApproverRule { return ApproverRule{&spec.Approvers{TwoPeople: true}} }

func joinRules(rules []ApproverRule) *spec.Approvers {
	var all spec.Approvers
	for _, rule := range rules {
		all = all.Join(rule.demands)
	}
	return &all
}

// Approvers says who may decide whenever a call of the tool is held. It holds no
// call itself: a violation or a [Check] does that.
func Approvers(rules ...ApproverRule) ToolOption {
	return declare(func(t *spec.Tool) { t.Approvers = t.Approvers.Join(joinRules(rules)) })
}

// AskApprovers is [Ask] with rules for who may decide, which add to the tool's [Approvers].
func AskApprovers(reason string, rules ...ApproverRule) Verdict {
	return Verdict{spec.Verdict{Answer: security.CheckAsk, Reason: reason, Approvers: joinRules(rules)}}
}

// AskCaller puts a call to the application that started the run over HTTP, as when a customer
// confirms their own order. Its yes waives only what [Allow] would, and never a [Cap]. If the call breaks
// any other rule, or has rules for its approvers, an approver must agree first. In a run that has no such
// caller, it is [AskApprovers].
func AskCaller(question string, rules ...ApproverRule) Verdict {
	v := AskApprovers(question, rules...)
	v.verdict.Caller = true
	return v
}
