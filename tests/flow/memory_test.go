package flow

import (
	"reflect"
	"testing"
)

func TestMemory(t *testing.T) {
	for _, table := range Tables() {
		for _, s := range table.Scenarios {
			t.Run(table.Name+"/"+s.Name, func(t *testing.T) {
				t.Parallel()
				smooth := s.Play(t, &Memory{T: t})
				if t.Failed() {
					return
				}
				if rough := s.Play(t, &Memory{T: t, Rough: true}); !reflect.DeepEqual(rough, smooth) {
					t.Errorf("with checkpoints:\n%q\nwithout:\n%q", rough, smooth)
				}
			})
		}
	}
}

// A server's clock cannot be stopped, so only here can a signal be made to come just too late.
func TestMemoryLateApproval(t *testing.T) {
	w := &Memory{T: t}
	Scenario{
		With:  options{raw, asking},
		Model: list{"fetch", "write"},
		Person: func(r *Run) {
			a := r.pending(1)[0]
			w.run.Sleep(a.Expires.Sub(a.Asked))
			r.answer(a, true)
		},
		Audit: list{"fetch T/public allowed", "write U/public expired untrusted_context"},
		Ran:   list{"fetch"},
		Label: "U/public",
	}.Play(t, w)
}
