package graph

import (
	"cmp"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/security"
)

// tags is what the weir tags of a type declare.
type tags struct {
	marks []spec.Mark
	scan  []security.Path
	errs  []error
}

func readTags(t reflect.Type) (tags, error) {
	var found tags
	found.walk(t, nil, nil)
	return found, errors.Join(found.errs...)
}

func (found *tags) walk(t reflect.Type, path security.Path, within []reflect.Type) {
	if n := count(within, t); n > 0 || encodesItself(t) {
		// No fixed path reaches the fields in here, so the value as a whole takes their labels.
		if n < 2 {
			found.collapse(t, path, append(slices.Clip(within), t))
		}
		return
	}
	found.descend(t, path, append(slices.Clip(within), t))
}

func (found *tags) descend(t reflect.Type, path security.Path, within []reflect.Type) {
	switch t.Kind() {
	case reflect.Pointer:
		found.walk(t.Elem(), path, within)
	case reflect.Map:
		found.collapse(t.Key(), path, append(slices.Clip(within), t.Key())) // Keys have their container's label.
		fallthrough
	case reflect.Slice, reflect.Array:
		found.walk(t.Elem(), append(slices.Clip(path), "*"), within)
	case reflect.Struct:
		for f := range t.Fields() {
			name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
			// A type that encodes itself may write any of its fields.
			if (f.Tag.Get("json") == "-" || !f.IsExported() && !f.Anonymous) && !slices.ContainsFunc(within, encodesItself) {
				continue
			}
			at := path
			if !f.Anonymous || name != "" || !isStruct(f.Type) {
				at = append(slices.Clip(path), cmp.Or(name, f.Name))
			}
			if tag := f.Tag.Get("weir"); tag != "" {
				found.field(f.Name, tag, at)
			}
			found.walk(f.Type, at, within)
		}
	}
}

func (found *tags) collapse(t reflect.Type, path security.Path, within []reflect.Type) {
	var inner tags
	inner.descend(t, nil, within)
	whole := spec.Mark{Path: path}
	for _, m := range inner.marks {
		whole.Label, whole.Hidden = whole.Label.Join(m.Label), whole.Hidden || m.Hidden
	}
	if len(inner.marks) > 0 {
		found.marks = append(found.marks, whole)
	}
	if len(inner.scan) > 0 {
		found.scan = append(found.scan, path)
	}
	found.errs = append(found.errs, inner.errs...)
}

func (found *tags) field(field, tag string, path security.Path) {
	m := spec.Mark{Path: path}
	for word := range strings.SplitSeq(tag, ",") {
		var i security.Integrity
		var c security.Confidentiality
		switch word = strings.TrimSpace(word); word {
		case "untrusted":
			i = security.Untrusted
		case "private":
			c = security.Private
		case "user_identity":
			c = security.UserIdentity
		case "hidden":
			m.Hidden = true
		case "scan":
			found.scan = append(found.scan, path)
		default:
			known := []string{"untrusted", "private", "user_identity", "hidden", "scan"}
			found.errs = append(found.errs, fmt.Errorf("the weir tag of %s says %q; %s", field, word, spec.Suggest(word, known)))
		}
		m.Label = m.Label.Join(security.NewLabel(i, c))
	}
	if m.Hidden || m.Label != (security.Label{}) {
		found.marks = append(found.marks, m)
	}
}

func count(types []reflect.Type, t reflect.Type) int {
	return len(slices.DeleteFunc(slices.Clone(types), func(other reflect.Type) bool { return other != t }))
}

func isStruct(t reflect.Type) bool {
	return t.Kind() == reflect.Struct || t.Kind() == reflect.Pointer && t.Elem().Kind() == reflect.Struct
}

func encodesItself(t reflect.Type) bool {
	ptr := reflect.PointerTo(t)
	return ptr.Implements(reflect.TypeFor[json.Marshaler]()) || ptr.Implements(reflect.TypeFor[encoding.TextMarshaler]())
}
