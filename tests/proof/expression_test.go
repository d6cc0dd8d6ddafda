package proof

import (
	"fmt"
	"regexp"

	"github.com/weir/weir/internal/engine/expr"
	"github.com/weir/weir/internal/engine/spec"
)

var index = regexp.MustCompile(`\.(\d)`)

// compute returns a selector with the given CEL, in which each %s is one of the paths.
func compute(format string, paths ...spec.Selector) spec.Selector {
	var written []any
	roots := []string{"error"}
	for _, path := range paths {
		written, roots = append(written, index.ReplaceAllString(path.String(), "[$1]")), append(roots, path.Root)
	}
	return must(expr.Selector(fmt.Sprintf(format, written...), roots))
}

// shaped returns what path gives or, at times, an expression or an object that is made of such paths.
func (g *generator) shaped(path func() spec.Selector) spec.Selector {
	switch {
	case g.chance(85):
		return path()
	case g.chance(25):
		return spec.Selector{Computed: &spec.Computed{Fields: map[string]spec.Selector{"text": path(), "extra": g.shaped(path)}}}
	}
	return compute(oneOf(g,
		`toJSON([%s, %s])`,
		`{"text": %s, "list": [%s]}`,
		`toJSON(%s).matches("[0-7]{3}") ? %s : "no"`,            // The first decides, and none of it is copied.
		`toJSON(%s).matches("a.*a") ? {"a": 1}[toJSON(%s)] : 1`, // The error quotes the second.
	), path(), path())
}

// shapedList returns list or, at times, one whose length depends on another path.
func (g *generator) shapedList(list, other spec.Selector) spec.Selector {
	if g.chance(80) {
		return list
	}
	return compute(`toJSON(%s).matches("[0-7]{3}") ? %s : []`, other, list)
}
