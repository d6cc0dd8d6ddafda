package yamlgraph

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/ext"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/security"
)

const (
	maxExpression = 4096 // Characters.
	maxCost       = 1_000_000
	argsRoot      = "args"
	resultRoot    = "result"
)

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

var baseEnv = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(ext.Strings(), cel.CrossTypeNumericComparisons(true), cel.ParserExpressionSizeLimit(maxExpression),
		cel.ASTValidators(cel.ValidateRegexLiterals(), cel.ValidateDurationLiterals(), cel.ValidateTimestampLiterals()),
		verdictFunction(security.CheckAllow), verdictFunction(security.CheckAsk, cel.StringType), verdictFunction(security.CheckDeny, cel.StringType))
})

// An expression is CEL in which each longest static path, such as
// search.hotels[0].price, has been replaced by a variable. It is given the values
// of those paths and nothing else, so it cannot read what its label leaves out.
type expression struct {
	reads   []spec.Selector
	gives   *cel.Type
	program cel.Program
}

func compile(source string, roots []string) (*expression, error) {
	env, err := baseEnv()
	if err != nil {
		return nil, err
	}
	tree, issues := env.Parse(source)
	if issues.Err() != nil {
		return nil, explainCEL(issues)
	}
	w := rewriter{ExprFactory: ast.NewExprFactory(), env: env, roots: roots, lastID: ast.MaxID(tree.NativeRep())}
	if w.walk(tree.NativeRep().Expr(), nil); w.err != nil {
		return nil, w.err
	}
	var variables []cel.EnvOption
	for i := range w.reads {
		variables = append(variables, cel.Variable(variable(i), cel.DynType))
	}
	if env, err = env.Extend(variables...); err != nil {
		return nil, err
	}
	if tree, issues = env.Check(tree); issues.Err() != nil {
		return nil, explainCEL(issues)
	}
	program, err := env.Program(tree, cel.CostLimit(maxCost), cel.InterruptCheckFrequency(100))
	return &expression{w.reads, tree.OutputType(), program}, err
}

func explainCEL(issues *cel.Issues) error {
	first := issues.Errors()[0]
	return fmt.Errorf("not valid CEL at character %d: %s", max(1, first.Location.Column()+1), strings.TrimSuffix(first.Message, " (in container '')"))
}

// variable returns a name that no author can write.
func variable(i int) string { return "@read" + strconv.Itoa(i) }

type rewriter struct {
	ast.ExprFactory
	env    *cel.Env
	roots  []string
	reads  []spec.Selector
	lastID int64
	err    error
}

// walk replaces the paths in e. Those that start with a macro's own variable, in local, stay.
func (w *rewriter) walk(e ast.Expr, local []string) {
	if path := staticPath(e); path != nil && !slices.Contains(local, path[0]) {
		w.replace(e, path)
		return
	}
	var parts []ast.Expr
	switch e.Kind() {
	case ast.SelectKind:
		parts = append(parts, e.AsSelect().Operand())
	case ast.CallKind:
		if parts = slices.Clone(e.AsCall().Args()); e.AsCall().IsMemberFunction() {
			parts = slices.Insert(parts, 0, e.AsCall().Target())
		}
	case ast.ListKind:
		parts = e.AsList().Elements()
	case ast.MapKind:
		for _, entry := range e.AsMap().Entries() {
			parts = append(parts, entry.AsMapEntry().Key(), entry.AsMapEntry().Value())
		}
	case ast.ComprehensionKind:
		c := e.AsComprehension()
		w.walk(c.IterRange(), local)
		local = append(slices.Clip(local), c.IterVar(), c.AccuVar())
		parts = append(parts, c.AccuInit(), c.LoopCondition(), c.LoopStep(), c.Result())
	}
	for _, part := range parts {
		w.walk(part, local)
	}
}

func (w *rewriter) replace(e ast.Expr, path security.Path) {
	if root := path[0]; !slices.Contains(w.roots, root) {
		if _, isType := w.env.CELTypeProvider().FindIdent(root); isType {
			return
		}
		hint := spec.Suggest(root, w.roots)
		if slices.ContainsFunc(w.roots, func(name string) bool { return strings.HasPrefix(name, root+"-") }) {
			hint = "CEL reads - as minus, so name the node with _ instead"
		}
		if w.err == nil {
			w.err = fmt.Errorf("there is no %q to read; %s", root, hint)
		}
		return
	}
	read, _ := spec.ParseSelector(path.String()) // staticPath takes only keys that a selector can hold.
	i := slices.IndexFunc(w.reads, func(other spec.Selector) bool { return other.String() == read.String() })
	if i < 0 {
		i, w.reads = len(w.reads), append(w.reads, read)
	}
	w.lastID += 2
	value := w.NewIdent(w.lastID, variable(i))
	if e.Kind() == ast.SelectKind && e.AsSelect().IsTestOnly() {
		value = w.NewCall(e.ID(), operators.NotEquals, value, w.NewLiteral(w.lastID-1, types.NullValue))
	}
	e.SetKindCase(value)
}

// staticPath returns the path that e is, or nil if it is anything else.
func staticPath(e ast.Expr) security.Path {
	var operand ast.Expr
	var key string
	switch {
	case e.Kind() == ast.IdentKind:
		return security.Path{e.AsIdent()}
	case e.Kind() == ast.SelectKind:
		operand, key = e.AsSelect().Operand(), e.AsSelect().FieldName()
	case e.Kind() == ast.CallKind && e.AsCall().FunctionName() == operators.Index:
		operand = e.AsCall().Args()[0]
		switch index := e.AsCall().Args()[1].AsLiteral().(type) {
		case types.String:
			key = string(index)
		case types.Int:
			key = strconv.FormatInt(int64(index), 10)
		}
	}
	if alone, _ := security.ParsePath(key); len(alone) != 1 || key == "*" || operand.Kind() == ast.SelectKind && operand.AsSelect().IsTestOnly() {
		return nil
	}
	if path := staticPath(operand); path != nil {
		return append(path, key)
	}
	return nil
}

// eval takes one value for each of x.reads.
func (x *expression) eval(ctx context.Context, values []json.RawMessage) (ref.Val, error) {
	variables := map[string]any{}
	for i, data := range values {
		var value any
		decoder := json.NewDecoder(bytes.NewReader(data))
		decoder.UseNumber()
		if err := decoder.Decode(&value); err != nil {
			return nil, err
		}
		variables[variable(i)] = withNumbers(value)
	}
	result, _, err := x.program.ContextEval(ctx, variables)
	return result, err
}

// withNumbers makes each whole number an int, so that a large id stays exact, and any other a double.
func withNumbers(value any) any {
	switch v := value.(type) {
	case json.Number:
		if whole, err := v.Int64(); err == nil {
			return whole
		}
		f, _ := v.Float64() // Out of range, it is an infinity, which compares as it should.
		return f
	case []any:
		for i := range v {
			v[i] = withNumbers(v[i])
		}
	case map[string]any:
		for key := range v {
			v[key] = withNumbers(v[key])
		}
	}
	return value
}

// compileCondition compiles an edge's condition, which may read the given roots.
func compileCondition(source string, roots []string) (*spec.Condition, error) {
	x, err := compile(source, roots)
	if err != nil {
		return nil, err
	}
	if x.gives.Kind() != types.BoolKind && x.gives.Kind() != types.DynKind {
		return nil, fmt.Errorf("a condition must be true or false, and this is of type %s", x.gives)
	}
	return &spec.Condition{Reads: x.reads, Test: func(ctx context.Context, values []json.RawMessage) (bool, error) {
		result, err := x.eval(ctx, values)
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

// compileCheck compiles a tool's check, and also returns what it reads.
func compileCheck(source string) (*spec.Check, []spec.Selector, error) {
	x, err := compile(source, []string{argsRoot})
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
		result, err := x.eval(ctx, values)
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
