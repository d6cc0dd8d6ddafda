// Package offline stands in for a model when none is configured.
package offline

import "github.com/weir/weir/internal/fakemodel"

// Model answers the shipped agents' requests.
var Model fakemodel.Model = func(fakemodel.Request) fakemodel.Reply {
	return fakemodel.Reply{Content: "The offline model serves only the shipped agents."}
}
