package activities

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/security"
)

const undeclaredArgument = "an argument is not one of those declared"

// undeclared reports whether an argument is one that the tool does not take. An
// open schema takes any, but for one that differs from another only in case: a
// check and the tool could each read a different one of the two.
func undeclared(tool *spec.Tool, args map[string]security.Value) bool {
	known := tool.Input.Fields()
	others := slices.DeleteFunc(sortedKeys(args), func(name string) bool { return slices.Contains(known, name) })
	if len(others) == 0 || !tool.Input.Open() {
		return len(others) > 0
	}
	taken := map[string]bool{}
	for _, name := range known {
		taken[fold(name)] = true
	}
	return slices.ContainsFunc(others, func(name string) bool {
		defer func() { taken[fold(name)] = true }()
		return taken[fold(name)]
	})
}

// fold returns the same text for any two names that encoding/json takes for one.
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		least := r
		for other := unicode.SimpleFold(r); other != r; other = unicode.SimpleFold(other) {
			least = min(least, other)
		}
		return least
	}, name)
}

// gatherOthers moves the arguments whose names a model made up into one, [spec.OtherArguments].
func gatherOthers(tool *spec.Tool, args map[string]security.Value) {
	if !tool.Input.Open() {
		return
	}
	known, others := tool.Input.Fields(), map[string]security.Value{}
	for name, v := range args {
		if !slices.Contains(known, name) || name == spec.OtherArguments {
			others[name] = v
			delete(args, name)
		}
	}
	if len(others) > 0 {
		args[spec.OtherArguments] = security.Object(others, security.Taint{})
	}
}

// spreadOthers undoes [gatherOthers], in a copy.
func spreadOthers(tool *spec.Tool, args map[string]security.Value) map[string]security.Value {
	args = maps.Clone(args)
	if others, ok := args[spec.OtherArguments].Fields(); ok && tool.Input.Open() {
		delete(args, spec.OtherArguments)
		maps.Copy(others, args) // A bound argument stays as it is.
		return others
	}
	return args
}

// keepArgument is [work.keep], but the names that a model made up are stored even if they are small and public.
func (w *work) keepArgument(name string, v security.Value) wire.Handle {
	if name != spec.OtherArguments {
		return w.keep(v)
	}
	return w.keepInStore(v)
}

// fit returns the arguments as the tool will get them, or what is wrong with
// them, in words that quote nothing.
func fit(tool *spec.Tool, args map[string]security.Value) (json.RawMessage, string) {
	if args = spreadOthers(tool, args); undeclared(tool, args) {
		return nil, undeclaredArgument
	}
	// What a selector did not find is left out, since a null could mean "clear it".
	maps.DeleteFunc(args, func(name string, v security.Value) bool {
		return v.IsAbsent() && !slices.Contains(tool.Input.Required(), name)
	})
	data := security.Object(args, security.Taint{}).JSON()
	if spec.CheckSize(data, spec.MaxResult) != nil {
		return nil, "they are too large, or nested too deeply"
	}
	data, err := tool.Input.Fit(data)
	if err != nil {
		return nil, spec.Redact(err)
	}
	return data, ""
}
