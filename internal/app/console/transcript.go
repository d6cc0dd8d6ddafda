package console

import (
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/text"
	"github.com/weir/weir/security"
	"github.com/weir/weir/starter"
)

// transcriptSteps is how many steps a page of a transcript has, unless the visitor asks for everything.
const transcriptSteps = 100

type transcriptPage struct {
	Run   starter.Run
	Lacks []string
	// Usage has a line for each model, with the run's callees.
	Usage    []string
	Total    string
	Steps    []transcriptRow
	Unplaced []entry
	// Page is this one's number. Previous and Next are zero where there is no such page.
	Page, Previous, Next int
}

type transcriptRow struct {
	starter.TranscriptStep
	Facts   []string
	Rose    []string
	Entries []entry
}

// An entry is one text of a transcript. It has no Text if that is above the visitor's clearance.
type entry struct {
	Title string
	Label security.Label
	Text  *passage
	// Folded is for a text that is long, and much the same in every run.
	Folded bool
}

func (c *Console) transcript(v *visit) error {
	ctx, client, id := v.r.Context(), c.config.Client, v.r.PathValue("id")
	run, err := client.Run(ctx, id)
	if err != nil {
		return err
	}
	t, err := client.Transcript(ctx, id, v.Who.Clearance)
	if err != nil {
		return err
	}
	cost, err := client.RunCost(ctx, id)
	if err != nil {
		return err
	}
	asked, _ := strconv.ParseUint(v.r.URL.Query().Get("page"), 10, 20) // An invalid number means the first page.
	page := transcriptPage{Run: run, Lacks: t.Lacks, Usage: describeUsage(cost.Models), Page: max(1, int(asked))}
	if len(cost.Models) > 1 && cost.Total > 0 {
		page.Total = text.Money(cost.Total)
	}
	page.Previous = page.Page - 1
	steps := t.Steps[min(page.Previous*transcriptSteps, len(t.Steps)):]
	if len(steps) > transcriptSteps && !v.whole() {
		steps, page.Next = steps[:transcriptSteps], page.Page+1
	} else {
		page.Unplaced = (&entries{whole: v.whole()}).addRequests(t.Unplaced).all
	}
	for _, s := range steps {
		page.Steps = append(page.Steps, newTranscriptRow(s, t.Input, v.whole()))
	}
	c.render(v, http.StatusOK, "transcript", page)
	return nil
}

func describeUsage(usage []starter.Usage) (lines []string) {
	for _, u := range usage {
		lines = append(lines, u.String())
	}
	return lines
}

func newTranscriptRow(s starter.TranscriptStep, input *starter.Content, whole bool) transcriptRow {
	row, e := transcriptRow{TranscriptStep: s, Facts: describeUsage(s.Usage)}, &entries{whole: whole}
	if s.Took > 0 {
		row.Facts = append(row.Facts, text.Duration(s.Took))
	}
	for _, r := range s.Requests {
		row.Rose = append(row.Rose, r.Rose...)
	}
	if s.Event == string(wire.EventStarted) {
		e.addContent("Input", input)
	}
	for _, name := range slices.Sorted(maps.Keys(s.Arguments)) {
		e.addContent("Argument "+name, new(s.Arguments[name]))
	}
	e.addRequests(s.Requests)
	e.addContent("Result", s.Result)
	e.addContent("Error", s.Error)
	row.Entries = e.all
	return row
}

type entries struct {
	all   []entry
	whole bool
}

func (e *entries) addContent(title string, c *starter.Content) {
	if c != nil && c.Withheld {
		e.all = append(e.all, entry{Title: title, Label: c.Label})
	} else if c != nil {
		e.all = append(e.all, entry{Title: title, Label: c.Label, Text: new(quote(c.Value, e.whole))})
	}
}

func (e *entries) addRequests(requests []starter.Request) *entries {
	for _, r := range requests {
		purpose := ""
		if r.Purpose != string(wire.ForTurn) {
			purpose = " (" + r.Purpose + ")"
		}
		add := func(title, s string, folded bool) {
			if s != "" {
				e.all = append(e.all, entry{title + purpose, r.Label, new(quoteText(s, e.whole)), folded})
			}
		}
		addMessage := func(title string, m starter.ModelMessage) {
			add(title, m.Text, false)
			for _, call := range m.Calls {
				add("The model calls", call.Tool+" "+call.Arguments, false)
			}
		}
		if r.Withheld {
			e.all = append(e.all, entry{Title: "Request and reply" + purpose, Label: r.Label})
		}
		add("Instructions", r.Instructions, true)
		add("Tools", strings.Join(r.Tools, ", "), true)
		for _, m := range r.Shown {
			addMessage("Shown to the model, as "+m.Role, m)
		}
		for _, id := range slices.Sorted(maps.Keys(r.Hidden)) {
			e.addContent("Hidden from the model as ["+id+"]", new(r.Hidden[id]))
		}
		if r.Reply != nil {
			addMessage("Reply", *r.Reply)
		}
	}
	return e
}
