package expr

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/security"
)

// run compiles source, sends it through JSON as a run's shape is sent, and evaluates it.
func run(t *testing.T, source string, input security.Value) (security.Value, error) {
	t.Helper()
	compiled, err := Selector(source, []string{"input", "error"})
	if err != nil {
		t.Fatalf("%s: %v", source, err)
	}
	var sel spec.Selector
	if err := json.Unmarshal(must(json.Marshal(compiled)), &sel); err != nil {
		t.Fatal(err)
	}
	read := func(path spec.Selector) security.Value { return input.Get(path.Path) }
	v, err := Select(t.Context(), sel, read)
	if err != nil {
		return Failure(err, sel, read), err
	}
	return v, nil
}

func plain(data string) security.Value { return security.NewValue(raw(data), security.Taint{}) }

func TestValues(t *testing.T) {
	input := plain(`{"text":"b\na\n<b>","doc":"{\"id\":700000000000000123,\"n\":[1.5]}","m":{"e":5,"d":4,"c":3,"b":2,"a":1},
		"ids":[700000000000000123,18446744073709551615,12345678901234567890123,12345678901234567890124,0.12345678901234567890,1e999,2.50]}`)
	for source, want := range map[string]string{
		`input.text.split("\n").sort()`:                                        `["<b>","a","b"]`,
		`input.text.replace("\n", "").replace("b", "x", 1)`:                    `"xa<b>"`,
		`input.text.split("\n").join(", ") + ["x"].join()`:                     `"b, a, <b>x"`,
		`"%s of %d".format([input.m.a, size(input.m)])`:                        `"1 of 5"`,
		`{"z": input.none, "a": [true, 1.5, 2u]}`:                              `{"a":[true,1.5,2],"z":null}`,
		`input.m.map(k, k).join()`:                                             `"abcde"`,
		`{"e":1,"d":1,"c":1,"b":1,"a":1}.filter(k, k != "c")`:                  `["a","b","d","e"]`,
		`input.m.transformList(k, v, v)`:                                       `[1,2,3,4,5]`,
		`["a", "b"].transformMapEntry(input, k, {k: input})`:                   `{"a":0,"b":1}`,
		`[[3], [1, 3]].flatten().distinct().sortBy(n, -n).slice(0, 1)`:         `[3]`,
		`parseJSON(input.doc).id`:                                              `700000000000000123`,
		`toJSON(parseJSON(input.doc))`:                                         `"{\"id\":700000000000000123,\"n\":[1.5]}"`,
		`timestamp("2026-01-02T00:00:00Z") + duration("24h")`:                  `"2026-01-03T00:00:00Z"`,
		`input.ids.map(n, n)`:                                                  `[700000000000000123,18446744073709551615,12345678901234567890123,12345678901234567890124,0.12345678901234567890,1e999,2.5]`,
		`input.ids.filter(n, n == input.ids[3]).map(n, "id-" + string(n))`:     `["id-12345678901234567890124"]`,
		`[input.ids[2] > 5, double(input.ids[4]) < 0.2, has(error.x) || true]`: `[true,true,true]`,
	} {
		if got, err := run(t, source, input); err != nil || string(got.JSON()) != want {
			t.Errorf("%s is %s, want %s", source, got.JSON(), want)
		}
	}
}

func TestValuesThatFail(t *testing.T) {
	input := plain(fmt.Sprintf(`{"text":%q,"list":[%s""]}`, strings.Repeat("x", 200_000), strings.Repeat(`"",`, 2000)))
	for source, want := range map[string]string{
		`input.text.replace("x", input.text)`:                     "more than 32 MiB",
		`input.list.join(input.text)`:                             "more than 32 MiB",
		`input.list.map(x, input.text)`:                           "more than 32 MiB",
		`input.list.map(x, input.text).join()`:                    "more than 32 MiB",
		`"%s".format([input.list.map(x, input.text)])`:            "more than 32 MiB",
		`input.list.map(x, size(parseJSON(toJSON(input.text))))`:  "cost limit",
		`input.list.map(x, input.list.map(y, input.list.size()))`: "cost limit",
		`parseJSON(input.text)`:                                   "parseJSON: line 1",
		`input.none.trim()`:                                       "no such overload",
		`1.0 / double(size(input.list) - 2001)`:                   "not finite",
		`{1: input.none}`:                                         "write string(key)",
		`bytes(input.list[0])`:                                    "JSON cannot hold",
	} {
		if got, err := run(t, source, input); err == nil || !strings.Contains(got.String(), want) {
			t.Errorf("%s is %.200s, want the error %s", source, got, want)
		}
	}
}

func TestResultsAndErrorsCarryAllThatWasRead(t *testing.T) {
	mark := func(i security.Integrity, c security.Confidentiality) security.Taint {
		return security.Source(security.NewLabel(i, c), security.Hop{Node: "input"})
	}
	input := plain(`{"plain":"p","mail":{"to":"a","body":"b"},"secret":"s","card":{"number":"4"}}`).
		Mark(security.Path{"mail", "body"}, mark(security.Untrusted, security.Public), false).
		Mark(security.Path{"secret"}, mark(security.Trusted, security.Private), false).
		Mark(security.Path{"card", "number"}, security.Taint{}, true)
	for source, want := range map[string]string{
		`input.plain + input.mail.to`:        "trusted/public",
		`size(input.mail)`:                   "untrusted/public",
		`input.mail["t" + "o"]`:              "untrusted/public",
		`true ? input.plain : input.secret`:  "trusted/private",
		`has(input.secret)`:                  "trusted/private",
		`[input.secret, input.mail.body][0]`: "untrusted/private",
		`toJSON(input.card)`:                 "trusted/public hidden",
		`{"a": 1}[input.secret]`:             "trusted/private failed",
		`{"a": 1}[input.card.number]`:        "trusted/public hidden failed",
	} {
		v, err := run(t, source, input)
		got := v.Taint().Label().String()
		(&security.Reader{Cap: security.UserIdentity, Hide: func(security.Value) raw { got += " hidden"; return nil }}).Show(v)
		if err != nil {
			got += " failed"
		}
		if got != want {
			t.Errorf("%s is %s, want %s", source, got, want)
		}
	}
}

func TestCELThatIsOnlyAPathIsThatPath(t *testing.T) {
	if sel := must(Selector(`input["a + 1"][0]`, []string{"input"})); sel.Computed != nil || sel.String() != "input.a + 1.0" {
		t.Errorf("got %#v", sel)
	}
}
