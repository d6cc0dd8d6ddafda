package cli

import (
	"testing"

	"github.com/weir/weir/starter"
)

func TestADenialThatNobodyWasAskedForIsNotAPersons(t *testing.T) {
	denial := func(by, note string) (r starter.AuditRecord) {
		r.Outcome, r.By, r.Note = "denied", by, note
		return r
	}
	s := summarise([]starter.AuditRecord{
		denial(unattended, noTerminal), denial("local-approver", noTerminal), denial("local-approver", inputEnded), denial("local-approver", "too dear"),
	})[0]
	if s.Asked != 4 || s.Denied != 1 {
		t.Errorf("%d asked and %d denied, want 4 and 1", s.Asked, s.Denied)
	}
}
