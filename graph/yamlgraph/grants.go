package yamlgraph

import (
	"strconv"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/security"
)

type approvers struct {
	Role       *string `json:"role,omitempty" jsonschema:"Only those with this role."`
	NotStarter bool    `json:"not_starter,omitempty" jsonschema:"Never whoever started the run."`
	TwoPeople  bool    `json:"two_people,omitempty" jsonschema:"Two different people must approve."`
}

// grants gives built what t declares about permits, approvers, readers and facts.
func (b *builder) grants(at string, built *spec.Tool, t tool) {
	if a := t.Approvers; a != nil {
		if built.Approvers = (spec.Approvers{NotStarter: a.NotStarter, TwoPeople: a.TwoPeople}); a.Role != nil {
			built.Approvers.Roles = []string{*a.Role}
		}
		if built.Approvers.IsZero() && !b.Faulty(at) {
			b.At(join(at, "approvers"), "it would let anyone decide; give role, not_starter or two_people")
		}
	}
	built.Choices, built.Readers = b.pathList(join(at, "choices"), t.Choices), b.readers(at, t.Readers, t.Labels)
	built.Audience, built.Policy.AnyReaders = t.Audience, t.AnyReaders
	built.Facts, built.MaxCalls = b.selectors(join(at, "facts"), t.Facts, b.roots), t.MaxCalls
	switch {
	case t.Permits:
		built.Permits = &spec.Permitting{Times: t.Times, Open: t.OpenArguments}
	case b.Faulty(at):
	case t.Times != 0:
		b.At(join(at, "times"), "it bounds a permit, so it needs permits: true; max_calls bounds the calls of a run")
	case t.OpenArguments != nil:
		b.At(join(at, "open_arguments"), "it is for a tool with permits: true")
	}
}

// readers returns the rules of a source: for the whole of its value, and for its parts.
func (b *builder) readers(at string, whole []string, labels map[string]label) (rules []spec.ReaderRule) {
	if whole != nil {
		rules = append(rules, spec.ReaderRule{Names: b.pathList(join(at, "readers"), whole)})
	}
	for _, path := range sorted(labels) {
		if names := labels[path].Readers; names != nil {
			parsed, _ := security.ParsePath(path) // A fault is reported with the path's mark.
			rules = append(rules, spec.ReaderRule{Path: parsed, Names: b.pathList(join(at, "labels", path, "readers"), names)})
		}
	}
	return rules
}

func (b *builder) pathList(at string, written []string) (paths []security.Path) {
	for i, path := range written {
		paths = append(paths, b.path(join(at, strconv.Itoa(i)), path))
	}
	return paths
}
