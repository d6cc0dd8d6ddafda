package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	// switchName is the variable that holds a mutant's id, or one of the surveys.
	switchName = "WEIR_MUTANT"
	// In a survey, a switch prints reachedLine and its id where it would change a value: each time, or once.
	surveyEach, surveyOnce = -1, -2
	reachedLine            = "mutate: reached "
	// recoveredLine is printed when Weir recovers from a crash, which a test then sees as a mere error.
	recoveredLine = "mutate: recovered"
)

// switches is added to each package. The zero label is the lowest, so to join it is to join nothing.
const switches = `package %s
import ("os"; "reflect"; "runtime"; "strconv"; "sync")
var mutant, _ = strconv.Atoi(os.Getenv("` + switchName + `"))
var mutantsReached sync.Map
func mutantReached(id int) {
	if _, again := mutantsReached.LoadOrStore(id, true); !again || mutant == %d { os.Stdout.WriteString("` + reachedLine + `" + strconv.Itoa(id) + "\n") }
}
func zeroIn[T any](id int, v T) (zero T) {
	if mutant < 0 && !reflect.ValueOf(v).IsZero() { mutantReached(id) }
	if id == mutant { return zero }
	return v
}
func trueIn(id int, v bool) bool { return !zeroIn(id, !v) }
func anyTag[T any](T) bool { return true }
func noteCrash(p any) any {
	if _, ok := p.(runtime.Error); ok { os.Stdout.WriteString("` + recoveredLine + `\n") }
	return p
}
`

// A mutant replaces one expression.
type mutant struct {
	id int
	// place is the file and line, and what the function and the change.
	place, what string
	fate        fate
	// by is the test that decided its fate.
	by string
}

func (m *mutant) String() string { return m.place + " " + m.what }

type insertion struct {
	offset int
	text   string
}

type finder struct {
	files     *token.FileSet
	mutants   []*mutant
	unmatched []string       // The guards that have not been found yet.
	seen      map[string]int // How many mutants have each name.

	source     []byte // The current file.
	insertions []insertion
	function   string
}

// instrument writes the packages, with their switches, into scratch, and returns the overlay's path.
func instrument(scratch string) ([]*mutant, string, error) {
	f, replace := &finder{files: token.NewFileSet(), unmatched: slices.Clone(guards), seen: map[string]int{}}, map[string]string{}
	var errs []error
	put := func(path string, content []byte) {
		replace[path] = filepath.Join(scratch, fmt.Sprint(len(replace), ".go"))
		errs = append(errs, os.WriteFile(replace[path], content, 0o600))
	}
	for _, dir := range packages {
		paths, _ := filepath.Glob(filepath.Join(dir, "*.go")) // The pattern is valid.
		if len(paths) == 0 {
			return nil, "", errors.New("run it from the module's root")
		}
		put(filepath.Join(dir, "mutant.go"), fmt.Appendf(nil, switches, filepath.Base(dir), surveyEach))
		for _, path := range paths {
			if !strings.HasSuffix(path, "_test.go") {
				source, err := f.rewrite(path)
				errs = append(errs, err)
				put(path, source)
			}
		}
	}
	for _, guard := range f.unmatched {
		errs = append(errs, fmt.Errorf("targets.go names %s, which is not in its packages", guard))
	}
	overlay, err := json.Marshal(map[string]map[string]string{"Replace": replace})
	path := filepath.Join(scratch, "overlay.json")
	return f.mutants, path, errors.Join(append(errs, err, os.WriteFile(path, overlay, 0o600))...)
}

func (f *finder) rewrite(path string) ([]byte, error) {
	source, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	file, err := parser.ParseFile(f.files, path, source, 0)
	if err != nil {
		return nil, err
	}
	f.source, f.insertions = source, nil
	for _, decl := range file.Decls {
		if fn, ok := decl.(*ast.FuncDecl); ok {
			f.function = fn.Name.Name
			here := func(guard string) bool {
				return guard == filepath.ToSlash(path) || guard == filepath.ToSlash(filepath.Dir(path))+":"+f.function
			}
			f.unmatched = slices.DeleteFunc(f.unmatched, here)
			ast.Inspect(fn, func(n ast.Node) bool {
				if call, ok := n.(*ast.CallExpr); ok {
					f.join(call)
				}
				if slices.ContainsFunc(guards, here) {
					f.rule(n)
				}
				return true
			})
		}
	}
	slices.SortStableFunc(f.insertions, func(a, b insertion) int { return cmp.Compare(a.offset, b.offset) })
	for _, in := range slices.Backward(f.insertions) {
		source = slices.Insert(source, in.offset, []byte(in.text)...)
	}
	return source, nil
}

// join adds a mutant for each label that a call takes.
func (f *finder) join(call *ast.CallExpr) {
	name, receiver := types.ExprString(call.Fun), ast.Expr(nil)
	if method, ok := call.Fun.(*ast.SelectorExpr); ok {
		name, receiver = method.Sel.Name, method.X
	}
	i, found := labelArgument[name]
	switch n := len(call.Args); {
	case name == "recover":
		f.wrap(call, "noteCrash(")
		return
	case !found || n == 0:
		return
	case name == "Join" && (n != 1 || call.Ellipsis.IsValid()), name == "Claim" && n != 1: // Strings, errors and effects.
		return
	case name == "Join":
		f.add(receiver, "zeroIn", "join without "+types.ExprString(receiver))
	}
	if arg := call.Args[min(i, len(call.Args)-1)]; !strings.HasSuffix(types.ExprString(arg), "Taint{}") {
		f.add(arg, "zeroIn", strings.ToLower(name)+" without "+types.ExprString(arg))
	}
}

// rule adds mutants for each condition, case and returned comparison, and for each operand of && and ||.
func (f *finder) rule(n ast.Node) {
	switch n := n.(type) {
	case *ast.IfStmt:
		f.both(n.Cond)
	case *ast.SwitchStmt:
		f.cases(n)
	case *ast.ReturnStmt:
		for _, result := range n.Results {
			if isCondition(result) {
				f.both(result)
			}
		}
	case *ast.BinaryExpr:
		for _, operand := range []ast.Expr{n.X, n.Y} {
			switch n.Op {
			case token.LAND:
				f.add(operand, "trueIn", "always "+types.ExprString(operand))
			case token.LOR:
				f.add(operand, "zeroIn", "never "+types.ExprString(operand))
			}
		}
	}
}

func isCondition(e ast.Expr) bool {
	switch e := e.(type) {
	case *ast.UnaryExpr:
		return e.Op == token.NOT
	case *ast.BinaryExpr:
		return e.Op.Precedence() <= token.EQL.Precedence()
	}
	return false
}

// cases mutates the cases of a switch. One with a tag becomes a switch on true, whose cases compare the tag.
func (f *finder) cases(n *ast.SwitchStmt) {
	if n.Tag != nil {
		f.wrap(n.Tag, "anyTag(")
	}
	for _, clause := range n.Body.List {
		for _, e := range clause.(*ast.CaseClause).List {
			if f.both(e); n.Tag != nil {
				f.wrap(e, string(f.source[f.offset(n.Tag.Pos()):f.offset(n.Tag.End())])+" == (")
			}
		}
	}
}

func (f *finder) both(e ast.Expr) {
	f.add(e, "zeroIn", "never "+types.ExprString(e))
	f.add(e, "trueIn", "always "+types.ExprString(e))
}

func (f *finder) add(e ast.Expr, wrapper, what string) {
	at, id := f.files.Position(e.Pos()), len(f.mutants)
	f.wrap(e, fmt.Sprintf("%s(%d, ", wrapper, id))
	place := fmt.Sprintf("%s:%d", filepath.ToSlash(at.Filename), at.Line)
	what = f.function + ": " + what
	if f.seen[what]++; f.seen[what] > 1 { // A reason in targets.go excuses just one.
		what += fmt.Sprintf(" #%d", f.seen[what])
	}
	f.mutants = append(f.mutants, &mutant{id: id, place: place, what: what, by: "no test noticed"})
}

// wrap puts e between opening and a closing parenthesis.
func (f *finder) wrap(e ast.Expr, opening string) {
	f.insertions = append(f.insertions, insertion{f.offset(e.Pos()), opening}, insertion{f.offset(e.End()), ")"})
}

func (f *finder) offset(p token.Pos) int { return f.files.Position(p).Offset }
