package expr

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/security"
)

// What a check calls the arguments of its call, its tool's facts, and the arguments of that tool's earlier calls.
const (
	ArgsRoot  = "args"
	factsRoot = "facts"
	callsRoot = "calls"
)

var errNoVerdict = errors.New(`a check must give allow(), ask("why"), deny("why") or no_opinion(), as in 'args.cents > 5000 ? ask("over 50") : allow()'`)

// A lookup finds one of the values that a check reads.
type lookup func(args json.RawMessage, inv *spec.Invocation) json.RawMessage

// Check compiles a check and gives it to tool. It declares on tool all else that
// the check reads, so that the gate sees those labels: the earlier calls, and as
// a fact each path under one of the run's roots. It returns the paths that it reads in args.
func Check(source string, roots []string, tool *spec.Tool) (arguments []spec.Selector, err error) {
	x, err := compile(source, append([]string{ArgsRoot, factsRoot, callsRoot}, roots...))
	if err != nil {
		return nil, err
	}
	if !x.gives.IsExactType(verdictType) {
		return nil, errNoVerdict
	}
	declared := slices.Sorted(maps.Keys(tool.Facts))
	var lookups []lookup
	for _, read := range x.reads {
		switch read.Root {
		case ArgsRoot:
			arguments = append(arguments, read)
			lookups = append(lookups, func(args json.RawMessage, _ *spec.Invocation) json.RawMessage { return partOf(args, read.Path) })
		case callsRoot:
			tool.ReadsCalls = true
			lookups = append(lookups, func(_ json.RawMessage, inv *spec.Invocation) json.RawMessage {
				calls, _ := json.Marshal(inv.Earlier) // Each is valid JSON.
				return partOf(calls, read.Path)
			})
		case factsRoot:
			if len(read.Path) == 0 {
				return nil, errors.New("it must name the fact that it reads, as in facts.limit")
			} else if !slices.Contains(declared, read.Path[0]) {
				return nil, fmt.Errorf("there is no %q under facts; %s", read.Path[0], spec.Suggest(read.Path[0], declared))
			}
			lookups = append(lookups, fact(read.Path[0], read.Path[1:]))
		default:
			lookups = append(lookups, fact(addFact(tool, read), nil))
		}
	}
	tool.Check = &spec.Check{Roles: x.roles, AsksCaller: x.asksCaller, Run: func(ctx context.Context, args json.RawMessage) (spec.Verdict, error) {
		var values []json.RawMessage
		for _, find := range lookups {
			values = append(values, find(args, spec.InvocationOf(ctx)))
		}
		result, err := x.eval(ctx, values, false)
		if err != nil {
			return spec.Verdict{}, err
		}
		v, ok := result.(verdict)
		if !ok {
			return spec.Verdict{}, errNoVerdict
		}
		return v.Verdict, nil
	}}
	return arguments, nil
}

func fact(name string, path security.Path) lookup {
	return func(_ json.RawMessage, inv *spec.Invocation) json.RawMessage { return partOf(inv.Facts[name], path) }
}

var notInAName = regexp.MustCompile(`[^\w-]+`)

// addFact makes read a fact of tool, and returns its name. People see that in a violation, so it is made of the path.
func addFact(tool *spec.Tool, read spec.Selector) string {
	base := fmt.Sprintf("check-%.50s", notInAName.ReplaceAllString(read.String(), "-"))
	name := base
	for n := 2; !tool.Facts[name].IsZero(); n++ {
		name = fmt.Sprintf("%s-%d", base, n)
	}
	if tool.Facts == nil {
		tool.Facts = map[string]spec.Selector{}
	}
	tool.Facts[name] = read
	return name
}
