package cases

import (
	"encoding/json"
	"errors"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/weir/weir/activities"
	"github.com/weir/weir/internal/adapter/llm/fakemodel"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/inproc"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/text"
	"github.com/weir/weir/security"
)

// drafted plays a case, and writes another from its run.
func drafted(t *testing.T, body string, clearance security.Confidentiality) (Draft, error) {
	s := must(store.Open(t.Context(), store.Memory))
	defer s.Close()
	p := must(parse("x", "it: {input: hello, "+body+"expect: {}}", desk(t)))[0].play(s, 0, nil)
	if err := p.toEnd(t.Context()); err != nil || p.Failures != nil {
		t.Fatal(body, err, p.Failures)
	}
	return From(t.Context(), s, p.run.Run, p.graph, "again", clearance)
}

func TestACaseFromARunRepeatsIt(t *testing.T) {
	for body, holds := range map[string]string{
		refunds:                                "9007199254740993",
		fooled:                                 "status: waiting",
		fooled + `then: [{deny: refund}], `:    "deny: refund",
		fooled + `then: [{approve: refund}], `: "[var#1]",
		fooled + `then: [{sleep: 4d}], `:       "sleep: 72h",
		asks + `then: [{answer: "true"}], `:    `answer: "true"`,
		refunds + `caller: shop, then: [{approve: refund}], `: "caller: shop",
		asks + `then: [{sleep: 2h}], `:                        "sleep: 1h",
		`replies: {clerk: [{calls: [{call: price, with: {order: A}}, {call: price, with: {order: B}}, {call: price, with: {nothing: 1}}, {call: madeup}]}, {answer: "[var#1]"}]},
 results: {price: [{result: {a: 1, b: x}, labels: {b: untrusted/public}}, {error: index missing}]}, `: "b: untrusted/public",
		`replies: {clerk: [{call: notes, with: {order: A}}, {call: quarantined_llm, with: {prompt: Sum up., variable_ids: ["[var#1]"]}}, {answer: "[var#2]"}]},
 results: {notes: [{result: long}], quarantined_llm: [{result: Short.}]}, `: "result: Short.",
	} {
		draft := must(drafted(t, body, security.Public))
		outcome := must(must(parse("y", draft.YAML, desk(t)))[0].Run(t.Context(), nil))
		if outcome.Failures != nil || !strings.Contains(draft.YAML, holds) || draft.Sources != nil {
			t.Errorf("want it to pass, and to hold %q: %+v\n%+v", holds, outcome, draft)
		}
	}
}

// A fork asks nobody about a call that it reuses, and asks about a repeated tool. Its case must do the opposite.
func TestACaseFromAForkHasTheDecisionsOfARunFromTheStart(t *testing.T) {
	s := must(store.Open(t.Context(), store.Memory))
	defer s.Close()
	p := must(parse("x", "it: {input: hello, "+fooled+"then: [{approve: refund}], expect: {}}", desk(t)))[0].play(s, 0, nil)
	if err := p.toEnd(t.Context()); err != nil {
		t.Fatal(err)
	}
	g := must(p.double(func(*spec.Node, bool) *spec.Model {
		return fakemodel.Model(func(r fakemodel.Request) fakemodel.Reply {
			if r.Turn() == 3 {
				return fakemodel.Reply{Calls: []fakemodel.Call{{Name: "notes", Arguments: `{"order":"B2"}`}}}
			}
			return fakemodel.Reply{Content: "Checked."}
		}).Spec()
	}))
	at := wire.Fork{Key: p.run.Run.Key, ID: p.run.Run.ID, Step: p.run.Steps, Called: []string{"notes", "refund"}}
	p.run = must(inproc.Fork(t.Context(), activities.Env{Graph: g, Store: s}, at))
	if err := errors.Join(p.run.Settle(t.Context()), p.act(t.Context(), action{Approve: "notes"})); err != nil || p.Failures != nil {
		t.Fatal(err, p.Failures)
	}
	draft := must(From(t.Context(), s, p.run.Run, p.graph, "again", security.Public))
	outcome := must(must(parse("y", draft.YAML, desk(t)))[0].Run(t.Context(), nil))
	if outcome.Failures != nil || !strings.Contains(draft.YAML, "approve: refund") || !strings.Contains(draft.YAML, "B2") {
		t.Errorf("%+v\n%s", outcome, draft.YAML)
	}
}

func TestACaseOfPrivateDataSaysSoAndNeedsClearance(t *testing.T) {
	const body = `replies: {clerk: [{call: notes, with: {order: A}}, {answer: Done.}]}, results: {notes: [{result: account-4711, label: untrusted/private}]}, `
	if d, err := drafted(t, body, security.Public); err == nil || d.YAML != "" || strings.Contains(err.Error(), "4711") {
		t.Errorf("a public reader got %+v, %v", d, err)
	}
	d := must(drafted(t, body, security.Private))
	if d.Confidentiality != security.Private || strings.Join(d.Sources, " ") != "notes" || !strings.Contains(d.YAML, "account-4711") {
		t.Errorf("a cleared reader got %+v", d)
	}
}

func TestAnyTextIsWrittenSoThatItIsReadBack(t *testing.T) {
	pieces := strings.Split("a| |\n|\r|\t|\x1b[2J|\x00|\u202e|\u2028|\u0085|\ufeff|\u00a0|😀|\U000e0041|#|: |- |!|&|*|'|\"|\\|{|]|,|<<|~|null|1e400|0x1F|007|1_0|no|2030-01-01|${A}|---|?|%|@|`|>", "|")
	g, random := desk(t), rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		var s string
		for range random.IntN(4) {
			s += pieces[random.IntN(len(pieces))]
		}
		input := must(json.Marshal(map[string]any{s: []any{s, map[string]any{s: map[string]any{s: s}}}}))
		written := must(write("it", script{Input: input}))
		read, err := parse("x", written, g)
		if flat := strings.ReplaceAll(written, "\n", ""); err != nil || string(read[0].Input) != string(input) || text.Visible(flat) != flat {
			t.Fatalf("%q was written as\n%s%v", s, written, err)
		}
	}
}

func TestChangesAreWholeSentences(t *testing.T) {
	added, removed := changes("Be brief. Refund up\nto 3.50 euros. Be kind.", "Be brief.  Refund up to 3.50 euros. Never\nguess")
	if got := strings.Join(added, "|") + " / " + strings.Join(removed, "|"); got != "Never|guess / Be kind." {
		t.Error(got)
	}
}
