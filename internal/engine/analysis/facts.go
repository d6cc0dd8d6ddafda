package analysis

import (
	"encoding/json"
	"slices"
	"strconv"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/security"
)

var untrusted = security.NewLabel(security.Untrusted, security.Public)

// named stands for any data that names its readers, since only a run knows who they are.
var named = security.Label{}.WithReaders(security.Nobody())

func isUntrusted(f fact) bool { return f.level.Integrity() == security.Untrusted }

// A fact says that a source can raise one axis of the label of a part of a value.
type fact struct {
	source Source
	level  security.Label
	// at is the path of the part, with * for any index.
	at security.Path
	// sure says that the source raises the label in every run, and not just in some.
	sure bool
	via  *hop
}

// A hop is a node that data passed, linked to the one before.
type hop struct {
	node   string
	before *hop
}

func (h *hop) nodes() (names []string) {
	for ; h != nil; h = h.before {
		names = append(names, h.node)
	}
	slices.Reverse(names)
	return names
}

// facts are what is known, before a run, of a value or a label. No method changes its receiver.
type facts []fact

// from returns the facts of data that enters a run with the given label.
func from(source Source, l security.Label, at security.Path, sure bool) (fs facts) {
	for _, level := range []security.Label{security.NewLabel(l.Integrity(), security.Public), l.Secrecy()} {
		if level != (security.Label{}) {
			fs = append(fs, fact{source: source, level: level, at: at, sure: sure})
		}
	}
	return fs
}

// union keeps each fact once, in the order of first appearance.
func union(sets ...facts) (all facts) {
	type key struct {
		source Source
		level  security.Label
		at     string
	}
	index := map[key]int{}
	for _, f := range slices.Concat(sets...) {
		k := key{f.source, f.level, f.at.String()}
		if i, seen := index[k]; !seen {
			index[k], all = len(all), append(all, f)
		} else if f.sure && !all[i].sure {
			all[i] = f
		}
	}
	return all
}

func (fs facts) each(change func(*fact)) facts {
	fs = slices.Clone(fs)
	for i := range fs {
		change(&fs[i])
	}
	return fs
}

func (fs facts) where(keep func(fact) bool) facts {
	return slices.DeleteFunc(slices.Clone(fs), func(f fact) bool { return !keep(f) })
}

// whole returns the label of the value with all its parts.
func (fs facts) whole() facts { return union(fs.each(func(f *fact) { f.at = nil })) }

// container returns the label of the value's keys, order and length.
func (fs facts) container() facts { return fs.where(func(f fact) bool { return len(f.at) == 0 }) }

func (fs facts) sureIf(ok bool) facts { return fs.each(func(f *fact) { f.sure = f.sure && ok }) }

func (fs facts) through(node string) facts {
	return fs.each(func(f *fact) {
		if f.via == nil && f.source.Tool != node || f.via != nil && f.via.node != node {
			f.via = &hop{node, f.via}
		}
	})
}

// get returns the part at path, which carries its containers' labels.
func (fs facts) get(path security.Path) facts {
	for _, key := range path {
		fs = fs.where(func(f fact) bool { return len(f.at) == 0 || f.at[0] == key || f.at[0] == "*" || key == "*" }).
			each(func(f *fact) { f.at = f.at[min(1, len(f.at)):] })
	}
	return fs
}

func (fs facts) label() (l security.Label) {
	for _, f := range fs {
		l = l.Join(f.level)
	}
	return l
}

// marked returns the facts of the labels that a source declares on its fields. If
// the data's shape does not match a field's path, a run labels the enclosing part,
// so each path is followed only as far as the schema guarantees that shape.
func marked(source Source, marks []spec.Mark, schema *spec.Schema) (fs facts) {
	root := plain(schema)
	for _, m := range marks {
		var at security.Path
		s, sure := root, true
		for _, key := range m.Path {
			_, notIndex := strconv.Atoi(key)
			if is(s, "object") {
				sure = sure && s.Type != "" && slices.Contains(s.Required, key)
				at, s = append(at, key), s.Properties[key]
			} else if is(s, "array") && (key == "*" || notIndex == nil) {
				at, s, sure = append(at, "*"), s.Items, false
			} else {
				sure = false
				break
			}
		}
		source.Field = m.Path.String()
		fs = append(fs, from(source, m.Label, at, sure)...)
	}
	return fs
}

// restricted returns the facts of the parts for which a source names readers.
func restricted(source Source, rules []spec.ReaderRule, schema *spec.Schema) facts {
	marks := make([]spec.Mark, len(rules))
	for i, rule := range rules {
		marks[i] = spec.Mark{Path: rule.Path, Label: named}
	}
	return marked(source, marks, schema)
}

// is reports whether data that fits s is null or of the given type.
func is(s *jsonschema.Schema, kind string) bool {
	return s != nil && (s.Type == kind || len(s.Types) > 0 && !slices.ContainsFunc(s.Types, func(t string) bool { return t != kind && t != "null" }))
}

// plain returns the JSON Schema behind s, or nil if nothing is known of the shape.
func plain(s *spec.Schema) (root *jsonschema.Schema) {
	if data, err := json.Marshal(s); err != nil || json.Unmarshal(data, &root) != nil {
		return nil
	}
	return root
}
