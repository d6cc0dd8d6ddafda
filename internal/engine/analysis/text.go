package analysis

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/text"
	"github.com/weir/weir/security"
)

// String returns the outcome in words.
func (o Outcome) String() string {
	if o == DryRun {
		return "runs (dry run)"
	}
	return strings.ReplaceAll(string(o), "_", " ")
}

// String names the source.
func (s Source) String() string {
	switch {
	case s.Kind == FromError:
		return "an error of " + cmp.Or(s.Tool, "the model of "+s.Node)
	case s.Kind == FromQuarantine:
		return spec.QuarantineTool + " in " + s.Node
	case s.Field != "":
		return cmp.Or(s.Tool, string(s.Kind)) + "." + s.Field
	}
	return cmp.Or(s.Tool, string(s.Kind))
}

// incidental reports whether nearly every graph has this kind of source, whatever it declares.
func (s Source) incidental() bool { return s.Kind == FromError || s.Kind == FromQuarantine }

func (s Sink) title() string {
	switch {
	case s.Tool == wire.ModelSink:
		return s.Node + " > its model"
	case s.Kind == ToGraph:
		return s.Node + " > graph " + s.Tool
	case s.Kind == ToA2A:
		return s.Node + " > A2A agent " + s.Tool
	case s.Node == s.Tool:
		return s.Tool
	}
	return s.Node + " > " + s.Tool
}

// WriteText writes the report for a person at a terminal: a line for each tool,
// and the warnings. With details it adds every path, and what each piece of advice would give up.
func (r Report) WriteText(w io.Writer, details bool) error {
	var b strings.Builder
	line := func(format string, args ...any) { b.WriteString(text.Visible(fmt.Sprintf(format, args...)) + "\n") }
	line("%s: what the gate will do", r.Graph)
	line("")
	overHTTP := map[Outcome][]string{}
	for _, s := range r.Sinks {
		if s.Kind != ToModel || s.Outcome != Runs {
			line("%s", s.summary())
		}
		if s.OverHTTP != nil && s.OverHTTP.Outcome != s.Outcome {
			overHTTP[s.OverHTTP.Outcome] = append(overHTTP[s.OverHTTP.Outcome], s.title())
		}
	}
	for _, s := range r.Streams {
		line("%s > the stream: at most %s, of which each reader gets what it is cleared for", s.Node, s.Label)
	}
	line("")
	line("The result is at most %s.", r.Result)
	if len(overHTTP) > 0 {
		but := ""
		if len(r.TrustedCallers) > 0 {
			but = " but " + strings.Join(r.TrustedCallers, ", ")
		}
		line("")
		line("Every HTTP caller%s is untrusted. In a run that one starts:", but)
		for _, o := range []Outcome{Blocked, MayBlock, AlwaysAsks, MayAsk, DryRun} {
			if titles := overHTTP[o]; titles != nil {
				line("  %s: %s", o, strings.Join(titles, ", "))
			}
		}
	}
	for _, warning := range r.Warnings {
		line("")
		line("Warning: %s.", warning.Message)
		if warning.ID != "" {
			line("  If that is as meant, acknowledge %q.", warning.ID)
		}
	}
	if line(""); details {
		r.writeDetails(line)
	} else {
		line("--details shows each path, what each change would give up, and what declarations cannot show.")
	}
	_, err := io.WriteString(w, b.String())
	return err
}

func (r Report) writeDetails(line func(string, ...any)) {
	for _, s := range r.Sinks {
		line("%s", s.heading())
		s.writePaths(line)
		if len(s.UnderPermit) > 0 {
			line("  under a permit, untrusted data can still choose:")
		}
		for _, choice := range s.UnderPermit {
			line("    %s", choice)
		}
		for _, a := range s.Advice {
			line("  with %s: %s", a.Declare, a.GivesUp)
		}
		line("")
	}
	for _, warning := range r.Acknowledged {
		line("Acknowledged: %s.", warning.Message)
		line("")
	}
	line("Declarations do not show these, which can add violations:")
	for _, unseen := range r.Unseen {
		line("  %s", unseen)
	}
}

func (s Sink) heading() string {
	var has []string
	if s.Checked {
		has = append(has, "has a check")
	}
	has = append(has, s.approvers()...)
	if len(s.UnderPermit) > 0 {
		has = append(has, "takes permits")
	}
	if s.MaxCalls > 0 {
		has = append(has, fmt.Sprint("max_calls ", s.MaxCalls))
	}
	heading := s.title() + ": " + s.Outcome.String()
	if has != nil {
		heading += " (" + strings.Join(has, ", ") + ")"
	}
	return heading
}

// approvers says who decides the sink's calls, as far as declarations show it.
func (s Sink) approvers() (has []string) {
	if !s.Approvers.IsZero() {
		has = append(has, "decided by "+s.Approvers.String())
	}
	if len(s.CheckRoles) > 0 {
		has = append(has, "may ask for the role "+strings.Join(s.CheckRoles, " or "))
	}
	if s.AsksCaller {
		has = append(has, "may ask the caller, who may be the attacker")
	}
	return has
}

// summary says in one line what happens to the sink's calls, why, and what would change that.
func (s Sink) summary() string {
	summary := s.heading()
	if len(s.Violations) > 0 {
		summary += ", for " + kinds(s.Violations)
	}
	var names []string
	for _, a := range s.Advice {
		name, _, _ := strings.Cut(a.Declare, ":")
		names = append(names, name)
	}
	if names != nil {
		summary += ". Less often with " + strings.Join(names, ", ")
	}
	return summary
}

func (s Sink) writePaths(line func(string, ...any)) {
	// Paths that need no attention share a line with others that have the same outcome.
	var endings []string
	sources := map[string][]string{}
	for i, p := range s.Paths {
		ending, stopped := p.Why, len(p.Violations) > 0
		switch {
		case stopped && !p.Source.incidental():
			if ways := s.waysLike(i); ways != "" {
				line("  from %s (%s): %s, for %s", ways, p.Label, p.Outcome, kinds(p.Violations))
				line("    %s", p.Why)
			}
			continue
		case stopped:
			ending = p.Outcome.String() + ", since that text is untrusted"
		case p.Source.incidental():
			continue
		}
		if sources[ending] == nil {
			endings = append(endings, ending)
		}
		if name := p.Source.String(); !slices.Contains(sources[ending], name) {
			sources[ending] = append(sources[ending], name)
		}
	}
	for _, ending := range endings {
		line("  from %s: %s", strings.Join(sources[ending], ", "), ending)
	}
}

// maxAlike is how many stopped paths with the same explanation each get lines of their own.
const maxAlike = 3

// waysLike names the way that path i takes. Where many paths are alike, as with
// all the tools of one server, the first names them all, and the rest get "".
func (s Sink) waysLike(i int) string {
	way := func(p Path) string { return strings.Join(append([]string{p.Source.String()}, p.Via...), " > ") }
	p := s.Paths[i]
	var ways []string
	first := i
	for j, other := range s.Paths {
		if !other.Source.incidental() && other.Label == p.Label && other.Outcome == p.Outcome && other.Why == p.Why && kinds(other.Violations) == kinds(p.Violations) {
			ways, first = append(ways, way(other)), min(first, j)
		}
	}
	switch {
	case len(ways) <= maxAlike:
		return way(p)
	case first == i:
		return strings.Join(ways, ", ")
	}
	return ""
}

func kinds(violations []security.Violation) string {
	var names []string
	for _, v := range violations {
		if !slices.Contains(names, string(v.Kind)) {
			names = append(names, string(v.Kind))
		}
	}
	return strings.Join(names, ", ")
}
