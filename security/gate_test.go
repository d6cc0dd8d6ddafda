package security

import (
	"fmt"
	"slices"
	"testing"
)

var allLabels = []Label{NewLabel(Trusted, Public), NewLabel(Trusted, Private), NewLabel(Trusted, UserIdentity), NewLabel(Untrusted, Public), NewLabel(Untrusted, Private), NewLabel(Untrusted, UserIdentity)}

// How far a call's violations go.
const (
	clean    = iota // It has none.
	waivable        // Its check may waive them all.
	firm            // It has one that its check may not waive.
)

// outcomes is the whole gate: by the check's verdict and the violations, the
// outcome in the modes approve, block and dry_run, and in one that does not exist.
var outcomes = map[Verdict][3][4]Outcome{
	NoCheck:    {clean: {Allowed, Allowed, Allowed, Allowed}, waivable: {Ask, Blocked, Unenforced, Blocked}, firm: {Ask, Blocked, Unenforced, Blocked}},
	CheckAllow: {clean: {Allowed, Allowed, Allowed, Allowed}, waivable: {Waived, Waived, Waived, Waived}, firm: {Ask, Blocked, Unenforced, Blocked}},
	CheckAsk:   {clean: {Ask, Ask, Ask, Ask}, waivable: {Ask, Ask, Ask, Ask}, firm: {Ask, Blocked, Ask, Blocked}},
	CheckDeny:  {},
	"maybe":    {},
}

func everyPolicy() (all []Policy) {
	for _, limit := range []Confidentiality{Public, Private, UserIdentity} {
		for mode := range Mode(4) {
			for bits := range 16 {
				p := Policy{AcceptsUntrusted: bits&1 != 0, CheckWaivesCap: bits&2 != 0, Cap: limit, OnViolation: mode}
				if bits&4 != 0 {
					p.UntrustedArguments = append(p.UntrustedArguments, "free")
				}
				if bits&8 != 0 {
					p.UntrustedArguments = append(p.UntrustedArguments, "bound")
				}
				all = append(all, p)
			}
		}
	}
	return all
}

// expected works out the violations of a call with one free and one bound argument.
func expected(p Policy, context, free, bound Label) (found []Violation, severity int) {
	add := func(broken bool, v Violation, howFar int) {
		if broken {
			found, severity = append(found, v), max(severity, howFar)
		}
	}
	refuses := func(name string, l Label) bool {
		return l.integrity == Untrusted && !p.AcceptsUntrusted && !slices.Contains(p.UntrustedArguments, name)
	}
	add(refuses("", context), Violation{UntrustedContext, ""}, waivable)
	add(refuses("free", free), Violation{UntrustedArgument, "free"}, waivable)
	add(refuses("bound", bound), Violation{UntrustedArgument, "bound"}, firm)
	levels := []Confidentiality{context.confidentiality, free.confidentiality, bound.confidentiality}
	above := Violation{AboveCap, []string{"", "free", "bound"}[slices.Index(levels, slices.Max(levels))]}
	add(slices.Max(levels) > p.Cap && p.CheckWaivesCap, above, waivable)
	add(slices.Max(levels) > p.Cap && !p.CheckWaivesCap, above, firm)
	return found, severity
}

func TestJudgeEveryCase(t *testing.T) {
	cases := 0
	for _, p := range everyPolicy() {
		for i := range 6 * 6 * 6 {
			context, free, bound := allLabels[i%6], allLabels[i/6%6], allLabels[i/36]
			violations, severity := expected(p, context, free, bound)
			for verdict, table := range outcomes {
				call := Call{Context: context, Arguments: []Argument{{"free", free, false}, {"bound", bound, true}}, Check: verdict}
				if got, want := Judge(p, call), table[severity][p.OnViolation]; got.Outcome != want || !slices.Equal(got.Violations, violations) {
					t.Fatalf("%+v\n%+v\ngot %v, want %v %v", p, call, got, want, violations)
				}
				cases++
			}
		}
	}
	t.Log(cases, "cases")
}

func TestZeroValuesFailClosed(t *testing.T) {
	if (Decision{}).Outcome != Blocked {
		t.Error("the zero decision does not block")
	}
	got := Judge(Policy{}, Call{Context: NewLabel(Untrusted, Private)})
	if want := (Decision{Ask, []Violation{{Kind: UntrustedContext}, {Kind: AboveCap}}}); fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("the zero policy gives %v, want %v", got, want)
	}
}

func TestCleared(t *testing.T) {
	for clearance, want := range map[Confidentiality]string{Public: "y--y--", Private: "yy-yy-", UserIdentity: "yyyyyy"} {
		for i, l := range allLabels {
			if got := Cleared(clearance, l); got != (want[i] == 'y') {
				t.Errorf("Cleared(%s, %s) is %t", clearance, l, got)
			}
		}
	}
}

var (
	mailPolicy = Policy{Cap: Private, UntrustedArguments: []string{"body"}}
	mailCall   = Call{Context: NewLabel(Trusted, Private), Arguments: []Argument{{Name: "to", Label: NewLabel(Trusted, Private), Bound: true}, {Name: "subject"}, {Name: "body", Label: NewLabel(Untrusted, Public)}}}
)

func TestAllowingAllocatesNothing(t *testing.T) {
	var d Decision
	if n := testing.AllocsPerRun(100, func() { d = Judge(mailPolicy, mailCall) }); n != 0 || d.Outcome != Allowed {
		t.Errorf("%v allocations, outcome %v", n, d.Outcome)
	}
}

func BenchmarkJudge(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		if Judge(mailPolicy, mailCall).Outcome != Allowed {
			b.Fatal("it was not allowed")
		}
	}
}
