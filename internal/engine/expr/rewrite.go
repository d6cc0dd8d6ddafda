package expr

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/security"
)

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
		if i, expands := expanding[e.AsCall().FunctionName()]; expands && i < len(parts) {
			defer w.wrap(parts[i], boundedFunction)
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
		w.wrap(c.IterRange(), orderedFunction)
		local = append(slices.Clip(local), c.IterVar(), c.IterVar2(), c.AccuVar())
		parts = append(parts, c.AccuInit(), c.LoopCondition(), c.LoopStep(), c.Result())
	}
	for _, part := range parts {
		w.walk(part, local)
	}
}

// wrap makes e into a call of function, with what e was as its argument.
func (w *rewriter) wrap(e ast.Expr, function string) {
	w.lastID++
	argument := w.NewUnspecifiedExpr(w.lastID)
	argument.SetKindCase(e)
	e.SetKindCase(w.NewCall(e.ID(), function, argument))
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
