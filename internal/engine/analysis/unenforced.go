package analysis

import (
	"fmt"
	"strings"

	"github.com/weir/weir/internal/engine/spec"
)

// unenforced names the keywords of a server's schema that Weir does not check before a call.
func unenforced(t *spec.Tool) []Warning {
	if t.Input == nil || len(t.Input.Unenforced()) == 0 {
		return nil
	}
	return []Warning{{ID: "unenforced:" + t.Name, Tool: t.Name, Message: fmt.Sprintf("%s leaves part of its schema to its server, so a check or an approver "+
		"may see arguments that the server will refuse: %s", t.Name, strings.Join(t.Input.Unenforced(), "; "))}}
}
