package yamlgraph

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/weir/weir/internal/engine/expr"
	"github.com/weir/weir/internal/engine/spec"
)

// A selector is as the file has it: a path or CEL in text, or else an object of selectors.
type selector struct {
	text   string
	fields map[string]selector
}

var (
	// operators are what a key seldom holds, and CEL does. A hyphen counts only beside a space.
	operators = regexp.MustCompile(`[-+*%<>=!&|?:(]\s|\s-|[+*%<>=!&|?(]|\sin\s`)
	// methodCall matches what can only be meant as CEL, as in text.trim() or text.split(','.
	methodCall = regexp.MustCompile(`\.\w+\((\)|'|\w+, )`)
	// celConstant matches the start of a constant that cannot be a slip, as the date 2026-03-01 would be.
	celConstant = regexp.MustCompile(`^['"\[{]`)
)

// selectors compiles each of a map's selectors, which may read the given roots.
func (b *builder) selectors(at string, written map[string]selector, roots []string) map[string]spec.Selector {
	if written == nil {
		return nil
	}
	built := map[string]spec.Selector{}
	for _, name := range sorted(written) {
		built[name] = b.selector(join(at, name), written[name], roots)
	}
	return built
}

// selector compiles s. After a fault it returns one that causes no more.
func (b *builder) selector(at string, s selector, roots []string) spec.Selector {
	if s.fields != nil {
		return spec.Selector{Computed: &spec.Computed{Fields: b.selectors(at, s.fields, roots)}}
	}
	if !b.Faulty(at) {
		sel, err := b.parseSelector(at, s.text, roots)
		if err == nil {
			return sel
		}
		b.At(at, "%v", err)
	}
	return spec.Selector{Root: roots[0]}
}

// parseSelector reads text as a path if it can, and otherwise as CEL. A key may
// hold nearly anything, so input.a + 1 could be either. Such text is CEL if it
// compiles, unless the input's schema declares that key.
func (b *builder) parseSelector(at, text string, roots []string) (spec.Selector, error) {
	path, err := spec.ParseSelector(text)
	isPath := err == nil && spec.ValidName(strings.TrimPrefix(path.Root, spec.ErrorRoot)) && !strings.HasSuffix(text, ",")
	if isPath && (!operators.MatchString(text) || b.declaresKey(path)) {
		return path, nil
	}
	sel, err := expr.Selector(text, roots)
	switch {
	case err == nil && len(sel.Paths()) == 0 && !celConstant.MatchString(text):
		return sel, fmt.Errorf("%.60q reads nothing; a constant goes under literals", text)
	case err == nil:
		return sel, nil
	case isPath && !methodCall.MatchString(text):
		b.graph.Notes = append(b.graph.Notes, fmt.Sprintf("%s is read as the keys %q. If it is meant as CEL: %v", at, []string(path.Path), err))
		return path, nil
	case strings.ContainsAny(text, ".(["):
		return sel, fmt.Errorf("%.60q is neither a selector nor an expression: %w", text, err)
	}
	return sel, fmt.Errorf("%.60q is not a selector, such as input.city or search.hotels.0, nor CEL; a constant goes under literals", text)
}

// declaresKey reports whether path is a field that the input's schema lists, with all its operators in that field's name.
func (b *builder) declaresKey(path spec.Selector) bool {
	schema := b.file.Input.Schema
	return path.Root == spec.InputRoot && schema != nil && slices.Contains(schema.Fields(), path.Path[0]) && !operators.MatchString(path.Path[1:].String())
}
