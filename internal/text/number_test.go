package text

import (
	"encoding/json"
	"reflect"
	"testing"
)

func TestUnmarshalExact(t *testing.T) {
	type arguments struct {
		ID, Count any
		More      map[string]any
	}
	var got arguments
	err := UnmarshalExact([]byte(`{"id":700000000000000123,"count":2,"more":{"a":[1.5,-9007199254740993],"b":3,"c":null}}`), &got)
	want := arguments{json.Number("700000000000000123"), 2.0, map[string]any{"a": []any{1.5, json.Number("-9007199254740993")}, "b": 3.0, "c": nil}}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v, %v", got, err)
	}
}

func TestRounds(t *testing.T) {
	for data, want := range map[string]bool{
		`[0.1, 1e30, 9007199254740992, 1.50]`: false, `{"9007199254740993":"\"9007199254740993"}`: false,
		`[1, 9007199254740993]`: true, `1e999`: true, `0.10000000000000001`: true,
	} {
		if got := AnyNumber([]byte(data), Rounds); got != want {
			t.Errorf("%s: got %v", data, got)
		}
	}
}
