package security

import (
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"
)

// decoded returns what JSON means, whatever its spaces and escapes.
func decoded(t testing.TB, data []byte) any {
	t.Helper()
	dec := json.NewDecoder(strings.NewReader(string(data)))
	dec.UseNumber()
	var v any
	if err := dec.Decode(&v); err != nil || !json.Valid(data) {
		t.Fatalf("%q is not JSON: %v", data, err)
	}
	return v
}

func FuzzLabel(f *testing.F) {
	for _, seed := range []string{"untrusted/private", "trusted/", "/", `{"integrity":"trusted","confidentiality":"user_identity"}`, `{"integrity":0}`, "null"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, s string) {
		if l, err := ParseLabel(s); err == nil && l.String() != s {
			t.Errorf("%q was read as %s", s, l)
		}
		var l, again Label
		if json.Unmarshal([]byte(s), &l) != nil {
			return
		}
		var said struct{ Integrity, Confidentiality string }
		if err := json.Unmarshal([]byte(s), &said); err != nil || said.Integrity+"/"+said.Confidentiality != l.String() {
			t.Errorf("%q was read as %s", s, l)
		}
		if data, err := json.Marshal(l); err != nil || json.Unmarshal(data, &again) != nil || again != l {
			t.Errorf("%s came back as %s", l, again)
		}
	})
}

func FuzzExpand(f *testing.F) {
	for _, seed := range []string{`"[var_a]"`, `{"k":["x [var_a] [var_b.n]",1]}`, `{"[var_a]":"[[var_b]]"}`, `"\u005bvar_a]"`, `"[var_c]"`, `"[var_b.]"`} {
		f.Add(seed)
	}
	// The one variable refers to the other, which a second pass would fill in.
	variables := map[string]Value{
		"var_a": Text("§ [var_b]", Source(NewLabel(Untrusted, Public), Hop{})),
		"var_b": NewValue([]byte(`{"n":"¶"}`), Source(NewLabel(Trusted, Private), Hop{})),
	}
	f.Fuzz(func(t *testing.T, written string) {
		if !json.Valid([]byte(written)) || len(written) > 1000 {
			return
		}
		meaning, _ := json.Marshal(decoded(t, []byte(written)))
		if strings.ContainsAny(string(meaning), "§¶") {
			return
		}
		var used Label
		v, err := Expand([]byte(written), 100, func(id string, field Path) (Value, bool) {
			v, ok := variables[id]
			used = used.Join(v.Taint().Label())
			return v.Get(field), ok
		})
		if err != nil {
			if !errors.Is(err, ErrUnknownVariable) && !errors.Is(err, ErrExpansionSize) {
				t.Fatal(err)
			}
			return
		}
		if got := v.Taint().Label(); got != used {
			t.Errorf("it is labelled %s, and used variables labelled %s", got, used)
		}
		if out := decoded(t, v.JSON()); used == (Label{}) && !reflect.DeepEqual(out, decoded(t, []byte(written))) {
			t.Errorf("with no reference, it became %s", v.JSON())
		}
		if strings.Contains(string(v.JSON()), "¶") && !strings.Contains(string(meaning), "var_b") {
			t.Errorf("it was expanded twice: %s", v.JSON())
		}
		reader := Reader{AutoHide: true, Hide: func(Value) json.RawMessage { return []byte("0") }}
		if shown := reader.Show(v).String(); strings.ContainsAny(shown, "§¶") {
			t.Errorf("a variable's content lost its label: %s", shown)
		}
	})
}

func FuzzPath(f *testing.F) {
	f.Add("hotels.*.reviews", `{"hotels":[{"reviews":["a"]},{"name":"b"}]}`)
	f.Add("0.a", `[{"a":1},{"a":2}]`)
	f.Add("a.b", `{"a":"text"}`)
	f.Add("a[0]", `{"a":[1]}`)
	f.Add("a.1", `{"a":[1,2]}`)
	f.Fuzz(func(t *testing.T, written, data string) {
		path, err := ParsePath(written)
		if err == nil && path.String() != written {
			t.Errorf("%q was read as %q", written, path)
		}
		if err != nil || !json.Valid([]byte(data)) || len(data) > 1000 {
			return
		}
		marked := NewValue([]byte(data), Taint{}).Mark(path, secret, false)
		if !reflect.DeepEqual(decoded(t, marked.JSON()), decoded(t, []byte(data))) {
			t.Errorf("marking changed the data to %s", marked.JSON())
		}
		if part := marked.Get(path); !part.IsNull() && part.Container().Label() != secret.Label() {
			t.Errorf("the part at %q, %s, is labelled %s", path, part.JSON(), part.Container().Label())
		}
		if part := Withhold(marked, Public).Get(path); !part.IsNull() {
			t.Errorf("the part at %q, %s, is not withheld", path, part.JSON())
		}
	})
}

func FuzzValueJSON(f *testing.F) {
	const low, high = `"label":{"integrity":"trusted","confidentiality":"public"}`, `"label":{"integrity":"untrusted","confidentiality":"private"}`
	for _, seed := range []string{
		`{` + low + `,"value":[1,"a"]}`, `{` + low + `,"fields":{"a":{` + high + `,"hidden":true,"value":1}}}`,
		`{` + high + `,"items":[{` + low + `}]}`, `{` + low + `,"items":[null]}`, `{` + low + `,"fields":{}}`, `{"value":1}`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, s string) {
		var v, again Value
		if len(s) > 2000 || json.Unmarshal([]byte(s), &v) != nil {
			return
		}
		data, err := json.Marshal(v)
		if err != nil || json.Unmarshal(data, &again) != nil {
			t.Fatalf("it does not come back from %s: %v", data, err)
		}
		if !reflect.DeepEqual(decoded(t, again.JSON()), decoded(t, v.JSON())) || !reflect.DeepEqual(again.Parts(), v.Parts()) {
			t.Errorf("it came back changed, from %s", data)
		}
		for _, part := range v.Parts() {
			if got := v.Get(part.Path).Container().Label(); got != part.Label || got.Join(v.Taint().Label()) != v.Taint().Label() {
				t.Errorf("the part at %q is listed as %s and read as %s, in a whole of %s", part.Path, part.Label, got, v.Taint().Label())
			}
		}
	})
}
