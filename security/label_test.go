package security

import (
	"encoding/json"
	"fmt"
	"strconv"
	"testing"
)

func want[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func TestJoinTakesTheHigherOfEachAxis(t *testing.T) {
	for i, a := range allLabels {
		for j, b := range allLabels {
			higher := allLabels[max(i/3, j/3)*3+max(i%3, j%3)]
			want(t, fmt.Sprint(a, " and ", b), a.Join(b), higher)
			want(t, fmt.Sprint("the taints ", a, " and ", b), Source(a, Hop{}).Join(Source(b, Hop{})).Label(), higher)
		}
	}
	want(t, "levels out of range", NewLabel(9, 9), NewLabel(Untrusted, UserIdentity))
}

func TestParseLabel(t *testing.T) {
	for _, l := range allLabels {
		got, err := ParseLabel(l.String())
		want(t, l.String(), fmt.Sprint(got, err), fmt.Sprint(l, nil))
	}
	for _, s := range []string{"", "trusted", "trusted/", "/public", "Trusted/public", "public/trusted", "trusted/public/", "trusted/ public"} {
		if l, err := ParseLabel(s); err == nil {
			t.Errorf("%q was read as %s", s, l)
		}
	}
}

func TestMissingOrUnknownLabelsAreErrors(t *testing.T) {
	const good = `{"integrity":"trusted","confidentiality":"public"}`
	for _, label := range []string{
		`null`, `{}`, `"trusted/public"`, `{"integrity":"trusted"}`, `{"confidentiality":"public"}`, `{"integrity":null,"confidentiality":"public"}`,
		`{"integrity":"","confidentiality":"public"}`, `{"integrity":"trusted","confidentiality":"secret"}`, `{"integrity":0,"confidentiality":0}`,
	} {
		if json.Unmarshal([]byte(label), new(Label)) == nil || json.Unmarshal([]byte(label), new(Taint)) == nil {
			t.Errorf("%s was read as a label", label)
		}
		for _, value := range []string{`{"label":%s,"value":1}`, `{"label":` + good + `,"fields":{"a":{"label":%s}}}`, `{"label":` + good + `,"items":[{"label":%s}]}`} {
			if data := fmt.Appendf(nil, value, label); json.Unmarshal(data, new(Value)) == nil {
				t.Errorf("%s was read as a value", data)
			}
		}
	}
	for _, value := range []string{`null`, `{"value":1}`, `{"label":` + good + `,"items":[null]}`, `{"label":` + good + `,"fields":{"a":null}}`, `{"label":` + good + `,"fields":{"a":{"value":1}}}`} {
		if json.Unmarshal([]byte(value), new(Value)) == nil {
			t.Errorf("%s was read as a value", value)
		}
	}
	if json.Unmarshal([]byte(`{"on_violation":"ignore"}`), new(Policy)) == nil {
		t.Error("an unknown mode was read")
	}
}

func nodes(trail []Hop) (names string) {
	for _, h := range trail {
		names += h.Node + " "
	}
	return names
}

func TestTrailsAreBounded(t *testing.T) {
	taint := Source(NewLabel(Untrusted, Private), Hop{Node: "source"})
	for i := range 1000 {
		taint = taint.Through(Hop{Node: strconv.Itoa(i)}).Through(Hop{Node: "source"})
	}
	want(t, "why untrusted", nodes(taint.WhyUntrusted()), "source 995 996 997 998 999 ")
	want(t, "why confidential", nodes(taint.WhyConfidential()), "source 995 996 997 998 999 ")
	want(t, "the trail of trusted data", nodes(Source(NewLabel(Trusted, Private), Hop{Node: "a"}).WhyUntrusted()), "")
	want(t, "the trail of public data", nodes(Source(NewLabel(Untrusted, Public), Hop{Node: "a"}).WhyConfidential()), "")
}

func TestTrailsShareNothing(t *testing.T) {
	stem := Source(NewLabel(Untrusted, Public), Hop{Node: "a"}).Through(Hop{Node: "b"}).Through(Hop{Node: "c"})
	left, right := stem.Through(Hop{Node: "left"}), stem.Through(Hop{Node: "right"})
	stem.WhyUntrusted()[0].Node = "changed"
	want(t, "the trails", nodes(left.WhyUntrusted())+nodes(right.WhyUntrusted())+nodes(stem.WhyUntrusted()), "a b c left a b c right a b c ")
}

func TestJoinKeepsTheTrailThatExplains(t *testing.T) {
	web, flaggedMail := Source(NewLabel(Untrusted, Private), Hop{Node: "web"}), Source(NewLabel(Untrusted, Private), Hop{Node: "mail", Rules: []string{"rule"}})
	passport := Source(NewLabel(Trusted, UserIdentity), Hop{Node: "passport"})
	for _, row := range []struct {
		joined Taint
		want   string
	}{
		{web.Join(passport), "web passport "}, {passport.Join(web), "web passport "},
		{web.Join(flaggedMail), "mail web "}, {flaggedMail.Join(web), "mail mail "},
		{web.Join(Source(web.Label(), Hop{Node: "later"})), "web web "},
	} {
		var stored Taint
		data, _ := json.Marshal(row.joined)
		want(t, "decoding", json.Unmarshal(data, &stored), nil)
		want(t, "the trails", nodes(stored.WhyUntrusted())+nodes(stored.WhyConfidential()), row.want)
	}
}
