package spec

import "testing"

// Validating against any of these would overflow the stack, which ends the process.
func TestSchemaWhoseReferencesLeadInACircleIsRefused(t *testing.T) {
	for _, source := range []string{
		`{"$ref":"#"}`, `{"$REF":"#"}`, `{"allOf":[{"$ref":"#"}]}`, `{"if":{"$ref":"#"}}`, `{"dependentSchemas":{"a":{"$ref":"#"}}}`,
		`{"$ref":"#/$defs/a","$defs":{"a":{"not":{"$ref":"#/$defs/b"}},"b":{"$ref":"#/$defs/a"}}}`,
		`{"$anchor":"a","$ref":"#a"}`, `{"$dynamicAnchor":"a","$dynamicRef":"#a"}`,
	} {
		if _, err := ParseSchema([]byte(source)); err == nil {
			t.Errorf("%s was accepted", source)
		}
	}
}

func TestSchemaMayBeRecursiveThroughItsData(t *testing.T) {
	s, err := ParseSchema([]byte(`{"$ref":"#/$defs/tree","$defs":{"tree":{"type":"array","items":{"$ref":"#/$defs/tree"}}}}`))
	if err != nil {
		t.Fatal(err)
	}
	if _, err := s.Fit([]byte(`[[],[[]]]`)); err != nil {
		t.Error(err)
	}
	if _, err := s.Fit([]byte(`[[1]]`)); err == nil {
		t.Error("a number was taken for a tree")
	}
}
