package expr

import (
	"errors"
	"slices"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"github.com/weir/weir/internal/engine/spec"
)

const roleFunction = "role"

var ruleType = cel.OpaqueType("approver_rule")

// A rule is one demand on who may decide, as a CEL value. No data can pass for one.
type rule struct {
	ref.Val
	spec.Approvers
}

func (rule) Type() ref.Type { return ruleType }

// approverRules are the functions that give the rules which ask takes after its reason.
func approverRules() []cel.EnvOption {
	fixed := func(name string, a spec.Approvers) cel.EnvOption {
		return cel.Function(name, cel.Overload(name, nil, ruleType, cel.FunctionBinding(func(...ref.Val) ref.Val { return rule{types.String(name), a} })))
	}
	return []cel.EnvOption{
		fixed("not_starter", spec.Approvers{NotStarter: true}),
		fixed("two_people", spec.Approvers{TwoPeople: true}),
		cel.Function(roleFunction, cel.Overload(roleFunction, []*cel.Type{cel.StringType}, ruleType, cel.UnaryBinding(func(name ref.Val) ref.Val {
			role, _ := name.Value().(string)
			return rule{name, spec.Approvers{Roles: []string{role}}}
		}))),
	}
}

// rolesIn returns the roles that an expression names. Each must be written out,
// since a role's name is shown to every approver and stays in history.
func rolesIn(tree *cel.Ast) (roles []string, err error) {
	for _, call := range ast.MatchDescendants(ast.NavigateAST(tree.NativeRep()), ast.FunctionMatcher(roleFunction)) {
		name, written := call.AsCall().Args()[0].AsLiteral().(types.String)
		if !written {
			return nil, errors.New(`a role cannot be computed: write its name out, as in role("finance")`)
		}
		roles = append(roles, string(name))
	}
	roles = slices.Compact(slices.Sorted(slices.Values(roles)))
	return roles, spec.Approvers{Roles: roles}.Check()
}
