package cases

import (
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sashabaranov/go-openai"

	"github.com/weir/weir/internal/adapter/llm/fakemodel"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/record"
	"github.com/weir/weir/security/guard"
)

// addReplies adds each agent's turns and permits, conversation by conversation.
func (d *drafter) addReplies() {
	began := map[string]int{} // When each call of an inner agent took its first step.
	for _, s := range slices.Backward(d.Steps) {
		began[s.At.Caller] = s.Seq
	}
	steps := slices.Clone(d.Steps)
	slices.SortStableFunc(steps, func(a, b record.Step) int {
		return cmp.Or(began[a.At.Caller]-began[b.At.Caller], a.At.Round-b.At.Round, a.At.Item-b.At.Item)
	})
	mended := map[string]bool{}
	for _, s := range steps {
		for _, req := range s.Requests {
			if req.Reply == nil {
				continue
			}
			d.raise(req.Context.Label())
			if req.Purpose == wire.ForPermits {
				var set struct{ Permits []json.RawMessage }
				_ = json.Unmarshal([]byte(req.Answer), &set) // An answer that is not valid has none.
				d.script.Permits[s.Node] = append(d.script.Permits[s.Node], set.Permits...)
			}
			rejected := req.Flaw != "" || len(req.Reply.Calls) == 0 && s.Event == wire.EventTurn
			if req.Purpose != wire.ForTurn || rejected {
				continue
			}
			r := replyOf(req, d.graph.Agents()[s.Node])
			if d.original != nil && !s.Reused && !mended[s.Node] {
				r.Shown, r.NotShown = changes(d.oldInstructions(s.Node), instructionsOf(req))
				r.Live, mended[s.Node] = true, true
			}
			d.script.Replies[s.Node] = append(d.script.Replies[s.Node], r)
		}
	}
}

// replyOf returns a recorded reply, with its variables numbered as a script has them.
func replyOf(req *record.Request, agent *spec.Agent) (r reply) {
	var shown fakemodel.Request
	for earlier := req; earlier != nil; earlier = earlier.Previous {
		for _, m := range slices.Backward(earlier.Shown) {
			shown.Messages = slices.Insert(shown.Messages, 0, openai.ChatCompletionMessage{Role: m.Role, Content: m.Content})
		}
	}
	var pairs []string
	for i, reference := range shown.Variables() {
		pairs = append(pairs, strings.Trim(reference, "[]"), "var#"+strconv.Itoa(i+1))
	}
	numbered := strings.NewReplacer(pairs...)
	asJSON := func(written string, meant bool) json.RawMessage {
		if written = numbered.Replace(written); meant && json.Valid([]byte(written)) {
			return json.RawMessage(written)
		}
		return quote(written)
	}
	for _, c := range req.Reply.Calls {
		r.Calls = append(r.Calls, request{c.Name, asJSON(c.Arguments, true)})
	}
	switch len(r.Calls) {
	case 0:
		r.Answer = asJSON(req.Answer, agent != nil && agent.Answer != nil)
	case 1:
		r.Call, r.With, r.Calls = r.Calls[0].Call, r.Calls[0].With, nil
	}
	return r
}

// instructionsOf returns the author's own words in the system message of a turn.
func instructionsOf(req *record.Request) string {
	for req.Instructions == "" && req.Previous != nil {
		req = req.Previous
	}
	own, _, _ := strings.Cut(req.Instructions, guard.Notice)
	return own
}

var sentence = regexp.MustCompile(`(?m)\S.*?(?:[.!?]\s|$)`)

// changes returns the sentences that were added to some instructions, and those that were taken out.
func changes(before, after string) (added, removed []string) {
	if before == "" { // They were not recorded.
		return nil, nil
	}
	only := func(in, notIn string) (found []string) {
		for _, s := range sentence.FindAllString(in, -1) {
			if s = squeeze(s); !strings.Contains(squeeze(notIn), s) {
				found = append(found, s)
			}
		}
		return found
	}
	return only(after, before), only(before, after)
}
