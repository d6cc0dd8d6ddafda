// Package yamlfile reads the YAML files that people write for Weir into Go types,
// and reports each fault at its line. A key's name comes from its field's json
// tag, and one without omitempty is required.
package yamlfile

import (
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/text"
)

// A Format is what is particular to one kind of file.
type Format struct {
	// Name is what a file holds, and Empty tells the author of an empty one what to write.
	Name, Empty string
	// Special decodes the types that only this format has, and reports whether target points to one. It may be nil.
	Special func(d *Decoder, n *yaml.Node, target any, path string) bool
	// Text rewrites or refuses each key and each text. Nil takes them as they are.
	Text func(string) (string, error)
	// Advice may say what to write in place of a key that the type does not have.
	Advice func(in reflect.Type, key string) string
	// HowToGive continues, by path, the message about a required key that is missing.
	HowToGive map[string]string
	// MayBeZero lists the paths of the whole numbers that need not be positive.
	MayBeZero []string
}

// Read decodes source, the text of the named file, into target. It fails only if
// nothing can be made of it. The report holds any lesser problems.
func Read[T any](file, source string, f Format, target *T) (*Report, error) {
	r := &Report{File: file, index: map[string]int{}}
	document := parse(r, source, f)
	if document != nil {
		(&Decoder{r, f}).Decode(document, reflect.ValueOf(target).Elem(), "")
	}
	if len(r.places) == 0 && len(r.problems) > 0 {
		return nil, r.Err()
	}
	return r, nil
}

// A Decoder fills the types of a format from a document. Unlike the YAML
// library's own, it goes on after a fault, notes where each value was, and reads
// a value by the type that is wanted, so that a date or "no" can be text.
type Decoder struct {
	*Report
	format Format
}

func (d *Decoder) text(s string) (string, error) {
	if d.format.Text == nil {
		return s, nil
	}
	return d.format.Text(s)
}

// Decode fills v from the part of the file at path.
func (d *Decoder) Decode(n *yaml.Node, v reflect.Value, path string) {
	n = resolve(n)
	_, isText := v.Addr().Interface().(encoding.TextUnmarshaler)
	switch target := v.Addr().Interface(); {
	case v.Type() == reflect.TypeFor[json.RawMessage]():
		v.SetBytes(d.JSON(n, path))
	case isNull(n):
		d.At(path, "it has no value; give one, or remove it")
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		if d.Decode(n, v.Elem(), path); d.Faulty(path) && v.Type() == reflect.TypeFor[*spec.Schema]() {
			v.SetZero()
		}
	case d.format.Special != nil && d.format.Special(d, n, target, path):
	case v.Kind() == reflect.Struct && !isText:
		d.object(n, v, path)
	case v.Kind() == reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
		for _, e := range d.entries(n, path) {
			item := reflect.New(v.Type().Elem()).Elem()
			d.Decode(e.value, item, d.enter(path, e))
			v.SetMapIndex(reflect.ValueOf(e.key), item)
		}
	case v.Kind() == reflect.Slice && n.Kind != yaml.SequenceNode:
		d.At(path, "it must be a list, such as [a, b]")
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), len(n.Content), len(n.Content)))
		for i, item := range n.Content {
			d.Decode(item, v.Index(i), d.enter(path, entry{strconv.Itoa(i), item.Line, item}))
		}
	case n.Kind != yaml.ScalarNode:
		d.At(path, `it must be a single value; put quotes around text that holds ": " or starts with [ or {`)
	default:
		if err := d.scalar(n.Value, v, path); err != nil {
			if strings.HasSuffix(n.Value, ",") {
				err = errors.New("remove the trailing comma")
			}
			d.At(path, "%v", err)
		}
	}
}

func (d *Decoder) scalar(s string, v reflect.Value, path string) (err error) {
	if s, err = d.text(s); err != nil {
		return err
	}
	var want string
	switch target := v.Addr().Interface().(type) {
	case encoding.TextUnmarshaler:
		return target.UnmarshalText([]byte(s))
	case *string:
		*target = s
	case *bool:
		i := slices.Index([]string{"true", "false", "yes", "no", "on", "off"}, strings.ToLower(s))
		if *target = i%2 == 0; i < 0 {
			want = "true or false"
		}
	case *int:
		least := 1 // For most keys, the engine would take 0 for the default.
		if slices.Contains(d.format.MayBeZero, path) {
			least = 0
		}
		if *target, err = strconv.Atoi(s); err != nil || *target < least {
			want = fmt.Sprint("a whole number of at least ", least)
		}
	case *float64:
		if json.Unmarshal([]byte(s), target) != nil {
			want = "a number, such as 0.5"
		}
	case *time.Duration:
		var ok bool
		if *target, ok = text.ParseDuration(s); !ok || *target == 0 {
			want = "a duration, such as 30s, 72h or 30d"
		}
	}
	if want != "" {
		return fmt.Errorf("%.60q is not %s", s, want)
	}
	return nil
}

func (d *Decoder) object(n *yaml.Node, v reflect.Value, path string) {
	var names, missing []string
	for f := range v.Type().Fields() {
		if !f.IsExported() { // These come last.
			break
		}
		name, _, optional := strings.Cut(f.Tag.Get("json"), ",")
		if names = append(names, name); !optional {
			missing = append(missing, name)
		}
	}
	for _, e := range d.entries(n, path) {
		at := d.enter(path, e)
		if i := slices.Index(names, e.key); i >= 0 {
			d.Decode(e.value, v.Field(i), at)
			missing = slices.DeleteFunc(missing, func(name string) bool { return name == e.key })
		} else if d.format.Advice != nil && d.format.Advice(v.Type(), e.key) != "" {
			d.At(at, "%s", d.format.Advice(v.Type(), e.key))
		} else {
			hint := spec.Suggest(e.key, names)
			d.At(at, "unknown key; %s", hint)
			missing = slices.DeleteFunc(missing, func(name string) bool { return strings.Contains(hint, strconv.Quote(name)) })
		}
	}
	if n.Kind == yaml.MappingNode {
		for _, name := range missing {
			d.At(Join(path, name), "it is required%s", d.format.HowToGive[Join(path, name)])
		}
	}
}

type entry struct {
	key   string
	line  int
	value *yaml.Node
}

// enter notes where an entry is, and returns its path.
func (d *Decoder) enter(parent string, e entry) string {
	path := Join(parent, fmt.Sprintf("%.100s", e.key))
	d.note(place{path, e.line, []string{e.key, resolve(e.value).Value}})
	return path
}

// entries returns a mapping's own entries, then those that "<<" merges into it.
func (d *Decoder) entries(n *yaml.Node, path string) []entry {
	if n = resolve(n); n.Kind != yaml.MappingNode {
		d.At(path, "expected keys with values, as in {key: value}")
		return nil
	}
	var own, merged []entry
	seen := map[string]int{}
	for pair := range slices.Chunk(n.Content, 2) {
		key, value := resolve(pair[0]), resolve(pair[1])
		name, err := d.text(key.Value)
		switch first, twice := seen[name]; {
		case key.Kind != yaml.ScalarNode:
			d.atLine(key.Line, path, "a key must be text; put quotes around a value that starts with {")
		case err != nil:
			d.atLine(key.Line, path, "%v", err)
		case twice:
			d.atLine(key.Line, path, "duplicate key %.60q, first on line %d; keep only one", name, first)
		case key.Tag == "!!merge" && value.Kind == yaml.SequenceNode:
			for _, item := range value.Content {
				merged = append(merged, d.entries(item, path)...)
			}
		case key.Tag == "!!merge":
			merged = d.entries(value, path)
		default:
			own = append(own, entry{name, pair[0].Line, value})
		}
		seen[name] = key.Line
	}
	for _, e := range merged {
		if _, overridden := seen[e.key]; !overridden {
			own, seen[e.key] = append(own, e), e.line
		}
	}
	return own
}

var jsonNumber = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?$`)

// JSON returns free-form data. Only what JSON itself would take for a number or a boolean is one.
func (d *Decoder) JSON(n *yaml.Node, path string) json.RawMessage {
	var value any
	switch n = resolve(n); {
	case n.Kind == yaml.MappingNode:
		fields := map[string]json.RawMessage{}
		for _, e := range d.entries(n, path) {
			fields[e.key] = d.JSON(e.value, d.enter(path, e))
		}
		value = fields
	case n.Kind == yaml.SequenceNode:
		items := []json.RawMessage{}
		for i, item := range n.Content {
			items = append(items, d.JSON(item, d.enter(path, entry{strconv.Itoa(i), item.Line, item})))
		}
		value = items
	case isNull(n):
	case n.Tag == "!!bool":
		value = strings.EqualFold(n.Value, "true")
	case n.Style == 0 && jsonNumber.MatchString(n.Value):
		value = json.Number(n.Value)
	case n.Tag == "!!int" || n.Tag == "!!float":
		d.At(path, "%.60s could be text or a number; put it in quotes, or write it as JSON would", n.Value)
	default:
		s, err := d.text(n.Value)
		if value = s; err != nil {
			d.At(path, "%v", err)
		}
	}
	data, _ := json.Marshal(value) // It is made of JSON's own types.
	return data
}
