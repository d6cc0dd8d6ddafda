package dialect

import (
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var plainRef = regexp.MustCompile(`^#/(\$defs|definitions)/([\w.-]+)$`)

// target returns what s refers to, once [gatherRefs] has run on root.
func target(root, s *object) any {
	if m := plainRef.FindStringSubmatch(s.text("$ref")); m != nil {
		return root.object(m[1]).get(m[2])
	}
	return nil
}

// A linker finds what references mean, in a schema as it was written.
type linker struct {
	root *object
	// home is the one keyword that will hold definitions.
	home string
	// byID has the schemas with an $id or an $anchor, and byName all definitions at any depth.
	byID   map[string]*object
	byName map[string][]any
	seen   map[*object]bool
	// copies are the targets that need a definition, and names their references.
	copies *object
	names  map[any]string
}

// gatherRefs makes each reference one to a definition at the top of the schema,
// where no later change to the schema can break it. One that leads nowhere is
// left as a $ref of false, for the adapter to report.
func gatherRefs(root *object) {
	home, other := "$defs", "definitions"
	if !root.has(home) && root.has(other) {
		home, other = other, home
	}
	l := linker{root, home, map[string]*object{}, map[string][]any{}, map[*object]bool{}, objectOf(), map[any]string{}}
	l.byID[""] = root
	walk(root, func(s *object) {
		if id := strings.TrimSuffix(s.text("$id"), "#"); id != "" {
			l.byID[id] = s
		}
		if anchor := s.text("$anchor"); anchor != "" {
			l.byID["#"+anchor] = s
		}
		for _, keyword := range defKeywords {
			for name, def := range s.object(keyword).all() {
				l.byName[name] = append(l.byName[name], def)
			}
		}
	})
	l.link(root, root)
	for name, def := range l.copies.all() {
		l.copies.set(name, clone(def))
	}
	for name, def := range l.copies.all() {
		root.ensure(home).set(name, def)
	}
	root.remove(other)
	walk(root, func(s *object) {
		if s != root {
			s.remove("$id", "$schema", "$defs", "definitions")
		}
		s.remove("$anchor", "$dynamicAnchor", "$recursiveAnchor", "$vocabulary")
	})
}

// link rewrites the references in s. Base is the nearest schema that has an $id.
func (l *linker) link(s, base *object) {
	if s == nil || l.seen[s] {
		return
	}
	l.seen[s] = true
	if id := s.text("$id"); id != "" && id[0] != '#' {
		base = s
	}
	if s.has("$ref") {
		switch found := l.find(s.text("$ref"), base); {
		case found == nil:
			s.set("$ref", false)
		case found != target(l.root, s) || !strings.HasPrefix(s.text("$ref"), "#/"+l.home):
			s.set("$ref", l.define(found))
			defer l.link(asObject(found), l.root) // It may lie under a keyword that holds no schemas.
		}
	}
	for _, part := range inside(s) {
		l.link(part, base)
	}
}

func (l *linker) define(def any) string {
	for n := len(l.names) + 1; l.names[def] == ""; n++ {
		if name := "ref" + strconv.Itoa(n); !l.root.object(l.home).has(name) && !l.copies.has(name) {
			l.copies.set(name, def)
			l.names[def] = "#/" + l.home + "/" + name
		}
	}
	return l.names[def]
}

// find returns the schema that ref names, or nil. It never reads another document.
func (l *linker) find(ref string, base *object) any {
	if s := l.byID[ref]; s != nil && ref != "" {
		return s
	}
	id, pointer, hasPointer := strings.Cut(ref, "#")
	if unescaped, err := url.PathUnescape(pointer); err == nil {
		pointer = unescaped
	}
	if id != "" {
		base = l.byID[id]
	}
	if base == nil || !hasPointer || pointer != "" && pointer[0] != '/' {
		return nil
	}
	keys := strings.Split(pointer, "/")[1:]
	var at any = base
	for i, key := range keys {
		keys[i] = strings.NewReplacer("~1", "/", "~0", "~").Replace(key)
		list, _ := at.([]any)
		at = asObject(at).get(keys[i])
		if index, err := strconv.Atoi(key); err == nil && index >= 0 && index < len(list) {
			at = list[index]
		}
	}
	// Generators move or rename definitions, and leave the references as they were.
	if at == nil && len(keys) == 2 && slices.Contains(defKeywords, keys[0]) && len(l.byName[keys[1]]) == 1 {
		at = l.byName[keys[1]][0]
	}
	if !isSchema(at) {
		return nil
	}
	return at
}

func isSchema(v any) bool {
	_, isBool := v.(bool)
	return isBool || asObject(v) != nil
}

// sameData are the keywords whose schemas apply to the same data as the one that holds them.
var sameData = []string{"allOf", "anyOf", "oneOf", "not", "if", "then", "else", "dependentSchemas"}

// cutCircles drops each reference that leads back to itself without descending into the data.
func (a *adapter) cutCircles() {
	open := map[*object]bool{} // True while a schema is being followed, and false afterwards.
	var follow func(*object)
	follow = func(s *object) {
		if _, seen := open[s]; s == nil || seen {
			return
		}
		open[s] = true
		if to := asObject(target(a.root, s)); open[to] {
			a.drop(s, "$ref", "leads back to itself")
		} else {
			follow(to)
		}
		for keyword, part := range inside(s) {
			if slices.Contains(sameData, keyword) {
				follow(part)
			}
		}
		open[s] = false
	}
	walk(a.root, follow)
}

// reach visits each schema that s holds or refers to, once, until visit returns true.
func reach(root, s *object, seen map[*object]bool, visit func(*object) bool) bool {
	if s == nil || seen[s] {
		return false
	}
	seen[s] = true
	if visit(s) || reach(root, asObject(target(root, s)), seen, visit) {
		return true
	}
	for keyword, part := range inside(s) {
		if !slices.Contains(defKeywords, keyword) && reach(root, part, seen, visit) {
			return true
		}
	}
	return false
}
