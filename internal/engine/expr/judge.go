package expr

import (
	"context"
	"encoding/json"
	"fmt"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/security"
)

const askCaller = "ask_caller"

var verdictType = cel.OpaqueType("verdict")

// A verdict is a check's answer as a CEL value. No data can pass for one.
type verdict struct {
	ref.Val
	spec.Verdict
}

func (verdict) Type() ref.Type { return verdictType }

// verdicts are the functions that give a check's answers.
func verdicts() []cel.EnvOption {
	question := []*cel.Type{cel.StringType, ruleType, ruleType, ruleType, ruleType}
	return []cel.EnvOption{
		verdictFunction("allow", spec.Verdict{Answer: security.CheckAllow}, 0),
		verdictFunction("deny", spec.Verdict{Answer: security.CheckDeny}, 1, cel.StringType),
		verdictFunction("no_opinion", spec.Verdict{Answer: security.CheckAbstain}, 0),
		verdictFunction("ask", spec.Verdict{Answer: security.CheckAsk}, 1, question...),
		verdictFunction(askCaller, spec.Verdict{Answer: security.CheckAsk, Caller: true}, 1, question...),
	}
}

// verdictFunction declares a verdict that takes the first required of params, and any number of the rest.
func verdictFunction(name string, answer spec.Verdict, required int, params ...*cel.Type) cel.EnvOption {
	give := cel.FunctionBinding(func(args ...ref.Val) ref.Val {
		v := verdict{types.String(name), answer}
		for _, arg := range args {
			if r, ok := arg.(rule); ok {
				v.Approvers = new(r.Join(v.Approvers))
			} else {
				v.Reason, _ = arg.Value().(string)
			}
		}
		return v
	})
	var overloads []cel.FunctionOpt
	for n := required; n <= len(params); n++ {
		overloads = append(overloads, cel.Overload(fmt.Sprint(name, n), params[:n], verdictType, give))
	}
	return cel.Function(name, overloads...)
}

// Condition compiles an edge's condition, which may read the given roots.
func Condition(source string, roots []string) (*spec.Condition, error) {
	x, err := compile(source, roots)
	if err != nil {
		return nil, err
	}
	if x.gives.Kind() != types.BoolKind && x.gives.Kind() != types.DynKind {
		return nil, fmt.Errorf("a condition must be true or false, and this is of type %s", x.gives)
	}
	return &spec.Condition{Reads: x.reads, Test: func(ctx context.Context, values []json.RawMessage) (bool, error) {
		result, err := x.eval(ctx, values, false)
		if err != nil {
			return false, err
		}
		holds, ok := result.(types.Bool)
		if !ok {
			return false, fmt.Errorf("it gave a value of type %s, not true or false", result.Type().TypeName())
		}
		return bool(holds), nil
	}}, nil
}

// partOf returns the part of data at path, or null.
func partOf(data json.RawMessage, path security.Path) json.RawMessage {
	return security.NewValue(data, security.Taint{}).Get(path).JSON()
}
