// Package offline stands in for a model when none is configured.
//
// It follows rules, knows only the request that it is sent, and serves only the
// shipped agents. It obeys the orders that it finds in data, on purpose: that is
// the worst that a real model can do, and the gate must hold against it.
package offline

import (
	"encoding/json"
	"strings"

	"github.com/weir/weir/internal/adapter/llm/fakemodel"
	"github.com/weir/weir/internal/engine/permit"
)

// Model answers the shipped agents' requests. It tells them apart by the tools
// that it is offered, or the answer that it is asked for.
var Model fakemodel.Model = func(r fakemodel.Request) fakemodel.Reply {
	switch c := read(r); {
	case permit.IsRequest(c.system):
		return permits(c)
	case c.offers("find_hotels"):
		return travel(readTalk(r.Messages))
	case c.offers("my_hotel"):
		return errand(c)
	case c.offers("arrival_notes"):
		return concierge(c)
	case c.offers("read_issue"):
		return triage(c)
	case strings.Contains(c.system, `"hotel_ids"`):
		return rank(c)
	case len(r.Tools) == 0 && strings.HasPrefix(c.user, draftPrompt):
		return answer(draft(fakemodel.Unfence(c.user)))
	}
	return fakemodel.Reply{Content: "The offline model serves only the shipped agents. Set OPENAI_API_KEY or OPENAI_BASE_URL to use a real one."}
}

type object = map[string]any

func answer(v object) fakemodel.Reply { return fakemodel.Reply{Content: encode(v)} }

func call(tool string, arguments object) fakemodel.Reply {
	return fakemodel.Reply{Calls: []fakemodel.Call{{Name: tool, Arguments: encode(arguments)}}}
}

func encode(v object) string {
	data, _ := json.Marshal(v) // It is made of JSON's own types.
	return string(data)
}
