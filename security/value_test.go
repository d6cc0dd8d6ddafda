package security

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

var (
	theirs = Source(NewLabel(Untrusted, Public), Hop{Node: "web"})
	secret = Source(NewLabel(Trusted, Private), Hop{Node: "vault"})
)

func plain(data string) Value { return NewValue([]byte(data), Taint{}) }

func path(s string) Path { return strings.FieldsFunc(s, func(r rune) bool { return r == '.' }) }

func labelled(v Value) string { return v.Taint().Label().String() + " " + string(v.JSON()) }

const hotels = `{"city":"Porto","hotels":[{"name":"A","review":"x"},{"name":"B","review":"y"}]}`

func TestMark(t *testing.T) {
	for _, row := range []struct{ data, path, marked string }{
		{hotels, "", "()"},
		{hotels, "city", "(city)"},
		{hotels, "*", "(city)(hotels)"},
		{hotels, "hotels.1", "(hotels.1)"},
		{hotels, "hotels.*.review", "(hotels.0.review)(hotels.1.review)"},
		{hotels, "hotels.2", ""},
		{hotels, "nothing", ""},
		{`{"a":null}`, "a", "(a)"},
		// Data of another shape than the path expects is marked more, never less.
		{hotels, "hotels.review", "(hotels.0.review)(hotels.1.review)"},
		{hotels, "city.name", "(city)"},
		{`"text"`, "a.b", "()"},
		{`[[{"a":1}],2]`, "a", "(0.0.a)(1)"},
	} {
		v, marked := plain(row.data).Mark(path(row.path), theirs, false), ""
		for _, part := range v.Parts() {
			if part.Label == theirs.Label() {
				marked += "(" + part.Path.String() + ")"
			}
		}
		want(t, row.path+" in "+row.data, marked, row.marked)
		want(t, "the data", v.String(), plain(row.data).String())
	}
}

// Whatever spelling of an index Get accepts, Mark must label the same item.
func TestMarkAndGetAgreeOnIndexes(t *testing.T) {
	for _, index := range []string{"1", "01", "+1", "-0", "-1", "2"} {
		if got := plain(`["a","b"]`).Mark(Path{index}, theirs, false).Get(Path{index}); !got.IsNull() && got.Taint().Label() != theirs.Label() {
			t.Errorf("the item %s is %s", index, labelled(got))
		}
	}
}

func TestPartsCarryTheirContainersLabel(t *testing.T) {
	v := plain(hotels).Mark(path("hotels"), secret, false).Mark(path("hotels.*.review"), theirs, false)
	for at, is := range map[string]string{
		"city": `trusted/public "Porto"`, "hotels.0.name": `trusted/private "A"`, "hotels.1.review": `untrusted/private "y"`,
		"hotels.0": `untrusted/private {"name":"A","review":"x"}`, "hotels.9": "trusted/private null",
		"hotels.0.review.deeper": "untrusted/private null", "nothing": "trusted/public null",
	} {
		want(t, at, labelled(v.Get(path(at))), is)
	}
	want(t, "the whole", v.Taint().Label(), NewLabel(Untrusted, Private))
	want(t, "its keys", v.Container().Label(), Label{})
	items, isList := v.Get(path("hotels")).Items()
	fields, isObject := items[0].Fields()
	want(t, "a field of an item", fmt.Sprint(isList, isObject, " ", labelled(fields["name"])), `true true trusted/private "A"`)
	_, isList = v.Items()
	_, isObject = plain("null").Fields()
	want(t, "the wrong kind", isList || isObject, false)
}

func TestValuesAreImmutable(t *testing.T) {
	parts := map[string]Value{"a": Text("x", theirs), "b": plain("[1]")}
	v := Object(parts, Taint{})
	before, _ := json.Marshal(v)
	parts["a"] = plain("2")
	v.Mark(path("b.0"), secret, true)
	v.Raise(secret)
	v.Through(Hop{Node: "later"})
	Withhold(v.Mark(path("a"), secret, false), Public)
	fields, _ := v.Fields()
	clear(fields)
	after, _ := json.Marshal(v)
	want(t, "the value", string(after), string(before))
}

func TestContainersKeepTheirPartsLabels(t *testing.T) {
	v := Array([]Value{plain("1"), Object(map[string]Value{"a": Text("<x>", theirs)}, Taint{}), {}}, secret).Through(Hop{Node: "step"})
	var stored Value
	data, _ := json.Marshal(v)
	want(t, "decoding", json.Unmarshal(data, &stored), nil)
	for _, v := range []Value{v, stored} {
		want(t, "the parts", fmt.Sprint(v.Parts()), "[{ trusted/private} {1.a untrusted/private}]")
		want(t, "the text", v.Get(path("1.a")).String(), "<x>")
		want(t, "the trail", nodes(v.Taint().WhyUntrusted()), "web step ")
	}
	want(t, "empty ones", labelled(Array(nil, theirs))+labelled(Object(nil, secret)), "untrusted/public []trusted/private {}")
}

func TestWithhold(t *testing.T) {
	v := plain(hotels).Mark(path("hotels.*.review"), Source(NewLabel(Untrusted, UserIdentity), Hop{}), false).Mark(path("hotels"), secret, false)
	for clearance, is := range map[Confidentiality]string{
		Public:       `{"city":"Porto","hotels":null}`,
		Private:      `{"city":"Porto","hotels":[{"name":"A","review":null},{"name":"B","review":null}]}`,
		UserIdentity: hotels,
	} {
		want(t, clearance.String(), Withhold(v, clearance).String(), is)
	}
	want(t, "the labels, which give away no key or length", fmt.Sprint(Withhold(v, Public).Parts()), "[{ trusted/public} {hotels trusted/private}]")
	want(t, "a whole value", labelled(Withhold(Text("x", secret), Public)), "trusted/private null")
}

func TestParsePath(t *testing.T) {
	for written, keys := range map[string]int{"": 0, "a": 1, "hotels.*.reviews": 3, "preço.0": 2} {
		p, err := ParsePath(written)
		want(t, written, fmt.Sprint(len(p), err), fmt.Sprint(keys, nil))
	}
	for _, written := range []string{".", "a.", ".a", "a..b", "a[0]", "/a/0", `"a"`, "a\nb", "a\u200b"} {
		if _, err := ParsePath(written); err == nil {
			t.Errorf("%q was read as a path", written)
		}
	}
}
