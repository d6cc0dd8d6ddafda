package graph

import (
	"errors"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/security"
)

// Permits lets a call of the tool run unasked after its agent has read untrusted
// text, if the trusted request plainly asked for that call. A model that sees
// only the trusted text says which calls those are. An attacker can still make
// such a call happen or not. One permit is good for at most so many calls; zero means 1.
//
// The open arguments may hold free text, such as a mail's body. Every other
// argument must be a constant, in a range, or one of some tool's [Choices].
func Permits(times int, open ...string) ToolOption {
	return declare(func(t *spec.Tool) { t.Permits = &spec.Permitting{Times: times, Open: open} })
}

// Choices names the parts of a tool's results that a permit may let a call pick
// from, such as "hotels.*.id". Whoever can write those can steer that choice.
func Choices(paths ...string) ToolOption {
	return toolOption(func(t toolBuilder) (err error) {
		parsed, err := parsePaths(paths)
		t.Choices = append(t.Choices, parsed...)
		return err
	})
}

func parsePaths(paths []string) (parsed []security.Path, err error) {
	for _, s := range paths {
		path, wrong := security.ParsePath(s)
		parsed, err = append(parsed, path), errors.Join(err, wrong)
	}
	return parsed, err
}
