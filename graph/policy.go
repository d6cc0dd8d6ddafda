package graph

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/text"
	"github.com/weir/weir/security"
)

// Returns labels a tool's results. That label is always combined with the label
// of the call, so nothing is laundered by passing through a trusted tool.
func Returns(integrity security.Integrity, confidentiality security.Confidentiality) ToolOption {
	return declare(func(t *spec.Tool) { t.SourceIntegrity, t.Confidentiality = &integrity, &confidentiality })
}

// ReturnsAt labels the parts of a result at path higher, as a weir tag does,
// for types that cannot be tagged. In "hotels.*.reviews", * is every item.
func ReturnsAt(path string, integrity security.Integrity, confidentiality security.Confidentiality) ToolOption {
	return toolOption(func(t toolBuilder) error {
		p, err := security.ParsePath(path)
		t.Marks = append(t.Marks, spec.Mark{Path: p, Label: security.NewLabel(integrity, confidentiality)})
		return err
	})
}

// Transform declares that a tool computes its result from its arguments alone,
// so that it adds nothing to their label.
func Transform() ToolOption { return declare(func(t *spec.Tool) { t.Transform = true }) }

// TrustLabels believes the labels that a [Peer] or an MCP server sends with its
// answer. Without it, they can only make the answer's label higher.
func TrustLabels() ToolOption { return declare(func(t *spec.Tool) { t.TrustLabels = true }) }

// AcceptsUntrusted lets untrusted data decide that a tool is called, and with what.
// Declare it only if an attacker who could call the tool at will would do no harm.
func AcceptsUntrusted() ToolOption {
	return declare(func(t *spec.Tool) { t.Policy.AcceptsUntrusted = true })
}

// UntrustedArguments lets the named arguments hold untrusted data, such as a
// mail's body but not its recipient.
func UntrustedArguments(names ...string) ToolOption {
	return declare(func(t *spec.Tool) { t.Policy.UntrustedArguments = append(t.Policy.UntrustedArguments, names...) })
}

// Cap is the most confidential data that a call may carry or depend on. The default is public.
func Cap(limit security.Confidentiality) ToolOption {
	return declare(func(t *spec.Tool) { t.Policy.Cap = limit })
}

// Tighten gives one tool a stricter mode than its graph's [OnViolation].
func Tighten(mode security.Mode) ToolOption {
	return declare(func(t *spec.Tool) { t.OnViolation = &mode })
}

// Bind fills an argument from a selector. A model neither sees it nor sets it.
func Bind(argument, selector string) ToolOption {
	return toolOption(func(t toolBuilder) error {
		sel, err := spec.ParseSelector(selector)
		if err == nil {
			t.Binds[argument] = sel
		}
		return err
	})
}

// Audited copies the named arguments into the audit log, where they stay after
// the run's other content has been erased.
func Audited(arguments ...string) ToolOption {
	return declare(func(t *spec.Tool) { t.Audited = append(t.Audited, arguments...) })
}

// A Verdict is the answer of a [Check]. The zero Verdict denies.
type Verdict struct{ verdict spec.Verdict }

// Allow waives a call's integrity violations, but never an untrusted bound argument.
func Allow() Verdict { return Verdict{spec.Verdict{Answer: security.CheckAllow}} }

// Ask puts a call to a person, who is shown the reason.
func Ask(reason string) Verdict {
	return Verdict{spec.Verdict{Answer: security.CheckAsk, Reason: reason}}
}

// Deny refuses a call. The reason is labelled like the tool's result.
func Deny(reason string) Verdict {
	return Verdict{spec.Verdict{Answer: security.CheckDeny, Reason: reason}}
}

// Check runs fn on the real arguments before each call, and again after an
// approval. It must have no effects. If it fails or panics, the call is denied.
func Check[In any](fn func(context.Context, In) (Verdict, error)) ToolOption {
	return toolOption(func(t toolBuilder) error {
		if t.Check != nil {
			return errors.New("it has two checks; make them one function")
		}
		t.Check = &spec.Check{Run: func(ctx context.Context, args json.RawMessage) (spec.Verdict, error) {
			var in In
			if err := text.UnmarshalExact(args, &in); err != nil {
				return spec.Verdict{}, err
			}
			v, err := fn(ctx, in)
			return v.verdict, err
		}}
		return sameType[In]("check", t.def.in)
	})
}

// CheckWaivesCap lets a tool's [Check] also allow a call that is above its [Cap].
func CheckWaivesCap() ToolOption {
	return declare(func(t *spec.Tool) { t.Policy.CheckWaivesCap = true })
}
