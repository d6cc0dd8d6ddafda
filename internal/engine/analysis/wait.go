package analysis

import "github.com/weir/weir/internal/engine/spec"

func waitsFor(t *spec.Tool, kind spec.WaitKind) bool { return t.Wait != nil && t.Wait.For == kind }

// sleep notes a call of t with the given label. If t is a sleep, that label controls all that follows.
func (n *node) sleep(t *spec.Tool, call facts) {
	if !waitsFor(t, spec.ForTime) {
		return
	}
	n.slept = union(n.slept, call.sureIf(n.Each == nil && n.Agent == nil).through(n.Name))
	if n.Each != nil { // Its later items follow too.
		n.control = union(n.control, n.slept)
	}
}
