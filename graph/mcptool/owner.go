package mcptool

import (
	"time"

	"github.com/weir/weir/internal/adapter/mcpclient"
	"github.com/weir/weir/internal/engine/spec"
)

// PerOwner keeps one customer's runs from another's server. Each distinct set of
// values gets its own process, or its own session, with those values in Env or Headers:
//
//	mcptool.Config{
//		Command:  []string{"mcp-server-memory"},
//		Env:      map[string]string{"MEMORY_FILE_PATH": "/var/lib/memory/{customer}.jsonl"},
//		PerOwner: &mcptool.PerOwner{From: map[string]string{"customer": "input.customer"}},
//	}
//
// A call fails if a value is untrusted or missing, or could be more than one
// name in a path or a list. A model neither sees nor sets the values.
type PerOwner struct {
	// From maps names to selectors of the run's input. Each value takes the place of {NAME}.
	From map[string]string
	// ListAs has the values with which [Connect] lists the tools. For that, a
	// variable or header that needs a value that is not here is left out.
	ListAs map[string]string
	// Max bounds the servers that run at once. Zero means 16.
	Max int
	// Idle is how long a server runs with no call. Zero means five minutes.
	Idle time.Duration
}

func (o *PerOwner) parse() (_ *mcpclient.PerOwner, err error) {
	if o == nil {
		return nil, nil
	}
	parsed := &mcpclient.PerOwner{From: map[string]spec.Selector{}, ListAs: o.ListAs, Max: o.Max, Idle: o.Idle}
	for name, selector := range o.From {
		if parsed.From[name], err = spec.ParseSelector(selector); err != nil {
			return nil, err
		}
	}
	return parsed, nil
}
