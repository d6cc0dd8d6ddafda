package flow

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/security"
)

// A World is somewhere to run a graph.
type World interface {
	// Host starts a worker, and Restart stops it and starts another.
	Host(g graph.Any, model *graph.Model, logger *slog.Logger) *store.Store
	Restart()
	// Start starts a run and returns its id. The other methods are about the latest.
	Start(input json.RawMessage) string
	// Signal sends a signal.
	Signal(name string, payload json.RawMessage)
	// Await lets the run go on, and reports whether done came true.
	Await(done func() bool) bool
	// History returns all that Temporal keeps of the run, or would.
	History() string
}

// A Run is a scenario being played.
type Run struct {
	testing.TB
	world    World
	store    *store.Store
	id       string
	model    *scripted
	ran, log lines
	// asked holds each approval that has been seen pending.
	asked    []wire.Approval
	answered list
	approved atomic.Bool
}

// An Outcome is what came of a scenario, without ids and times. It is the same in every world.
type Outcome struct {
	Ends, Label, Output string
	Audit, Ran          list
	// Records are the audit records in full, and Steps the run's steps.
	Records, Steps list
}

type runKey struct{}

// runOf returns, inside a tool or a check, the run that called it.
func runOf(ctx context.Context) *Run {
	r, _ := ctx.Value(runKey{}).(*Run)
	return r
}

// Play plays s in a world, and checks it.
func (s Scenario) Play(t testing.TB, w World) Outcome {
	t.Helper()
	r, g := &Run{TB: t, world: w, model: &scripted{t: t}}, s.build(t)
	for name, tool := range spec.Of(g).Tools {
		r.watch(name, tool)
	}
	if m, ok := w.(*Memory); ok {
		m.playing = r
	}
	r.store = w.Host(g, r.model.spec(), slog.New(slog.NewJSONHandler(&r.log, &slog.HandlerOptions{Level: slog.LevelDebug})))
	in := json.RawMessage(cmp.Or(s.Input, `{"customer":"ana-1"}`))
	if s.Earlier != nil {
		r.model.follow(s.Earlier, nil)
		r.id = w.Start(in)
		r.finish()
	}
	r.model.follow(s.Model, s.Others)
	if r.id = w.Start(in); s.Person != nil {
		s.Person(r)
	}
	r.finish()
	got := r.outcome()
	s.check(r, got)
	r.checkAlways()
	if s.AnyOrder {
		slices.Sort(got.Audit)
		slices.Sort(got.Records)
	}
	return got
}

// watch notes each time that a tool's own code runs.
func (r *Run) watch(name string, tool *spec.Tool) {
	body, undo := tool.Run, tool.Compensate
	tool.Run = func(ctx context.Context, args json.RawMessage) (json.RawMessage, error) {
		r.ran.add(strings.TrimSuffix(name+" "+string(args), " {}"))
		return body(context.WithValue(ctx, runKey{}, r), args)
	}
	if tool.Check != nil {
		check := tool.Check.Run
		tool.Check.Run = func(ctx context.Context, args json.RawMessage) (spec.Verdict, error) {
			return check(context.WithValue(ctx, runKey{}, r), args)
		}
	}
	if undo != nil {
		tool.Compensate = func(ctx context.Context, args, result json.RawMessage) error {
			r.ran.add(fmt.Sprintf("undo %s %s %s", name, args, result))
			return undo(ctx, args, result)
		}
	}
}

func (r *Run) finish() {
	r.Helper()
	if !r.world.Await(func() bool { s := r.record().Status; return s.Closed() || s == wire.Stalled }) {
		r.Fatalf("the run did not end: %+v", r.outcome())
	}
}

// pending waits until n approvals are open, and returns them in the order of their calls' text.
func (r *Run) pending(n int) (open []wire.Approval) {
	r.Helper()
	if !r.world.Await(func() bool {
		open = nil
		if key := r.record().Key; key != "" {
			rows, err := r.store.Pending(r.Context(), key, store.Page{})
			r.must(err)
			for _, row := range rows {
				if !slices.Contains(r.answered, row.Doc.ID) {
					open = append(open, row.Doc)
				}
			}
		}
		return len(open) == n
	}) {
		r.Fatalf("%d approvals are pending, want %d: %+v", len(open), n, r.outcome())
	}
	slices.SortFunc(open, func(a, b wire.Approval) int { return strings.Compare(r.call(a), r.call(b)) })
	r.asked = append(r.asked, open...)
	return open
}

// call returns what an approver is asked to approve.
func (r *Run) call(a wire.Approval) string {
	args := map[string]security.Value{}
	for name, h := range a.Arguments {
		args[name] = r.value(h)
	}
	return a.Tool + " " + security.Object(args, security.Taint{}).String()
}

func (r *Run) answer(a wire.Approval, approve bool) {
	r.answered = append(r.answered, a.ID)
	r.approved.Store(approve)
	r.signal(`{"id":%q,"approve":%t,"by":"rui"}`, a.ID, approve)
}

func (r *Run) signal(format string, args ...any) {
	r.world.Signal(wire.ApprovalSignal, fmt.Appendf(nil, format, args...))
}

// record returns the run's record, which is empty until the store has one.
func (r *Run) record() wire.Run {
	run, _ := r.store.Run(r.Context(), r.id)
	return run
}

func (r *Run) steps() []wire.Step {
	steps, err := r.store.Steps(r.Context(), r.record().Key, 0)
	r.must(err)
	return steps
}

func (r *Run) audit() (all []wire.Audit) {
	rows, err := r.store.Audit(r.Context(), r.record().Key, time.Time{})
	r.must(err)
	for _, row := range rows {
		all = append(all, row.Doc)
	}
	return all
}

func (r *Run) value(h wire.Handle) security.Value {
	v, err := r.store.Resolve(r.Context(), r.record().Key, h)
	r.must(err)
	return v
}

func (r *Run) outcome() Outcome {
	run := r.record()
	o := Outcome{Ends: string(run.Status), Label: Short(run.Label)}
	if run.Output != nil {
		o.Output = Short(run.Output.Label()) + " " + r.model.number(string(r.value(*run.Output).JSON()))
	}
	if len(run.Stalls) > 0 {
		run.Failure = &run.Stalls[0].Failure
	}
	if f := run.Failure; f != nil {
		if o.Ends += ": " + f.Message; f.Detail != nil {
			o.Ends += ": " + r.value(*f.Detail).String()
		}
	}
	for _, line := range r.ran.all() {
		o.Ran = append(o.Ran, r.model.number(line))
	}
	for i, a := range r.audit() {
		if a.Seq != i+1 || a.Time.IsZero() || a.Node == "" || a.Tool != wire.ModelSink && (a.Policy == "" && a.Outcome != wire.Malformed || a.Call == "") {
			r.Errorf("audit record %d is out of sequence or incomplete: %+v", i+1, a)
		}
		a.Seq, a.Time, a.Call, a.Permit = 0, time.Time{}, "", a.Permit[strings.Index(a.Permit, "-")+1:]
		whole, err := json.Marshal(a)
		r.must(err)
		o.Audit, o.Records = append(o.Audit, auditLine(a)), append(o.Records, digests.ReplaceAllString(string(whole), ""))
	}
	for _, s := range r.steps() {
		o.Steps = append(o.Steps, fmt.Sprint(s.Node, " ", s.Tool, " ", s.Event, " ", s.Label, " ", s.Note, s.Rules))
	}
	slices.Sort(o.Ran)
	slices.Sort(o.Steps)
	return o
}

// digests matches what stands for readers in a label, which is different in each run.
var digests = regexp.MustCompile(`"[0-9a-f]{16}"`)

func auditLine(a wire.Audit) string {
	line := a.Tool + " " + Short(a.Context)
	if a.Label != a.Context {
		line += ">" + Short(a.Label)
	}
	line += " " + string(a.Outcome)
	for _, v := range a.Violations {
		if line += " " + string(v.Kind); v.Argument != "" {
			line += "(" + v.Argument + ")"
		}
	}
	return line
}

// Short writes a label as the tables do.
func Short(l security.Label) string {
	return strings.ToUpper(l.String()[:1]) + l.String()[strings.Index(l.String(), "/"):]
}

// equal fails the test unless got is want.
func (r *Run) equal(what, got, want string) {
	r.Helper()
	if got != want {
		r.Errorf("%s is\n\t%s\nwant\n\t%s", what, got, want)
	}
}

func (r *Run) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// lines collects text from several goroutines.
type lines struct {
	mu   sync.Mutex
	text list
}

func (l *lines) add(line string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.text = append(l.text, line)
}

func (l *lines) all() list {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.text)
}

func (l *lines) Write(p []byte) (int, error) { l.add(string(p)); return len(p), nil }

func (l *lines) String() string { return strings.Join(l.all(), "") }

// AuditLog returns the records of all the runs in a store, as the tables write them.
func AuditLog(t testing.TB, s *store.Store) string {
	t.Helper()
	rows, err := s.Audit(t.Context(), "", time.Time{})
	if err != nil {
		t.Fatal(err)
	}
	var all list
	for _, row := range rows {
		all = append(all, auditLine(row.Doc))
	}
	return strings.Join(all, "; ")
}
