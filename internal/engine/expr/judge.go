package expr

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/security"
)

// ArgsRoot is what a check calls the arguments of its call.
const ArgsRoot = "args"

var verdictType = cel.OpaqueType("verdict")

// A verdict is a check's answer as a CEL value. No data can pass for one.
type verdict struct {
	ref.Val
	spec.Verdict
}

func (verdict) Type() ref.Type { return verdictType }

func verdictFunction(answer security.Verdict, params ...*cel.Type) cel.EnvOption {
	return cel.Function(string(answer), cel.Overload(string(answer), params, verdictType, cel.FunctionBinding(func(args ...ref.Val) ref.Val {
		v := verdict{types.String(answer), spec.Verdict{Answer: answer}}
		if len(args) > 0 {
			v.Reason, _ = args[0].Value().(string)
		}
		return v
	})))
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

// Check compiles a tool's check, and also returns what it reads.
func Check(source string) (*spec.Check, []spec.Selector, error) {
	x, err := compile(source, []string{ArgsRoot})
	if err != nil {
		return nil, nil, err
	}
	errNoVerdict := errors.New(`a check must give allow(), ask("why") or deny("why"), as in 'args.cents > 5000 ? ask("over 50") : allow()'`)
	if !x.gives.IsExactType(verdictType) {
		return nil, nil, errNoVerdict
	}
	return &spec.Check{Run: func(ctx context.Context, args json.RawMessage) (spec.Verdict, error) {
		var values []json.RawMessage
		for _, read := range x.reads {
			values = append(values, partOf(args, read.Path))
		}
		result, err := x.eval(ctx, values, false)
		if err != nil {
			return spec.Verdict{}, err
		}
		v, ok := result.(verdict)
		if !ok {
			return spec.Verdict{}, errNoVerdict
		}
		return v.Verdict, nil
	}}, x.reads, nil
}

// partOf returns the part of data at path, or null.
func partOf(data json.RawMessage, path security.Path) json.RawMessage {
	return security.NewValue(data, security.Taint{}).Get(path).JSON()
}
