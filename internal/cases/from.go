package cases

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/record"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/security"
)

// A Draft is a case that was written from a run.
type Draft struct {
	// YAML can be added to the end of a file of cases.
	YAML string `json:"yaml"`
	// Confidentiality is the highest of all that it may hold.
	Confidentiality security.Confidentiality `json:"confidentiality"`
	// Sources name the input and the tools whose data is not public.
	Sources []string `json:"sources,omitempty"`
	// Lacks says in sentences what is missing from it.
	Lacks []string `json:"lacks,omitempty"`
}

// A source is a stored run, and for a fork the run that it came from.
type source struct {
	*record.Run
	// calls are the gate's decisions, and ends the last step of each call, by its id.
	calls    []call
	ends     map[string]record.Step
	original *source
}

func readSource(ctx context.Context, s *store.Store, run wire.Run) (*source, error) {
	stored, err := record.Read(ctx, s, run)
	if err != nil {
		return nil, err
	}
	audit, err := s.Audit(ctx, run.Key, time.Time{})
	src := &source{Run: stored, calls: decided(stored, audit), ends: map[string]record.Step{}}
	for _, step := range stored.Steps {
		if step.EndsCall() && step.Call != "" {
			src.ends[step.Call] = step
		}
	}
	if err == nil && run.Fork != nil {
		if run, err = s.RunByKey(ctx, run.Fork.Key); err == nil {
			src.original, err = readSource(ctx, s, run)
		}
	}
	return src, err
}

// From writes the case that repeats a run of g, and expects what that run did.
// A case with parts left out would test nothing, so it fails if any is above the clearance.
func From(ctx context.Context, s *store.Store, run wire.Run, g *spec.Graph, name string, clearance security.Confidentiality) (Draft, error) {
	src, err := readSource(ctx, s, run)
	if err != nil {
		return Draft{}, err
	} else if src.Input == nil {
		return Draft{}, fmt.Errorf("the store does not have the input of %s. %s", run.ID, cmp.Or(strings.Join(src.Lacks, " "), "No worker has begun it."))
	}
	d := &drafter{source: src, graph: g, Draft: Draft{Confidentiality: run.Label.Confidentiality(), Lacks: src.Lacks}}
	d.script = script{Input: d.take(spec.InputRoot, *src.Input), Replies: map[string][]reply{}, Permits: map[string][]json.RawMessage{}, Results: map[string][]result{}}
	if src.Staged != nil && src.Staged.Peer != nil {
		d.script.Caller = src.Staged.Peer.Subject
	}
	d.addReplies()
	d.addCalls()
	if run.Status != wire.Running {
		d.script.Expect.Status = run.Status
	}
	if run.Status == wire.Cancelled {
		d.script.Then = append(d.script.Then, action{Cancel: true})
	}
	if run.Output != nil {
		output, err := s.Resolve(ctx, run.Key, *run.Output)
		if err != nil {
			return Draft{}, err
		}
		if data := d.take("", output); run.Fork == nil || !isText(data) { // A fork's case can be live, and no model repeats its words.
			d.script.Expect.Output = data
		}
	}
	if !security.Cleared(clearance, security.NewLabel(security.Trusted, d.Confidentiality)) {
		return Draft{}, fmt.Errorf("%s holds %s data, which is above the clearance %s", run.ID, d.Confidentiality, clearance)
	}
	d.noteLacks()
	if d.YAML, err = write(name, d.script); err != nil {
		return Draft{}, err
	}
	if _, err := parse("the case", d.YAML, g); err != nil {
		d.Lacks = append(d.Lacks, "It does not fit today's graph: "+err.Error())
	}
	return d.Draft, nil
}

// A drafter writes a script. All content enters it through take, or is noted with raise.
type drafter struct {
	*source
	Draft
	graph  *spec.Graph
	script script
}

func (d *drafter) raise(l security.Label) {
	d.Confidentiality = max(d.Confidentiality, l.Confidentiality())
}

// take returns a value's JSON. It notes where the value came from, unless that is "" or the value is public.
func (d *drafter) take(from string, v security.Value) json.RawMessage {
	l := v.Taint().Label()
	if d.raise(l); from != "" && l.Confidentiality() > security.Public && !slices.Contains(d.Sources, from) {
		d.Sources = append(d.Sources, from)
	}
	return v.JSON()
}

func (d *drafter) noteLacks() {
	for _, gap := range []struct {
		applies bool
		text    string
	}{
		{d.Engine == 0, "So the case has no results: add one for each tool that ran."},
		{len(d.Unplaced) > 0, "Some of its replies cannot be matched to an agent, and are left out."},
		{!d.Status.Closed(), "The run has not ended, so the case stops where the run is now."},
		{d.Thread != nil, "The run is a message of a thread, and the case does not have the earlier ones."},
		{!d.graph.Security.AuditLog, "The graph keeps no audit log, so the case has no results and no decisions."},
		{d.Staged != nil && d.Staged.Peer != nil && d.Staged.Peer.Labels != nil, "The run's caller labelled its input, and the case has only the graph's own labels."},
	} {
		if gap.applies {
			d.Lacks = append(d.Lacks, gap.text)
		}
	}
}

// addCalls adds, for each call, its result, what a person did about it, and the expectation that it is decided so again.
func (d *drafter) addCalls() {
	for _, c := range d.calls {
		end := d.ends[c.id]
		d.raise(c.label)
		if c = d.asIfUnforked(c); c.Tool == spec.InspectTool || c.Decision == wire.Malformed {
			continue
		}
		switch c.Decision {
		case wire.Approved:
			d.script.Then = append(d.script.Then, action{Approve: c.Tool, With: c.With})
		case wire.Denied:
			d.script.Then = append(d.script.Then, action{Deny: c.Tool, With: c.With})
		case wire.Expired:
			d.script.Then = append(d.script.Then, action{Sleep: d.graph.Security.ApprovalExpiry.String()})
		}
		d.script.Expect.Calls = append(d.script.Expect.Calls, c)
		switch tool := d.graph.Tools[c.Tool]; {
		case end.Call == "" || c.Decision != "" && !slices.Contains(running, c.Decision):
		case tool != nil && tool.Wait != nil:
			d.script.Then = append(d.script.Then, d.arrival(*tool.Wait, end))
		case tool == nil || takesResults(tool):
			d.script.Results[c.Tool] = append(d.script.Results[c.Tool], d.result(cmp.Or(tool, &spec.Tool{}), c, end))
		}
	}
	if d.original != nil {
		d.forbidTheMistake()
	}
}

// arrival returns what ended a wait.
func (d *drafter) arrival(w spec.Wait, end record.Step) action {
	switch {
	case w.For == spec.ForTime:
		_, length, _ := spec.ParseSleep(end.Args[spec.SleepArgument].String()) // A time has passed by now.
		return action{Sleep: max(length, time.Second).String()}
	case end.Result == nil:
		return action{Sleep: w.Timeout.String()}
	case w.For == spec.ForEvent:
		return action{Event: w.Event, With: d.take(end.Tool, *end.Result)}
	}
	return action{Answer: plain(d.take(end.Tool, *end.Result))}
}

// result returns how a call ended, with any label that the tool's declaration would not give it.
func (d *drafter) result(tool *spec.Tool, c call, end record.Step) result {
	r := result{With: c.With, Labels: map[string]label{}}
	if end.Result == nil {
		r.Error = "failed"
		if f := end.Failure; f != nil && f.Detail != nil {
			r.Error = cmp.Or(plain(d.take(c.Tool, f.Detail.Value)), r.Error)
			r.Label = new(withoutReaders(f.Detail.Label()))
		}
		return r
	}
	r.Result = d.take(c.Tool, *end.Result)
	if c.Tool == spec.QuarantineTool {
		return r
	}
	at := security.Hop{Tool: c.Tool}
	declared := security.NewValue(r.Result, security.Source(tool.LeastSource().Join(c.label), at))
	for _, m := range tool.Marks {
		declared = declared.Mark(m.Path, security.Source(m.Label, at), false)
	}
	var whole security.Label
	for _, part := range end.Result.Parts() {
		given := declared.Get(part.Path).Container().Label()
		if withoutReaders(given.Join(part.Label)) == withoutReaders(given) {
			continue
		}
		if path, _ := security.ParsePath(part.Path.String()); len(path) > 0 && slices.Equal(path, part.Path) {
			r.Labels[path.String()] = withoutReaders(part.Label)
		} else {
			whole = whole.Join(part.Label)
		}
	}
	if tool.TrustLabels || whole != (security.Label{}) {
		r.Label = new(withoutReaders(whole))
	}
	return r
}

func withoutReaders(l security.Label) label {
	return label(security.NewLabel(l.Integrity(), l.Confidentiality()))
}
