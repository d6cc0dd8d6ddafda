package graph

import (
	"context"
	"strings"
	"testing"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/security"
)

type (
	query struct {
		City string `json:"city,omitempty"`
	}
	found struct {
		Rooms []query `json:"rooms"`
	}
	needy struct {
		ID string `json:"id"`
	}
)

func nothing[In, Out any](context.Context, In) (out Out, err error) { return out, nil }

func finder(options ...ToolOption) *ToolDef {
	return Tool("find", "", nothing[query, found], options...)
}

var find = finder()

func declaring(options ...ToolOption) []Option { return []Option{Step("a", finder(options...))} }

// chain returns steps in sequence, and more.
func chain(names string, more ...Option) []Option {
	options := []Option{Sequence(strings.Fields(names)...)}
	for name := range strings.FieldsSeq(names) {
		options = append(options, Step(name, find))
	}
	return append(options, more...)
}

func reading(selector string) []Option {
	return chain("a", Step("b", find, With("city", selector)), Edge("a", "b"))
}

func TestBuildErrors(t *testing.T) {
	undo := Compensate(func(context.Context, query, found) error { return nil })
	check, always := Check(nothing[query, Verdict]), func(any) bool { return true }
	type (
		badTag struct {
			Body string `weir:"untrustd"`
		}
		badRule struct {
			Mail string `json:"mail,omitempty" validate:"emial"`
		}
	)
	for want, options := range map[string][]Option{
		"graph: it has 0 nodes": nil,

		`security: allow_untrusted_tools names "fnd", which is no tool; did you mean "find"?`: chain("a", AllowUntrustedTools("fnd")),
		"security: the expiry of approvals must be more than zero":                            chain("a", ApprovalExpiry(0)),
		"security: each heuristic layer must be off, flag or block":                           chain("a", Scanning(0)),
		"limits: none may be negative":                                                        chain("a", Limits{Turns: -1}),

		`tool a b: the name "a b" must be a letter`:                  {Step("a", Tool("a b", "", nothing[query, found]))},
		`the name "inspect_variable" is reserved`:                    {Step("a", Tool("inspect_variable", "", nothing[query, found]))},
		"tool t: its arguments must be a struct":                     {Step("a", Tool("t", "", nothing[string, found]))},
		"tool find: two different tools have this name":              {Agent("a", "Go.", find, finder())},
		`the weir tag of Body says "untrustd"; did you mean "untrus`: {Step("a", Tool("t", "", nothing[query, badTag]))},
		"emial":                                {Step("a", Tool("t", "", nothing[badRule, found]))},
		"another graph's answer is untrusted":  {Step("a", Peer[query, found]("p", "", Returns(security.Trusted, security.Public)))},
		"can have no compensation and call no": {Step("a", Peer[query, found]("p", "", Fast()))},

		`find has no argument "cty"; did you mean "city"?`:      declaring(UntrustedArguments("cty")),
		`find has no argument "town"; use one of city`:          declaring(Audited("town")),
		`find has no argument "City"`:                           declaring(Bind("City", "input.city")),
		`"input[0]" does not select a value`:                    declaring(Bind("city", "input[0]")),
		`there is no field "cty"; did you mean "city"?`:         declaring(Bind("city", "input.cty")),
		`there is no field "room"; did you mean "rooms"?`:       declaring(ReturnsAt("room", security.Untrusted, security.Public)),
		`"rooms.city" needs an index or * before "city"`:        declaring(ReturnsAt("rooms.city", security.Untrusted, security.Public)),
		`"rooms[*]" is not a path`:                              declaring(ReturnsAt("rooms[*]", security.Untrusted, security.Public)),
		"waive confidentiality, but has no check":               declaring(CheckWaivesCap()),
		"it has two checks":                                     declaring(check, check),
		"its check takes a graph.needy":                         declaring(Check(nothing[needy, Verdict])),
		"its compensation takes a string":                       declaring(Compensate(func(context.Context, query, string) error { return nil })),
		"a fast tool is read-only":                              declaring(Fast(), undo),
		"its attempts and timeout cannot be negative":           declaring(Timeout(-1)),
		"only an idempotent tool can be tried more than once":   declaring(Attempts(2)),
		"(dry_run) can only tighten the graph's (approve)":      declaring(Tighten(security.DryRun)),
		"(approve) can only tighten the graph's (block)":        append(declaring(Tighten(security.Approve)), OnViolation(security.Block)),
		`node input: the name "input" is reserved`:              chain("input"),
		"node a: two nodes have this name":                      chain("a b", Step("a", find)),
		"node a: an agent needs instructions":                   {Agent("a", " ")},
		"node a: it lists a tool twice":                         {Agent("a", "Go.", find, find)},
		"node a: its concurrency must be between 1 and 100":     {Step("a", find, Each("input", 101))},
		"node a: it cannot map over its own item":               {Step("a", find, Each("item", 0))},
		`node a: its input "city" is given twice`:               {Step("a", find, Literal("city", "x"), With("city", "input.city"))},
		`node a: find has no argument "id"`:                     {Step("a", find, Literal("id", 1))},
		"node a: json: unsupported type":                        {Step("a", find, Literal("city", func() {}))},
		`node a: the argument "city" is bound by the tool`:      {Step("a", finder(Bind("city", "input.city")), Literal("city", "x"))},
		`node a: t needs the argument "id"`:                     {Step("a", Tool("t", "", nothing[needy, found]))},
		"node c: no edge leads to it or from it":                chain("a b", Step("c", find)),
		"node b: it reads item.x, but maps over no list":        reading("item.x"),
		"node b: it reads b, but b does not come before it":     reading("b"),
		`node b: there is no node "aa"; did you mean "a"?`:      reading("aa"),
		"error.a is text and has no fields":                     reading("error.a.code"),
		`no field "rooms.0.city.x", since a string has none`:    reading("a.rooms.0.city.x"),
		"output: it reads a.x, but a is text and has no fields": {Agent("a", "Go."), Output("a.x")},
		`output: there is no node "last"`:                       chain("a", Output("last")),

		`edge a -> z: there is no node "z"`:                     chain("a", Edge("a", "z")),
		"edge a -> b: it is declared twice":                     chain("a b", Edge("a", "b")),
		"node a: it can never be reached":                       chain("a b", Edge("b", "a")),
		"edge a -> c: it reads b, but b does not come before":   chain("a b c", Edge("a", "c", If("b", always))),
		"edge b -> a (loop): a loop needs a bound":              chain("a b", Loop("b", "a", 0)),
		"a loop must lead back, but b does not come before a":   chain("a b", Loop("a", "b", 2)),
		"edge c -> b (loop): it overlaps b -> a (loop); one lo": chain("a b c", Loop("b", "a", 2), Loop("c", "b", 2)),
	} {
		if g, err := New[query, found]("g", append(options, Input(security.Trusted))...); g != nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v\nwant %s", err, want)
		}
	}
}

func TestBuildListsAllErrorsTogether(t *testing.T) {
	_, err := New[query, found]("9", Step("a", finder(Audited("cty")), With("city", "")), Agent("b", ""), Edge("a", "c"), Edge("a", "b"))
	const want = `graph "9" cannot be built:
  node a: "" does not select a value: write input or a node's name, then keys or indexes, as in input.city or search.hotels.0
  output: the graph gives a graph.found, which is not what b answers with; add graph.Answer[graph.found]()
  graph: the name "9" must be a letter followed by at most 63 letters, digits, _ or -
  input: state its integrity: trusted if whoever starts a run may direct it, or else untrusted
  tool find: find has no argument "cty"; did you mean "city"?
  node b: an agent needs instructions
  edge a -> c: there is no node "c"; did you mean "a"?`
	if err == nil || err.Error() != want {
		t.Errorf("got %v\nwant %s", err, want)
	}
}

func TestOneGraphsSettingsDoNotReachAnothersTool(t *testing.T) {
	declared := func(options ...Option) *spec.Tool {
		g, err := New[query, found]("g", chain("a", append(options, Input(security.Trusted))...)...)
		if err != nil {
			t.Fatal(err)
		}
		return spec.Of(g).Tools["find"]
	}
	strict, loose := declared(), declared(AllowUntrustedTools("find"), Defaults(security.Trusted, security.Private), OnViolation(security.DryRun))
	if p := strict.Policy; p.AcceptsUntrusted || p.Cap != security.Public || p.OnViolation != security.Approve || strict.Source.String() != "untrusted/public" {
		t.Errorf("a tool that declares nothing has %+v and gives %s", p, strict.Source)
	}
	if !loose.Policy.AcceptsUntrusted || loose.Version == strict.Version || declared().Version != strict.Version {
		t.Error("the policy's version does not follow the policy")
	}
}
