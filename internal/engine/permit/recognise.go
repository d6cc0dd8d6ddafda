package permit

import "strings"

// IsRequest reports whether a system message is a [Request], for what stands in for a model.
func IsRequest(system string) bool { return strings.HasPrefix(system, task) }
