package protocols_test

import (
	"go/ast"
	"go/types"
	"maps"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"
)

const module = "github.com/weir/weir/"

// adapters returns the packages that translate a protocol for the gateway.
func adapters(t *testing.T, mode packages.LoadMode) []*packages.Package {
	all := must(packages.Load(&packages.Config{Mode: mode | packages.NeedName, Context: t.Context()}, module+"internal/gateway/..."))
	all = slices.DeleteFunc(all, func(p *packages.Package) bool { return p.Name == "gateway" })
	if packages.PrintErrors(all) > 0 || len(all) < len(drivers) {
		t.Fatalf("found the adapters %v", all)
	}
	return all
}

// An adapter that can reach neither the runs nor what a token says of its holder cannot decide about access.
func TestNoAdapterDecidesAboutAccess(t *testing.T) {
	for _, p := range adapters(t, packages.NeedSyntax|packages.NeedTypes|packages.NeedTypesInfo|packages.NeedImports) {
		for _, path := range []string{module + "starter", module + "internal/store", "go.temporal.io/sdk/client", "database/sql"} {
			if p.Imports[path] != nil {
				t.Errorf("%s imports %s", p.Name, path)
			}
		}
		for _, file := range p.Syntax {
			for n := range ast.Preorder(file) {
				if name, ok := n.(*ast.Ident); ok && decides(p.TypesInfo.Uses[name]) {
					t.Errorf("%s uses %s", p.Fset.Position(name.Pos()), name.Name)
				}
			}
		}
	}
}

// decides reports whether a name is one that only the gateway has a use for.
func decides(used types.Object) bool {
	if used == nil || used.Pkg() == nil {
		return false
	}
	switch strings.TrimPrefix(used.Pkg().Path(), module) {
	case "security":
		return slices.Contains([]string{"Cleared", "Clearance", "Withhold", "Judge"}, used.Name())
	case "security/token":
		return !slices.Contains([]string{"Caller", "CallerFrom", "ScopeDecide"}, used.Name())
	}
	return false
}

func TestAWorkerLinksOnlyTheProtocolsThatItServes(t *testing.T) {
	linked := func(program string) []string {
		paths := map[string]bool{}
		config := &packages.Config{Mode: packages.NeedName | packages.NeedImports | packages.NeedDeps, Context: t.Context()}
		packages.Visit(must(packages.Load(config, module+program)), nil, func(p *packages.Package) { paths[p.PkgPath] = true })
		return slices.Collect(maps.Keys(paths))
	}
	plain, command := linked("examples/support"), linked("cmd/weir")
	for _, p := range adapters(t, 0) {
		if slices.Contains(plain, p.PkgPath) != (p.Name == "httpapi") || !slices.Contains(command, p.PkgPath) {
			t.Errorf("a plain worker must link only httpapi, and the weir command every adapter; see %s", p.Name)
		}
	}
	if i := slices.IndexFunc(plain, func(path string) bool { return strings.Contains(path, "a2aproject") || strings.Contains(path, "ag-ui") }); i >= 0 {
		t.Errorf("a plain worker links %s", plain[i])
	}
}
