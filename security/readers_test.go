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
