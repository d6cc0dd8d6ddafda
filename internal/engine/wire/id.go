package wire

import (
	"errors"
	"fmt"
	"strings"
)

// maxID is Temporal's default limit on a workflow's id, in bytes.
const maxID = 1000

// CheckID refuses an id that Temporal cannot take, or that no URL can name. The error continues a sentence whose subject is the id.
func CheckID(id string) error {
	switch {
	case len(id) > maxID:
		return fmt.Errorf("may have up to %d characters", maxID)
	case strings.ContainsFunc(id, func(r rune) bool { return r < ' ' || r > '~' }):
		return errors.New("may have only visible ASCII characters and spaces, since Temporal's client sends it in a header")
	case strings.Trim(id, "./ ") == "":
		return errors.New("needs more than dots, slashes and spaces, since it is part of a URL's path")
	}
	return nil
}
