package release

import (
	"cmp"
	"go/ast"
	"go/constant"
	"go/types"
	"reflect"
	"regexp"
	"slices"
	"strings"
)

// renamed gives today's names for the packages that the first release had under others.
var renamed = map[string]string{"main": "cli", "stack": "devstack", "worker": "httpapi"}

var routePattern = regexp.MustCompile(`^(GET|POST|PUT|PATCH|DELETE) /\S*`)

// constantText returns the value of a constant string, and "" for any other expression.
func constantText(info *types.Info, e ast.Expr) string {
	if v := info.Types[e].Value; v != nil && v.Kind() == constant.String {
		return constant.StringVal(v)
	}
	return ""
}

// addRoutes adds each route that a call names, as ("GET /path", …) or as ("GET", "/path", …).
func (s surface) addRoutes(src source) {
	for _, p := range src {
		for _, file := range p.Syntax {
			for n := range ast.Preorder(file) {
				if call, ok := n.(*ast.CallExpr); ok && len(call.Args) >= 2 {
					first := constantText(p.TypesInfo, call.Args[0]) + " " + constantText(p.TypesInfo, call.Args[1])
					if route := routePattern.FindString(first); route != "" {
						s.add("route", cmp.Or(renamed[p.Name], p.Name), route)
					}
				}
			}
		}
	}
}

// A function is what matters here about one function of the command line.
type function struct {
	// command is the command that it builds, if any.
	command string
	// printed are the values that it gives to emit or json, and uses the functions that it names.
	printed []ast.Expr
	uses    []types.Object
}

func readFunction(info *types.Info, decl *ast.FuncDecl) (f function) {
	for n := range ast.Preorder(decl) {
		switch n := n.(type) {
		case *ast.KeyValueExpr:
			if types.ExprString(n.Key) == "Use" && f.command == "" {
				f.command, _, _ = strings.Cut(cmp.Or(constantText(info, n.Value), decl.Name.Name), " ")
			}
		case *ast.CallExpr:
			if method, ok := n.Fun.(*ast.SelectorExpr); ok && (method.Sel.Name == "emit" || method.Sel.Name == "json") {
				f.printed = append(f.printed, n.Args[0])
			}
		case *ast.Ident:
			if used, ok := info.Uses[n].(*types.Func); ok {
				f.uses = append(f.uses, used)
			}
		}
	}
	return f
}

// addOutputs adds the fields that each command can print with --json. It reads
// them from the types, since a run would show only those that are not empty.
func (s surface) addOutputs(src source) {
	for _, p := range src {
		functions := map[types.Object]function{}
		for _, file := range p.Syntax {
			for _, decl := range file.Decls {
				if decl, ok := decl.(*ast.FuncDecl); ok {
					functions[p.TypesInfo.Defs[decl.Name]] = readFunction(p.TypesInfo, decl)
				}
			}
		}
		for _, top := range functions {
			if top.command == "" {
				continue
			}
			seen := map[types.Object]bool{}
			for queue := []function{top}; len(queue) > 0; queue = queue[1:] {
				for _, value := range queue[0].printed {
					s.addPrinted(top.command, p.TypesInfo, value)
				}
				for _, used := range queue[0].uses {
					if f := functions[used]; f.command == "" && !seen[used] {
						seen[used], queue = true, append(queue, f)
					}
				}
			}
		}
	}
}

func (s surface) addPrinted(command string, info *types.Info, value ast.Expr) {
	literal, isLiteral := value.(*ast.CompositeLit)
	object, isMap := info.TypeOf(value).(*types.Map)
	if !isLiteral || !isMap {
		s.addJSON(command+" $", info.TypeOf(value), nil)
		return
	}
	for _, entry := range literal.Elts {
		s.addJSON(command+" $."+constantText(info, entry.(*ast.KeyValueExpr).Key), object.Elem(), nil)
	}
}

// addJSON adds the JSON that a type encodes to. Those that it is inside end a recursive type.
func (s surface) addJSON(path string, t types.Type, inside []types.Type) {
	has := func(method string) bool { return types.NewMethodSet(types.NewPointer(t)).Lookup(nil, method) != nil }
	switch {
	case slices.Contains(inside, t):
		return
	case has("MarshalText"):
		s.add("json", path, "is string")
		return
	case has("MarshalJSON"):
		s.add("json", path, "is encoded by", types.TypeString(types.Unalias(t), func(*types.Package) string { return "" }))
		return
	}
	inside = append(inside, t)
	switch t := t.Underlying().(type) {
	case *types.Basic:
		kind := t.Name()
		if t.Info()&types.IsNumeric != 0 {
			kind = "number"
		}
		s.add("json", path, "is", kind)
	case *types.Pointer:
		s.addJSON(path, t.Elem(), inside)
	case *types.Slice:
		s.addJSON(path+"[]", t.Elem(), inside)
	case *types.Map:
		s.addJSON(path+".*", t.Elem(), inside)
	case *types.Struct:
		for i := range t.NumFields() {
			field := t.Field(i)
			name, options, _ := strings.Cut(reflect.StructTag(t.Tag(i)).Get("json"), ",")
			if field.Embedded() && name == "" {
				s.addJSON(path, field.Type(), inside)
			} else if field.Exported() && name != "-" {
				at := path + "." + cmp.Or(name, field.Name())
				s.add("json", at, "exists")
				if !strings.Contains(options, "omit") {
					s.add("json", at, "is never left out")
				}
				s.addJSON(at, field.Type(), inside)
			}
		}
	}
}
