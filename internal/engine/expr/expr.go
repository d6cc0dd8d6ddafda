// Package expr compiles and evaluates CEL: the conditions of edges, the checks of
// tools, and the selectors that compute a value. Only activities evaluate it.
package expr

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/ext"

	"github.com/weir/weir/internal/engine/spec"
)

const (
	maxExpression = 4096 // Characters.
	maxCost       = 1_000_000
)

var baseEnv = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(slices.Concat([]cel.EnvOption{
		ext.Strings(), ext.Lists(), ext.TwoVarComprehensions(), cel.CrossTypeNumericComparisons(true), cel.ParserExpressionSizeLimit(maxExpression),
		cel.ASTValidators(cel.ValidateRegexLiterals(), cel.ValidateDurationLiterals(), cel.ValidateTimestampLiterals()),
	}, functions(), verdicts(), approverRules())...)
})

// An expression is CEL in which each longest static path, such as
// search.hotels[0].price, has been replaced by a variable. It is given the values
// of those paths and nothing else, so it cannot read what its label leaves out.
type expression struct {
	reads []spec.Selector
	// onlyPath says that it is its one read, with nothing done to it.
	onlyPath bool
	gives    *cel.Type
	program  cel.Program
	// roles are those that it can ask for, and asksCaller says that it can ask the run's caller.
	roles      []string
	asksCaller bool
}

func compile(source string, roots []string) (*expression, error) {
	env, err := baseEnv()
	if err != nil {
		return nil, err
	}
	tree, issues := env.Parse(source)
	if issues.Err() != nil {
		return nil, explain(issues)
	}
	top := tree.NativeRep().Expr()
	w := rewriter{ExprFactory: ast.NewExprFactory(), env: env, roots: roots, lastID: ast.MaxID(tree.NativeRep())}
	if w.walk(top, nil); w.err != nil {
		return nil, w.err
	}
	onlyPath := top.Kind() == ast.IdentKind && len(w.reads) == 1
	var variables []cel.EnvOption
	for i := range w.reads {
		variables = append(variables, cel.Variable(variable(i), cel.DynType))
	}
	if env, err = env.Extend(variables...); err != nil {
		return nil, err
	}
	if tree, issues = env.Check(tree); issues.Err() != nil {
		return nil, explain(issues)
	}
	roles, err := rolesIn(tree)
	if err != nil {
		return nil, err
	}
	program, err := env.Program(tree, cel.CostLimit(maxCost), functionCosts(), cel.InterruptCheckFrequency(100))
	asksCaller := len(ast.MatchDescendants(ast.NavigateAST(tree.NativeRep()), ast.FunctionMatcher(askCaller))) > 0
	return &expression{w.reads, onlyPath, tree.OutputType(), program, roles, asksCaller}, err
}

func explain(issues *cel.Issues) error {
	first := issues.Errors()[0]
	return fmt.Errorf("not valid CEL at character %d: %s", max(1, first.Location.Column()+1), strings.TrimSuffix(first.Message, " (in container '')"))
}

// eval takes one value for each of x.reads. See [decode] for exactDecimals.
func (x *expression) eval(ctx context.Context, values []json.RawMessage, exactDecimals bool) (ref.Val, error) {
	variables := map[string]any{}
	for i, data := range values {
		value, err := decode(data, exactDecimals)
		if err != nil {
			return nil, err
		}
		variables[variable(i)] = value
	}
	result, _, err := x.program.ContextEval(ctx, variables)
	return result, err
}
