package spec

import (
	"encoding/json"
	"testing"
)

func FuzzSleep(f *testing.F) {
	for _, seed := range []string{"90m", "30d", "2030-01-31T09:00:00+01:00", "-1s", "99999d"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, written string) {
		until, length, err := ParseSleep(written)
		if _, unwritable := json.Marshal(until); err == nil && (length < 0 || length > maxWait || unwritable != nil) {
			t.Errorf("%q was read as %v, %v", written, until, length)
		}
	})
}

// Whatever a server calls a schema, a model is offered JSON, and what fits it stays JSON.
func FuzzServerSchema(f *testing.F) {
	f.Add(`{"type":"object","properties":{"a":{"type":["integer","null"],"minimum":1}},"required":["a"]}`, `{"a":2}`)
	f.Add(`{"$ref":"#/$defs/n","$defs":{"n":{"type":"object","properties":{"next":{"$ref":"#/$defs/n"}}}}}`, `{"next":{}}`)
	f.Add(`{"anyOf":[{"properties":{"a":{"pattern":"(?=x)"}}},{"additionalProperties":true}]}`, `{"b":null}`)
	f.Fuzz(func(t *testing.T, schema, arguments string) {
		if !json.Valid([]byte(schema)) || !json.Valid([]byte(arguments)) {
			return
		}
		s := ServerArguments([]byte(schema))
		if offered := s.ForModel(nil, true); !json.Valid(offered) {
			t.Errorf("a model is offered %s", offered)
		}
		if fitted, err := s.Fit([]byte(arguments)); err == nil && !json.Valid(fitted) {
			t.Errorf("the arguments became %s", fitted)
		}
	})
}
