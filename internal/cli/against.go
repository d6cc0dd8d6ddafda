package cli

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/demo/shipped"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/security"
	"github.com/weir/weir/starter"
)

// examples is how many runs a line of the report names, without --details.
const examples = 3

// checkAgainst says what a graph's policy would have done to stored runs.
func (a *app) checkAgainst(ctx context.Context, name string, loaded []graph.Any, runs []string, details bool) error {
	g, err := declared(ctx, name, loaded)
	if err != nil {
		return err
	}
	switch {
	case slices.Contains(loaded, g):
	case shipped.Is(g):
		for _, tool := range spec.Of(g).Tools {
			if tool.Check != nil { // It may need the supplier, so it answers as it did.
				tool.Check = &spec.Check{}
			}
		}
	default:
		return usagef("the store has neither the checks nor the conditions of %s: give its file with -f or, for a graph in Go, call starter.Client.CheckAgainst", g.Name())
	}
	c, err := starter.Dial(ctx)
	if err != nil {
		return err
	}
	defer c.Close()
	ids, err := selectRuns(ctx, c, g.Name(), runs)
	if err != nil {
		return err
	}
	found, err := c.CheckAgainst(ctx, g, ids, a.showProgress(len(ids), isTerminal(os.Stderr)))
	if err != nil {
		return err
	}
	return a.emit(found, func() { a.out.comparison(found, details) })
}

// selectRuns returns the runs that --against names. An id goes before an age or a date that is spelt the same.
func selectRuns(ctx context.Context, c *starter.Client, graphName string, words []string) (ids []string, err error) {
	for _, word := range words {
		run, err := c.Run(ctx, word)
		if err == nil {
			ids = append(ids, run.Key)
			continue
		}
		since, notTime := parseSince(word, time.Now())
		if notTime != nil && word != "all" {
			return nil, fmt.Errorf("--against takes runs, an age such as 7d, a date, or all: %w", err)
		}
		runs, err := c.Runs(ctx, starter.Filter{Graph: graphName})
		if err != nil {
			return nil, err
		}
		for _, r := range slices.Backward(runs) {
			if !r.Started.Before(since) {
				ids = append(ids, r.Key)
			}
		}
	}
	seen := map[string]bool{}
	ids = slices.DeleteFunc(ids, func(id string) (again bool) {
		again, seen[id] = seen[id], true
		return again
	})
	if len(ids) == 0 {
		return nil, usagef("--against %q names no run of %s; weir runs lists them", strings.Join(words, ","), graphName)
	}
	return ids, nil
}

// showProgress counts runs on one line of a terminal, and elsewhere in a line for each tenth.
func (a *app) showProgress(total int, terminal bool) func(done int) {
	const few = 20
	return func(done int) {
		switch {
		case total < few:
		case terminal && done == total:
			fmt.Fprint(a.log, "\r\x1b[K")
		case terminal:
			fmt.Fprintf(a.log, "\rReplayed %d of %d runs", done, total)
		case done*10/total > (done-1)*10/total:
			a.log.line("Replayed %d of %d runs", done, total)
		}
	}
}

var changeTitles = []struct{ now, title string }{{"allowed", "Newly let through"}, {"held", "Newly held"}, {"blocked", "Newly blocked"}}

func (p *printer) comparison(c starter.Comparison, details bool) {
	p.line("Compared %s in %s: %d would be treated otherwise.", count(c.Calls, "call"), count(c.Runs, "run"), len(c.Changes))
	for _, kind := range changeTitles {
		var groups lineGroups
		for _, change := range c.Changes {
			if change.Now == kind.now {
				groups.add(describeChange(change), change.Run+" #"+strconv.Itoa(change.Step))
			}
		}
		p.groups(kind.title, "call", groups, details)
	}
	var gaps lineGroups
	for _, gap := range c.Gaps {
		gaps.add("it"+strings.TrimPrefix(gap.Reason, gap.Run), gap.Run)
	}
	p.groups("Not compared", "run", gaps, details)
}

func describeChange(c starter.Change) string {
	var why []string
	for _, v := range c.Violations {
		if why = append(why, string(v.Kind)); v.Argument != "" {
			why[len(why)-1] += " (" + v.Argument + ")"
		}
	}
	switch {
	case c.Invalid:
		why = append(why, "no longer fits its tool")
	case c.Check != security.NoCheck:
		why = append(why, "its check says "+string(c.Check))
	case len(why) == 0 && c.Now == "blocked":
		why = append(why, "over a limit")
	}
	line := stepName(c.Node, c.Tool) + ", was " + c.Was
	if len(why) > 0 {
		line += ": " + strings.Join(why, ", ")
	}
	return line
}

// lineGroups are the lines of a report, each with the places that it is true of.
type lineGroups struct {
	lines  []string
	places map[string][]string
}

func (g *lineGroups) add(line, place string) {
	if g.places == nil {
		g.places = map[string][]string{}
	}
	if g.places[line] == nil {
		g.lines = append(g.lines, line)
	}
	g.places[line] = append(g.places[line], place)
}

func (p *printer) groups(title, unit string, g lineGroups, all bool) {
	if len(g.lines) > 0 {
		p.line("\n%s", p.paint(bold, title))
	}
	for _, line := range g.lines {
		places := g.places[line]
		p.line("  %s: %s", count(len(places), unit), line)
		for i, place := range places {
			if i == examples && !all {
				p.line("      and %d more, which --details lists", len(places)-i)
				break
			}
			p.line("      %s", place)
		}
	}
}
