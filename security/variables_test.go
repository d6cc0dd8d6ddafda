package security

import (
	"encoding/json"
	"testing"
)

func TestReader(t *testing.T) {
	mixed := plain(`{"a":1,"s":2,"u":3}`).Mark(path("s"), secret, false).Mark(path("u"), theirs, false)
	stored := plain(`{"a":1,"h":2}`).Mark(path("h"), theirs, true)
	for _, row := range []struct {
		name    string
		reader  Reader
		value   Value
		inspect bool
		// want is the context afterwards, then what is shown, with a hidden part's label in its place.
		want string
	}{
		{"untrusted parts are hidden", Reader{Cap: Private, AutoHide: true}, mixed, false, `trusted/private {"a":1,"s":2,"u":"untrusted/public"}`},
		{"hiding is off", Reader{Cap: Private}, mixed, false, `untrusted/private {"a":1,"s":2,"u":3}`},
		{"the context is already untrusted", Reader{Context: theirs, Cap: Private, AutoHide: true}, mixed, false, `untrusted/private {"a":1,"s":2,"u":3}`},
		{"parts above the cap are hidden", Reader{}, mixed, false, `untrusted/public {"a":1,"s":"trusted/private","u":3}`},
		{"inspection shows all but those", Reader{AutoHide: true}, mixed, true, `untrusted/public {"a":1,"s":"trusted/private","u":3}`},
		{"an untrusted container hides its keys", Reader{Cap: Private, AutoHide: true}, mixed.Raise(theirs), false, `trusted/public "untrusted/private"`},
		{"a hidden part has its container's label", Reader{Cap: Private, AutoHide: true}, mixed.Raise(secret), false, `trusted/private {"a":1,"s":2,"u":"untrusted/private"}`},
		{"a tool hid a part", Reader{Context: theirs}, stored, false, `untrusted/public {"a":1,"h":"untrusted/public"}`},
		{"it stays hidden in a new container", Reader{}, Array([]Value{stored.Get(path("h"))}, theirs), false, `untrusted/public ["untrusted/public"]`},
		{"a part of it stays hidden", Reader{}, plain(`[1]`).Mark(nil, Taint{}, true).Get(path("0")), false, `trusted/public "trusted/public"`},
		{"it can be inspected", Reader{}, stored, true, `untrusted/public {"a":1,"h":2}`},
		{"a null says something too", Reader{}, NewValue(nil, theirs), false, `untrusted/public null`},
	} {
		r := row.reader
		r.Hide = func(part Value) json.RawMessage { return quote(part.Taint().Label().String()) }
		show := r.Show
		if row.inspect {
			show = r.Inspect
		}
		var v Value // As it comes back from the store.
		data, _ := json.Marshal(row.value)
		want(t, "decoding", json.Unmarshal(data, &v), nil)
		shown := string(show(v).JSON())
		want(t, row.name, r.Context.Label().String()+" "+shown, row.want)
	}
}

func lookup(id string, field Path) (Value, bool) {
	v, ok := map[string]Value{
		"var_u": Text("see [var_s]", theirs), "var_s": Text("pin", secret), "var_n": NewValue([]byte("7"), theirs),
		"var_o": plain(`{"a":1,"b":"x"}`).Mark(path("b"), theirs, false),
	}[id]
	return v.Get(field), ok
}

func TestExpand(t *testing.T) {
	for written, is := range map[string]string{
		`"[var_n]"`:           `untrusted/public 7`,
		`"\u005bvar_n]"`:      `untrusted/public 7`,
		`" [var_n]"`:          `untrusted/public " 7"`,
		`"[var_n][var_s]"`:    `untrusted/private "7pin"`,
		`"[var_o]"`:           `untrusted/public {"a":1,"b":"x"}`,
		`"o=[var_o]"`:         `untrusted/public "o={\"a\":1,\"b\":\"x\"}"`,
		`"[var_o.a]"`:         `trusted/public 1`,
		`"[var_u]"`:           `untrusted/public "see [var_s]"`,
		`"a [var_u]"`:         `untrusted/public "a see [var_s]"`,
		`{"[var_s]":"var_s"}`: `trusted/public {"[var_s]":"var_s"}`,
		`[[{"k":"[var_s]"}]]`: `trusted/private [[{"k":"pin"}]]`,

		`["",null,12345678901234567890]`: `trusted/public ["",null,12345678901234567890]`,
	} {
		v, err := Expand([]byte(written), 100, lookup)
		want(t, written, err, nil)
		want(t, written, labelled(v), is)
	}
	v, _ := Expand([]byte(`{"to":"a","body":"[var_u]"}`), 100, lookup)
	want(t, "what the model wrote itself", labelled(v.Get(path("to"))), `trusted/public "a"`)
}

func TestExpandRefuses(t *testing.T) {
	for written, why := range map[string]error{
		`"[var_x]"`: ErrUnknownVariable, `{"a":["[var_n]","b [var_x]"]}`: ErrUnknownVariable,
		`["[var_s]","[var_s]"]`: nil, `["[var_s]","[var_s] [var_n]"]`: ErrExpansionSize,
	} {
		v, err := Expand([]byte(written), 10, lookup)
		want(t, written, err, why)
		want(t, "whether it gave nothing", v.IsNull(), why != nil)
	}
}
