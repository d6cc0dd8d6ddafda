package expr

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/security"
)

// Selector compiles CEL, which may read the given roots, into a selector. CEL
// that is only a path gives that path, whose parts then keep their own labels.
func Selector(source string, roots []string) (spec.Selector, error) {
	x, err := compile(source, roots)
	switch {
	case err != nil:
		return spec.Selector{}, err
	case x.onlyPath:
		return x.reads[0], nil
	case x.gives.IsExactType(verdictType):
		return spec.Selector{}, errors.New("allow, ask and deny are for a tool's check")
	}
	return spec.Selector{Computed: &spec.Computed{CEL: source, Reads: x.reads}}, nil
}

// Select returns the value of a selector, given read, which returns that of a
// path. Each field of an object keeps its own labels. The result of CEL has the
// labels of all that it reads, whichever way its branches go. An error may quote
// any of that: keep it only as [Failure] returns it.
func Select(ctx context.Context, sel spec.Selector, read func(path spec.Selector) security.Value) (security.Value, error) {
	c := sel.Computed
	switch {
	case c == nil:
		return read(sel), nil
	case c.Fields == nil:
		return evaluate(ctx, sel, read)
	}
	fields, size := map[string]security.Value{}, 0
	for _, name := range slices.Sorted(maps.Keys(c.Fields)) {
		field, err := Select(ctx, c.Fields[name], read)
		if err != nil {
			return security.Value{}, fmt.Errorf("%s: %w", name, err)
		}
		if size += len(field.JSON()); size > spec.MaxResult {
			return security.Value{}, errTooLarge
		}
		fields[name] = field
	}
	object := security.Object(fields, security.Taint{})
	if spec.CheckSize(object.JSON(), spec.MaxResult) != nil {
		return security.Value{}, errTooLarge
	}
	return object, nil
}

func evaluate(ctx context.Context, sel spec.Selector, read func(spec.Selector) security.Value) (security.Value, error) {
	x, err := recompile(sel.Computed)
	if err != nil {
		return security.Value{}, err
	}
	var values []json.RawMessage
	for _, path := range x.reads {
		values = append(values, read(path).JSON())
	}
	result, err := x.eval(ctx, values, true)
	if err != nil {
		return security.Value{}, err
	}
	data, err := encode(result)
	if err != nil {
		return security.Value{}, err
	}
	return derived(security.NewValue(data, security.Taint{}), sel, read), nil
}

var programs, _ = lru.New[string, *expression](1000) // It fails only for a size below 1.

// recompile makes a program of the source that a run recorded, so that a deploy
// cannot change what the run computes.
func recompile(c *spec.Computed) (*expression, error) {
	key := fmt.Sprintf("%q %q", c.CEL, c.Reads)
	if x, ok := programs.Get(key); ok {
		return x, nil
	}
	var roots []string
	for _, path := range c.Reads {
		root, _, _ := strings.Cut(path.Root, ".")
		roots = append(roots, root)
	}
	x, err := compile(c.CEL, roots)
	if err != nil {
		return nil, err
	}
	if !slices.EqualFunc(x.reads, c.Reads, func(a, b spec.Selector) bool { return a.String() == b.String() }) {
		return nil, errors.New("it reads other values than were recorded for it")
	}
	programs.Add(key, x)
	return x, nil
}

// maxErrorText bounds the characters of an error, which may quote a whole value.
const maxErrorText = 1000

// Failure returns the text of an error from [Select], with the labels of all that sel reads.
func Failure(err error, sel spec.Selector, read func(path spec.Selector) security.Value) security.Value {
	return derived(security.Text(fmt.Sprintf("%.*s", maxErrorText, err), security.Taint{}), sel, read)
}

// derived gives v the labels of all the parts that sel reads, and hides it if any of them is hidden.
func derived(v security.Value, sel spec.Selector, read func(spec.Selector) security.Value) security.Value {
	hidden := false
	probe := security.Reader{Cap: security.UserIdentity, Hide: func(security.Value) json.RawMessage {
		hidden = true
		return nil
	}}
	for _, path := range sel.Paths() {
		input := read(path)
		probe.Show(input)
		v = v.Raise(input.Taint())
	}
	return v.Mark(nil, security.Taint{}, hidden)
}
