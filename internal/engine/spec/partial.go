package spec

import (
	"encoding/json"
	"errors"
	"slices"
)

// FitPartly finds the faults of an object that can be found without the fields
// named in unread, which data must leave out. Its error is that of [Schema.Fit].
func (s *Schema) FitPartly(data json.RawMessage, unread []string) error {
	plain := *s
	plain.goType = nil // A type's own validation may compare one field with another.
	_, err := plain.Fit(data)
	e, invalid := errors.AsType[*InvalidError](err)
	if !invalid {
		return nil
	}
	if e.Problems = slices.DeleteFunc(e.Problems, func(p Problem) bool { return p.Field == "" || slices.Contains(unread, p.Field) }); len(e.Problems) == 0 {
		return nil
	}
	return e
}
