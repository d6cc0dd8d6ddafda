package security

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func set(names ...string) Readers {
	r, _ := NewReaders([]byte("key"), names...)
	return r
}

func TestReadersOnlyShrink(t *testing.T) {
	private := NewLabel(Trusted, Private)
	all := []Label{{}, private, NewLabel(Untrusted, UserIdentity)}
	for _, r := range []Readers{Nobody(), set("ana"), set("ana", "rui"), set("rui", "eve")} {
		all = append(all, private.WithReaders(r))
	}
	for _, a := range all {
		for _, b := range all {
			joined := a.Join(b)
			if joined != b.Join(a) || joined.Join(a) != joined || joined.readers.Named() != (a.readers.Named() || b.readers.Named()) {
				t.Errorf("%#v and %#v join as %#v", a, b, joined)
			}
			for _, c := range all {
				if joined.Join(c) != a.Join(b.Join(c)) {
					t.Errorf("the order of joining %#v, %#v and %#v matters", a, b, c)
				}
			}
			for _, name := range []string{"ana", "rui", "eve"} {
				may := func(l Label) bool { return l.confidentiality == Public || l.ReadableBy(set(name)) }
				if may(joined) != (may(a) && may(b)) {
					t.Errorf("%s may read the join of %#v and %#v: %t", name, a, b, may(joined))
				}
			}
		}
	}
}

func TestReadersInJSON(t *testing.T) {
	for _, r := range []Readers{Nobody(), set("ana", "rui")} {
		label := Label{}.WithReaders(r)
		data, err := json.Marshal(label)
		var back Label
		if err != nil || json.Unmarshal(data, &back) != nil || back != label || strings.Contains(string(data), "ana") {
			t.Errorf("%s came back as %#v: %v", data, back, err)
		}
		// This is how the first release reads a label.
		if json.Unmarshal(data, &struct{ Confidentiality Confidentiality }{}) == nil {
			t.Errorf("the first release would read %s as a weaker label", data)
		}
	}
	for _, rest := range []string{`"private","readers":[]`, `"private+readers"`, `"private+readers","readers":["ana"]`} {
		if json.Unmarshal([]byte(`{"integrity":"trusted","confidentiality":`+rest+`}`), new(Label)) == nil {
			t.Errorf("%s was accepted", rest)
		}
	}
}

func TestReadersAloneInJSON(t *testing.T) {
	back := set("ana")
	if data, err := json.Marshal(Readers{}); err != nil || json.Unmarshal(data, &back) != nil || back.Named() {
		t.Errorf("%s came back as %v: %v", data, back, err)
	}
	const digest = `"0123456789abcdef"`
	for items, want := range map[string]string{
		`"0123"`: "digits", `"0123456789abcdeg"`: "digits", digest + strings.Repeat(","+digest, MaxReaders): "at most", digest + ",1": "number",
	} {
		if err := json.Unmarshal([]byte("["+items+"]"), &back); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("[%s] gave the error %v, want one with %q", items, err, want)
		}
	}
}

func TestWhatNamesReadersIsNeverPublic(t *testing.T) {
	if l := (Label{}).WithReaders(set("ana")); l.confidentiality != Private {
		t.Errorf("a label with readers is %s", l)
	}
	strangers := NewLabel(Untrusted, Public)
	v := Object(map[string]Value{"note": Text("", Source(strangers, Hop{}))}, Taint{}).Restrict(nil, Hop{}, func(Value) Readers { return set("ana") })
	if own := v.fields["note"].own.label; own != strangers || !v.Get(Path{"note"}).Taint().Label().ReadableBy(set("ana")) {
		t.Errorf("the part's own label is %s, and the whole's %s", own, v.own.label)
	}
}

func TestASecondRuleLeavesTheReadersThatBothName(t *testing.T) {
	v := NewValue([]byte(`{"body":""}`), Source(NewLabel(Untrusted, Public), Hop{}))
	for _, r := range []Readers{set("ana", "rui"), set("rui", "eve")} {
		v = v.Restrict(Path{"body"}, Hop{}, func(part Value) Readers {
			if part.Container().Label().integrity != Untrusted {
				t.Error("the rule is given the part without its container's label")
			}
			return r
		})
	}
	if got := v.Taint().Label().Readers(); got != set("rui") {
		t.Errorf("the readers are %v, want %v", got, set("rui"))
	}
}

func TestALargeSetIsCutShort(t *testing.T) {
	var names []string
	for i := range MaxReaders + 1 {
		names = append(names, strconv.Itoa(i))
	}
	if r, all := NewReaders(nil, names...); all || len(slices.Collect(r.digests)) != MaxReaders {
		t.Errorf("%d names gave %v, %t", len(names), r, all)
	}
}

func TestAllowingAReaderAllocatesNothing(t *testing.T) {
	call := Call{Context: Label{}.WithReaders(set("ana", "rui")), Audience: set("rui"), Arguments: []Argument{{Name: "body", Label: Label{}.WithReaders(set("rui", "eve"))}}}
	if n := testing.AllocsPerRun(10, func() {
		if Judge(Policy{}, call).Outcome != Allowed {
			t.Fatal("a reader was refused")
		}
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}
