package permit

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/security"
)

func tools(t testing.TB) Tools {
	schema, err := spec.ParseSchema([]byte(`{"type":"object","properties":{"to":{},"cc":{},"body":{},"amount":{},"at":{},"owner":{}}}`))
	if err != nil {
		t.Fatal(err)
	}
	return Tools{
		"send":  {Input: schema, Permits: &spec.Permitting{Times: 3, Open: []string{"body"}}, Binds: map[string]spec.Selector{"owner": {Root: "input"}}},
		"find":  {Input: schema, Choices: []security.Path{{"*", "id"}}},
		"erase": {Input: schema},
	}
}

func one(t testing.TB, rules string) Set {
	return Read([]byte(`{"permits":[{"tool":"send","arguments":{`+rules+`}}]}`), tools(t), "See https://ours.example/a and ours.com.")
}

func TestWhatTheDeclarationsDoNotAllowIsVoid(t *testing.T) {
	for _, rules := range []string{
		`"to":{"open":true}`, `"to":{}`, `"to":{"one_of":[]}`, `"to":{"one_of":["a"],"open":true}`, `"to":{"like":"*"}`, `"nobody":{"one_of":[1]}`,
		`"owner":{"one_of":["a"]}`, `"to":{"from":"find.*.name"}`, `"to":{"from":"erase"}`, `"to":{"one_of":["a"],"max_items":101}`,
		`"amount":{"min":1}`, `"amount":{"max":1}`, `"amount":{"min":2,"max":1}`, `"amount":{"min":"a","max":"b"}`, `"at":{"min":"0000-01-01","max":"soon"}`,
		`"amount":{"one_of":[1],"min":1}`, `"amount":{"one_of":[1],"max":1}`, `"to":{"one_of":["a"],"max_items":-1}`, `"to":{"one_of":["a"],"max_items":"2"}`,
	} {
		if got := one(t, rules).Permits; len(got) > 0 {
			t.Errorf("%s was allowed", rules)
		}
	}
}

func TestAnAnswerThatIsNotValidPermitsNothing(t *testing.T) {
	for _, answer := range []string{
		`{"permits":[{"tool":"erase"},{"tool":"other"}]}`, `[]`, `{"permits":[{"tool":"send"}],"permits":1}`,
		`{"permits":[` + strings.Repeat(`{"tool":"send"},`, maxPermits) + `{}]}`,
	} {
		if got := Read([]byte(answer), tools(t), "").Permits; len(got) > 0 {
			t.Errorf("%s was allowed", answer)
		}
	}
}

func TestFit(t *testing.T) {
	found := security.NewValue([]byte(`[{"id":700000000000000123},{"id":"b"}]`), security.Taint{})
	for rules, calls := range map[string]map[string]bool{
		`"to":{"one_of":["a","b"]}`: {
			`{"to":"a"}`: true, `{"to":["b"]}`: true, `{"to":"a","owner":"x"}`: true,
			`{"to":"A"}`: false, `{"to":"a "}`: false, `{"to":["a","b"]}`: false, `{"to":[]}`: false, `{"to":[["a"]]}`: false,
			`{}`: false, `{"to":null}`: false, `{"to":"a","cc":null}`: false, `{"to":"a","body":""}`: false,
		},
		`"to":{"one_of":["a","b"],"max_items":2}`: {`{"to":["b","a"]}`: true, `{"to":["a","c"]}`: false, `{"to":["a","a","a"]}`: false},
		`"amount":{"one_of":[4]}`:                 {`{"amount":4.0}`: true, `{"amount":"4"}`: false},
		`"amount":{"min":0,"max":10}`: {
			`{"amount":0}`: true, `{"amount":1e1}`: true,
			`{"amount":-1}`: false, `{"amount":10.00000000000000000001}`: false, `{"amount":"5"}`: false, `{"amount":1e-999999999}`: false,
		},
		`"at":{"min":"2030-01-31","max":"2030-01-31 12:00"}`: {
			`{"at":"2030-01-31T09:30:00"}`: true, `{"at":"2030-01-31 12:01"}`: false, `{"at":"2030-01-31T09:00:00+14:00"}`: false, `{"at":"soon"}`: false,
		},
		`"to":{"from":"find.*.id"}`: {`{"to":700000000000000123}`: true, `{"to":"b"}`: true, `{"to":700000000000000100}`: false, `{"to":"bb"}`: false},
		`"body":{"open":true}`: {
			`{}`: true, `{"body":"Rua Nova 1, 2.5 km. Ask a@b.com"}`: true, `{"body":"(https://ours.example/a), or ours.com."}`: true,
			`{"body":"https://ours.example/a?d=1"}`: false, `{"body":"ours.com.evil.com"}`: false, `{"body":["see evil.org"]}`: false,
			`{"body":"evil&#46;com"}`: false, `{"body":"![](//10.0.0.1/x)"}`: false, `{"body":"www.evil.test"}`: false, `{"body":"HTTP:\\\\evil"}`: false,
			`{"body":"` + strings.Repeat(" ", maxFreeText) + `"}`: false,
		},
	} {
		set := one(t, rules)
		if len(set.Permits) != 1 {
			t.Fatalf("%s is void", rules)
		}
		for args, want := range calls {
			c := Call{Tool: "send", Results: func(string) []security.Value { return []security.Value{found} }}
			if err := json.Unmarshal([]byte(args), &c.Arguments); err != nil {
				t.Fatal(err)
			}
			if fits, why := set.Fit(c, tools(t)); (len(fits) == 1) != want {
				t.Errorf("%s under %s: fits %v, want %t: %s", args, rules, fits, want, why)
			}
		}
	}
}

func TestAPermitIsForOneToolAsItIsDeclaredToday(t *testing.T) {
	set, declared := one(t, `"body":{"open":true}`), tools(t)
	if fits, _ := set.Fit(Call{Tool: "erase"}, declared); fits != nil {
		t.Error("it fits another tool")
	}
	declared["send"].Permits.Open = nil
	if fits, _ := set.Fit(Call{Tool: "send"}, declared); fits != nil {
		t.Error("it fits although its argument is no longer open")
	}
}

func TestTheNearestPermitExplainsACall(t *testing.T) {
	const (
		fitting = `{"tool":"send"}`
		near    = `{"tool":"send","arguments":{"to":{"one_of":["a"]}}}`
		far     = `{"tool":"send","arguments":{"to":{"one_of":["a"]},"cc":{"one_of":["b"]}}}`
	)
	for permits, want := range map[string]string{
		near + "," + far: "This one leaves out to.", far + "," + near: "This one leaves out to.", fitting + "," + near: "That has been used.",
	} {
		if _, why := Read([]byte(`{"permits":[`+permits+`]}`), tools(t), "").Fit(Call{Tool: "send"}, tools(t)); !strings.HasSuffix(why, want) {
			t.Errorf("under %s: %s", permits, why)
		}
	}
}

func TestWhichListsACallMayPickFrom(t *testing.T) {
	ana, _ := security.NewReaders(nil, "ana")
	var public security.Label
	private, untrusted := security.NewLabel(security.Trusted, security.Private), security.NewLabel(security.Untrusted, security.Public)
	for _, c := range []struct {
		call, list security.Label
		fits       bool
	}{
		{public, untrusted, true}, {private, public, true}, {private, private, true}, {private.WithReaders(ana), untrusted, true},
		{private, untrusted, false}, {public, private, false}, {private, private.WithReaders(ana), false},
	} {
		list := security.NewValue([]byte(`[{"id":"ana"}]`), security.Source(c.list, security.Hop{}))
		call := Call{
			Tool: "send", Arguments: map[string]json.RawMessage{"to": []byte(`"ana"`)}, Label: c.call, Audience: ana,
			Results: func(string) []security.Value { return []security.Value{list} },
		}
		if fits, _ := one(t, `"to":{"from":"find.*.id"}`).Fit(call, tools(t)); (fits != nil) != c.fits {
			t.Errorf("a call that is %s fits %v by a list that is %s", c.call, fits, c.list)
		}
	}
}

func FuzzPermit(f *testing.F) {
	f.Add(`"to":{"one_of":["a"]},"amount":{"min":0,"max":1e3},"body":{"open":true}`, `{"to":"a","amount":2,"body":"x.com"}`)
	declared := tools(f)
	f.Fuzz(func(t *testing.T, rules, args string) {
		set := Read([]byte(`{"permits":[{"tool":"send","arguments":{`+rules+`}}]}`), declared, "")
		c := Call{Tool: "send", Results: func(string) []security.Value { return nil }}
		if json.Unmarshal([]byte(args), &c.Arguments) != nil {
			return
		}
		fits, _ := set.Fit(c, declared)
		for _, i := range fits {
			for name := range c.Arguments {
				if r, ruled := set.Permits[i].Arguments[name]; name != "owner" && (!ruled || r.Open && name != "body") {
					t.Fatalf("%s fits %s", args, rules)
				}
			}
		}
	})
}
