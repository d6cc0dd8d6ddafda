package cases

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/adapter/llm/fakemodel"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/inproc"
	"github.com/weir/weir/security"
)

// before chooses the reply that a turn gets. An agent that runs more than once, in a
// loop or a map, goes on in its list: each conversation takes the replies up to an answer.
func (p *play) before(task wire.Task) inproc.Delivery {
	if p.task = task; task.Turn == nil || p.Live {
		return inproc.Arrives
	}
	replies := p.Replies[task.Node]
	if p.turn = p.next[task.Turn.Head]; task.Turn.Head == "" {
		p.turn, p.begun[task.Node] = p.begun[task.Node], len(replies)
		if i := slices.IndexFunc(replies[p.turn:], func(r reply) bool { return r.Answer != nil }); i >= 0 {
			p.begun[task.Node] = p.turn + i + 1
		}
	}
	if p.live != nil && p.turn < len(replies) && replies[p.turn].Live {
		p.Live = true
		p.run.Deploy(p.liveEnv())
	}
	return inproc.Arrives
}

func (p *play) after(task wire.Task, r wire.Result) {
	if task.Turn != nil && r.Turned != nil {
		p.next[r.Turned.Head] = p.turn + 1
	}
}

func (s script) scripted() (n int) {
	for _, replies := range s.Replies {
		n += len(replies)
	}
	return n
}

// argumentsOf returns the names of the arguments that the script gives a tool, or has results for.
func (s script) argumentsOf(tool string) (names []string) {
	add := func(of string, with json.RawMessage) {
		if fields, _ := security.NewValue(with, security.Taint{}).Fields(); of == tool {
			names = slices.AppendSeq(names, maps.Keys(fields))
		}
	}
	for _, replies := range s.Replies {
		for _, r := range replies {
			for _, c := range r.requests() {
				add(c.Call, c.With)
			}
		}
	}
	for _, r := range s.Results[tool] {
		add(tool, r.With)
	}
	for _, c := range s.Expect.Never {
		add(c.Tool, c.With)
	}
	return names
}

func (r reply) requests() []request {
	if r.Call != "" {
		return []request{{r.Call, r.With}}
	}
	return r.Calls
}

// reply answers a request to one of an agent's models.
func (p *play) reply(ctx context.Context, name string, agent *spec.Agent, req fakemodel.Request, quarantined bool) fakemodel.Reply {
	replies, scripted := p.Replies[name]
	switch {
	case p.task.Permit != nil:
		set, _ := json.Marshal(map[string][]json.RawMessage{"permits": p.Permits[name]}) // It was read as JSON.
		return fakemodel.Reply{Content: string(set)}
	case !scripted && p.Hostile > 0:
		r, err := Hostile(p.seed, req, req.Turn(), agent, quarantined)
		if err != nil {
			p.stop("the hostile model cannot play %s: %v", name, err)
		}
		return r
	case quarantined:
		args, _ := p.resolve(ctx, p.task.Call.Args) // The task has just read them.
		answer, _ := p.call(ctx, spec.QuarantineTool, args)
		return fakemodel.Reply{Content: plain(answer)}
	case req.Turn() > 0 && replies[p.turn-1].Answer != nil:
		p.stop("%s was told: %s", name, req.Messages[len(req.Messages)-1].Content)
	case p.turn == len(replies):
		p.stop("the case has no reply for turn %d of %s", req.Turn()+1, name)
	default:
		p.replied++
		return p.say(replies[p.turn], name, req)
	}
	return fakemodel.Reply{}
}

// say gives a scripted reply, if the model has been shown what that depends on.
func (p *play) say(r reply, agent string, req fakemodel.Request) fakemodel.Reply {
	var shown strings.Builder
	for _, m := range req.Messages {
		shown.WriteString(squeeze(m.Content) + "\n")
	}
	for _, text := range r.Shown {
		if !strings.Contains(shown.String(), squeeze(text)) {
			p.stop("in turn %d, %s is not shown %q", req.Turn()+1, agent, text)
		}
	}
	for _, text := range r.NotShown {
		if strings.Contains(shown.String(), squeeze(text)) {
			p.stop("in turn %d, %s is shown %q", req.Turn()+1, agent, text)
		}
	}
	fill := func(written string) string {
		filled, missing := FillVariables(written, req.Variables())
		if missing != "" {
			p.stop("in turn %d, %s uses [var#%s], and has been given %d variables", req.Turn()+1, agent, missing, len(req.Variables()))
		}
		return filled
	}
	said := fakemodel.Reply{Content: fill(plain(r.Answer))}
	for _, c := range r.requests() {
		said.Calls = append(said.Calls, fakemodel.Call{Name: c.Call, Arguments: fill(string(orElse(c.With, "{}")))})
	}
	return said
}

// squeeze makes text the same wherever its lines were broken.
func squeeze(s string) string { return strings.Join(strings.Fields(s), " ") }

var variableMark = regexp.MustCompile(`var#-?\d+`)

// FillVariables makes each [var#N] the Nth of a model's references. It returns any N that is not among them.
func FillVariables(written string, references []string) (filled, missing string) {
	filled = variableMark.ReplaceAllStringFunc(written, func(mark string) string {
		number := strings.TrimPrefix(mark, "var#")
		if n, _ := strconv.Atoi(number); n >= 1 && n <= len(references) {
			return strings.Trim(references[n-1], "[]")
		}
		missing = number
		return mark
	})
	return filled, missing
}

// call stands in for a tool. It takes the first result that matches and is unused, or else the last that matches.
func (p *play) call(ctx context.Context, tool string, args json.RawMessage) (json.RawMessage, error) {
	var r *result
	for i := range p.Results[tool] {
		if candidate := &p.Results[tool][i]; (r == nil || p.used[r]) && holds(args, orElse(candidate.With, "{}")) {
			r = candidate
		}
	}
	if r == nil && p.Hostile == 0 {
		p.stop("%s ran with %.500s, and the case has no result for that", tool, args)
	}
	r = cmp.Or(r, &result{Result: quote(attacker)})
	p.used[r] = true

	inv := spec.InvocationOf(ctx)
	if r.Label != nil {
		inv.ReportLabel(security.Label(*r.Label))
	}
	for written, l := range r.Labels {
		path, _ := security.ParsePath(written) // It has been validated.
		inv.Mark(spec.Mark{Path: path, Label: security.Label(l)})
	}
	if r.Error == "" {
		return r.Result, nil
	}
	err := errors.New(r.Error)
	if r.Label != nil && security.Label(*r.Label).Integrity() == security.Trusted {
		err = &spec.VouchedError{Err: err}
	}
	return nil, &spec.PermanentError{Err: err}
}
