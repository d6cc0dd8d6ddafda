package release

import (
	"archive/zip"
	"bytes"
	"go/token"
	"go/types"
	"slices"
	"strings"
	"testing"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/gcexportdata"
	"golang.org/x/tools/go/packages"
)

const module = "github.com/weir/weir/"

// A source is the checkout's packages, parsed and type-checked, without tests.
type source []*packages.Package

func loadSource(t *testing.T) source {
	const mode = packages.NeedName | packages.NeedImports | packages.NeedTypes | packages.NeedSyntax | packages.NeedTypesInfo
	all := must(packages.Load(&packages.Config{Context: t.Context(), Dir: checkout, Mode: mode}, "./..."))(t)
	if packages.PrintErrors(all) > 0 {
		t.Fatal("the checkout does not compile")
	}
	return slices.DeleteFunc(all, func(p *packages.Package) bool {
		return strings.HasPrefix(p.PkgPath, module+"tests/") || strings.HasPrefix(p.PkgPath, module+"examples")
	})
}

func isInternal(p *types.Package) bool {
	return p != nil && strings.HasPrefix(p.Path(), module) && strings.Contains(p.Path()+"/", "/internal/")
}

// public returns the packages that a user can import, by their folders.
func (src source) public() map[string]*types.Package {
	found := map[string]*types.Package{}
	for _, p := range src {
		if p.Name != "main" && !isInternal(p.Types) {
			found[strings.TrimPrefix(p.PkgPath, module)] = p.Types
		}
	}
	return found
}

// exportAPI returns a zip file with the export data of each public package.
func (src source) exportAPI(t *testing.T) []byte {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for folder, p := range src.public() {
		// The empty file set leaves out positions, which would name this machine's folders.
		check(t, gcexportdata.Write(must(archive.Create(folder+".export"))(t), token.NewFileSet(), p))
	}
	check(t, archive.Close())
	return packed.Bytes()
}

// mergeIfInternal gives every internal package one path, in place. A type that
// has only moved from one to another is then the same type to apidiff.
func mergeIfInternal(p *types.Package) {
	if isInternal(p) {
		*p = *types.NewPackage(module+"internal", "internal")
	}
}

// onlyMadePublic reports whether a change is only that internal types have moved
// into the package that names them, as those of activities.New did.
func onlyMadePublic(change string) bool {
	_, change, _ = strings.Cut(change, ": changed from ")
	from, to, ok := strings.Cut(change, " to ")
	return ok && from != to && strings.ReplaceAll(from, module+"internal.", "") == to
}

// breakingChanges lists what apidiff finds incompatible with a file made by exportAPI.
func (src source) breakingChanges(t *testing.T, pinned string) (changes []string) {
	archive := must(zip.OpenReader(pinned))(t)
	defer archive.Close()
	today := src.public()
	for _, p := range src {
		mergeIfInternal(p.Types)
	}
	for _, file := range archive.File {
		folder := strings.TrimSuffix(file.Name, ".export")
		if today[folder] == nil {
			changes = append(changes, "package "+folder+": removed")
			continue
		}
		imports := map[string]*types.Package{}
		released := must(gcexportdata.Read(must(file.Open())(t), token.NewFileSet(), imports, module+folder))(t)
		for _, p := range imports {
			mergeIfInternal(p)
		}
		for _, change := range apidiff.Changes(released, today[folder]).Changes {
			if !change.Compatible && !onlyMadePublic(change.Message) {
				changes = append(changes, "package "+folder+": "+change.Message)
			}
		}
	}
	return changes
}

// addExposedTypes adds the shape of each internal type that a public type
// stands for or holds, such as the one behind graph.Model: apidiff does not
// look inside those. Programs have no need of activities and workflows.
func (s surface) addExposedTypes(src source) {
	for folder, p := range src.public() {
		for _, name := range p.Scope().Names() {
			declared, ok := p.Scope().Lookup(name).(*types.TypeName)
			if !ok || !declared.Exported() || folder == "activities" || folder == "workflows" {
				continue
			}
			if declared.IsAlias() && types.Comparable(declared.Type()) {
				s.add("go", folder+"."+name, "is comparable")
			}
			s.addShape(folder+"."+name, declared.Type())
			if !declared.IsAlias() {
				s.addShape(folder+"."+name, declared.Type().Underlying())
			}
		}
	}
}

// addShape adds the exported fields and methods of the internal types in t.
func (s surface) addShape(owner string, t types.Type) {
	switch t := types.Unalias(t).(type) {
	case interface{ Elem() types.Type }:
		s.addShape(owner, t.Elem())
	case *types.Signature:
		for _, v := range slices.Concat(slices.Collect(t.Params().Variables()), slices.Collect(t.Results().Variables())) {
			s.addShape(owner, v.Type())
		}
	case *types.Struct:
		for field := range t.Fields() {
			if field.Exported() {
				s.addShape(owner, field.Type())
			}
		}
	case *types.Named:
		if !isInternal(t.Obj().Pkg()) {
			return
		}
		name := t.Obj().Name()
		for m := range types.NewMethodSet(types.NewPointer(t)).Methods() {
			if m.Obj().Exported() {
				s.add("go", owner+":", name+"."+m.Obj().Name(), "is", typeName(m.Type()))
			}
		}
		if fields, ok := t.Underlying().(*types.Struct); ok {
			for field := range fields.Fields() {
				if field.Exported() {
					s.add("go", owner+":", name+"."+field.Name(), "is", typeName(field.Type()))
				}
			}
		} else {
			s.add("go", owner+":", name, "is", typeName(t.Underlying()))
		}
	}
}

// typeName leaves out the package of an internal type, which may move.
func typeName(t types.Type) string {
	return types.TypeString(t, func(p *types.Package) string {
		if isInternal(p) {
			return ""
		}
		return p.Name()
	})
}
