package graph

import (
	"encoding/json"
	"testing"

	"github.com/weir/weir/internal/engine/spec"
)

// A check compares these with its arguments, in which a long id keeps its digits.
func TestFactsAndEarlierCallsKeepLargeNumbers(t *testing.T) {
	const id = "700000000000000123"
	inv := &spec.Invocation{Facts: map[string]json.RawMessage{"id": []byte(id)}, Earlier: []json.RawMessage{[]byte(`{"id":` + id + `}`)}}
	ctx := inv.Context(t.Context())
	if fact, err := ReadFact[any](ctx, "id"); err != nil || fact != json.Number(id) {
		t.Errorf("the fact is %v, %v", fact, err)
	}
	if calls, err := EarlierCalls[map[string]any](ctx); err != nil || calls[0]["id"] != json.Number(id) {
		t.Errorf("the calls are %v, %v", calls, err)
	}
}
