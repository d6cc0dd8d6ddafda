package yamlgraph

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
)

// A decoder fills the types of the file format from a document. Unlike the YAML
// library's own, it goes on after a fault, notes where each value was, and reads
// a value by the type that is wanted, so that a date or "no" can be text.
type decoder struct {
	*report
	env *environment
}

func (d *decoder) decode(n *yaml.Node, v reflect.Value, path string) {
	n = resolve(n)
	_, isText := v.Addr().Interface().(encoding.TextUnmarshaler)
	switch target := v.Addr().Interface(); {
	case v.Type() == reflect.TypeFor[json.RawMessage]():
		v.SetBytes(d.json(n, path))
	case isNull(n):
		d.at(path, "it has no value; give one, or remove it")
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		if d.decode(n, v.Elem(), path); d.faulty(path) && v.Type() == reflect.TypeFor[*spec.Schema]() {
			v.SetZero()
		}
	case v.Type() == reflect.TypeFor[spec.Schema]():
		d.schema(n, target.(*spec.Schema), path)
	case v.Type() == reflect.TypeFor[selector]() && n.Kind == yaml.MappingNode:
		d.decode(n, reflect.ValueOf(&target.(*selector).fields).Elem(), path)
	case v.Type() == reflect.TypeFor[selector]():
		d.decode(n, reflect.ValueOf(&target.(*selector).text).Elem(), path)
	case v.Kind() == reflect.Struct && !isText:
		d.object(n, v, path)
	case v.Kind() == reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
		for _, e := range d.entries(n, path) {
			item := reflect.New(v.Type().Elem()).Elem()
			d.decode(e.value, item, d.enter(path, e))
			v.SetMapIndex(reflect.ValueOf(e.key), item)
		}
	case v.Kind() == reflect.Slice && n.Kind != yaml.SequenceNode:
		d.at(path, "it must be a list, such as [a, b]")
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), len(n.Content), len(n.Content)))
		for i, item := range n.Content {
			d.decode(item, v.Index(i), d.enter(path, entry{strconv.Itoa(i), item.Line, item}))
		}
	case n.Kind != yaml.ScalarNode:
		d.at(path, `it must be a single value; put quotes around text that holds ": " or starts with [ or {`)
	default:
		if err := d.scalar(n.Value, v, path); err != nil {
			if strings.HasSuffix(n.Value, ",") {
				err = errors.New("remove the trailing comma")
			}
			d.at(path, "%v", err)
		}
	}
}

func (d *decoder) scalar(s string, v reflect.Value, path string) (err error) {
	if target, ok := v.Addr().Interface().(*secret); ok {
		*target, err = d.env.expand(s)
		return err
	}
	if s, err = unescape(s); err != nil {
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
		if path == "security.outcome_bits" {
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
		if *target, err = time.ParseDuration(s); err != nil || *target <= 0 {
			want = "a duration, such as 30s, 5m or 72h"
		}
	}
	if want != "" {
		return fmt.Errorf("%.60q is not %s", s, want)
	}
	return nil
}

func (d *decoder) object(n *yaml.Node, v reflect.Value, path string) {
	var names, missing []string
	for f := range v.Type().Fields() {
		name, _, optional := strings.Cut(f.Tag.Get("json"), ",")
		if names = append(names, name); !optional {
			missing = append(missing, name)
		}
	}
	for _, e := range d.entries(n, path) {
		at := d.enter(path, e)
		if i := slices.Index(names, e.key); i >= 0 {
			d.decode(e.value, v.Field(i), at)
			missing = slices.DeleteFunc(missing, func(name string) bool { return name == e.key })
		} else if advice, ok := renamed[e.key]; ok {
			d.at(at, "Weir has no such option; %s", advice)
		} else if e.key == "args" && v.Type() == reflect.TypeFor[server]() {
			d.at(at, "arguments follow the program, as in command: [npx, -y, PACKAGE]")
		} else {
			hint := spec.Suggest(e.key, names)
			d.at(at, "unknown key; %s", hint)
			missing = slices.DeleteFunc(missing, func(name string) bool { return strings.Contains(hint, strconv.Quote(name)) })
		}
	}
	if n.Kind == yaml.MappingNode {
		for _, name := range missing {
			d.at(join(path, name), "it is required%s", howToGive[join(path, name)])
		}
	}
}

type entry struct {
	key   string
	line  int
	value *yaml.Node
}

// enter notes where an entry is, and returns its path.
func (d *decoder) enter(parent string, e entry) string {
	path := join(parent, fmt.Sprintf("%.100s", e.key))
	d.note(place{path, e.line, []string{e.key, resolve(e.value).Value}})
	return path
}

// entries returns a mapping's own entries, then those that "<<" merges into it.
func (d *decoder) entries(n *yaml.Node, path string) []entry {
	if n = resolve(n); n.Kind != yaml.MappingNode {
		d.at(path, "expected keys with values, as in {key: value}")
		return nil
	}
	var own, merged []entry
	seen := map[string]int{}
	for pair := range slices.Chunk(n.Content, 2) {
		key, value := resolve(pair[0]), resolve(pair[1])
		name, err := unescape(key.Value)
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

// json returns free-form data. Only what JSON itself would take for a number or a boolean is one.
func (d *decoder) json(n *yaml.Node, path string) json.RawMessage {
	var value any
	switch n = resolve(n); {
	case n.Kind == yaml.MappingNode:
		fields := map[string]json.RawMessage{}
		for _, e := range d.entries(n, path) {
			fields[e.key] = d.json(e.value, d.enter(path, e))
		}
		value = fields
	case n.Kind == yaml.SequenceNode:
		items := []json.RawMessage{}
		for i, item := range n.Content {
			items = append(items, d.json(item, d.enter(path, entry{strconv.Itoa(i), item.Line, item})))
		}
		value = items
	case isNull(n):
	case n.Tag == "!!bool":
		value = strings.EqualFold(n.Value, "true")
	case n.Style == 0 && jsonNumber.MatchString(n.Value):
		value = json.Number(n.Value)
	case n.Tag == "!!int" || n.Tag == "!!float":
		d.at(path, "%.60s could be text or a number; put it in quotes, or write it as JSON would", n.Value)
	default:
		s, err := unescape(n.Value)
		if value = s; err != nil {
			d.at(path, "%v", err)
		}
	}
	data, _ := json.Marshal(value) // It is made of JSON's own types.
	return data
}

func (d *decoder) schema(n *yaml.Node, target *spec.Schema, path string) {
	if n.Kind != yaml.MappingNode {
		d.at(path, "it must be a JSON Schema, such as {type: object}")
		return
	}
	data := d.json(n, path)
	if d.lintSchema(data, path); d.faulty(path) {
		return
	}
	if err := target.UnmarshalJSON(data); err != nil {
		d.at(path, "it is not a JSON Schema that can be used: %v", err)
	}
}
