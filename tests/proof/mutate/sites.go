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

const switchName = "WEIR_MUTANT"

// packages are those that compute or enforce labels.
var packages = []string{"security", "internal/engine/spec", "internal/engine/interp", "activities"}

// labelArgument gives, for each function that puts a label on something or
// judges one, the argument that holds the label.
var labelArgument = map[string]int{
	"Join": 0, "Raise": 0, "raise": 0, "Mark": 1, "mark": 1, "Claim": 0, "Source": 0, "Cleared": 1,
	"NewValue": 1, "Text": 1, "Array": 1, "Object": 1, "Absent": 0, "detailed": 2,
}

// rules are the functions in which every condition is a rule of the gate.
var rules = []string{"Judge", "outcome", "Withhold", "show", "covers", "lookup"}

// switches is added to each package. The zero label is the lowest, so to join it is to join nothing.
const switches = `package %s
import ("os"; "strconv")
var mutant, _ = strconv.Atoi(os.Getenv("` + switchName + `"))
func zeroIn[T any](id int, v T) (zero T) { if id == mutant { return zero }; return v }
func trueIn(id int, v bool) bool { return id == mutant || v }
`

// A site is an expression that one mutant replaces.
type site struct {
	id          int
	place, what string
}

type insertion struct {
	offset int
	text   string
}

type finder struct {
	files      *token.FileSet
	sites      []site
	insertions []insertion // In the current file.
}

// instrument writes the packages, with their switches, into scratch, and returns the overlay's path.
func instrument(scratch string) ([]site, string, error) {
	f, replace := &finder{files: token.NewFileSet()}, map[string]string{}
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
		put(filepath.Join(dir, "mutant.go"), fmt.Appendf(nil, switches, filepath.Base(dir)))
		for _, path := range paths {
			if !strings.HasSuffix(path, "_test.go") {
				source, err := f.rewrite(path)
				errs = append(errs, err)
				put(path, source)
			}
		}
	}
	overlay, err := json.Marshal(map[string]map[string]string{"Replace": replace})
	path := filepath.Join(scratch, "overlay.json")
	return f.sites, path, errors.Join(append(errs, err, os.WriteFile(path, overlay, 0o600))...)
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
	f.insertions = nil
	for _, decl := range file.Decls {
		if fn, ok := decl.(*ast.FuncDecl); ok {
			ast.Inspect(fn, func(n ast.Node) bool {
				if call, ok := n.(*ast.CallExpr); ok {
					f.join(call)
				}
				if slices.Contains(rules, fn.Name.Name) {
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
	case !found || n == 0:
		return
	case name == "Join" && (n != 1 || call.Ellipsis.IsValid()), name == "Claim" && n != 1: // Strings, errors and effects.
		return
	case name == "Join":
		f.add(receiver, "zeroIn", "join without")
	}
	if arg := call.Args[min(i, len(call.Args)-1)]; !strings.HasSuffix(types.ExprString(arg), "Taint{}") {
		f.add(arg, "zeroIn", strings.ToLower(name)+" without")
	}
}

// rule adds a mutant for each condition, and each of its operands.
func (f *finder) rule(n ast.Node) {
	switch n := n.(type) {
	case *ast.IfStmt:
		f.add(n.Cond, "zeroIn", "never")
	case *ast.SwitchStmt:
		for _, clause := range n.Body.List {
			if c, ok := clause.(*ast.CaseClause); ok && n.Tag == nil && len(c.List) == 1 {
				f.add(c.List[0], "zeroIn", "never")
			}
		}
	case *ast.BinaryExpr:
		for _, operand := range []ast.Expr{n.X, n.Y} {
			switch n.Op {
			case token.LAND:
				f.add(operand, "trueIn", "always")
			case token.LOR:
				f.add(operand, "zeroIn", "never")
			}
		}
	}
}

func (f *finder) add(e ast.Expr, wrapper, what string) {
	start, end := f.files.Position(e.Pos()), f.files.Position(e.End())
	f.insertions = append(f.insertions, insertion{start.Offset, fmt.Sprintf("%s(%d, ", wrapper, len(f.sites))}, insertion{end.Offset, ")"})
	f.sites = append(f.sites, site{len(f.sites), fmt.Sprintf("%s:%d", filepath.ToSlash(start.Filename), start.Line), what + " " + types.ExprString(e)})
}
