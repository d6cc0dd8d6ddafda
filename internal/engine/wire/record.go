package wire

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/weir/weir/internal/text"
	"github.com/weir/weir/security"
)

// At is a step's place in its node. Unlike a call's id, it is the same in every run that takes the same way.
type At struct {
	// Round counts the node's starts from 1, and Item is the index in its map.
	Round int `json:"round,omitempty"`
	Item  int `json:"item,omitempty"`
	// Turn counts a conversation's turns from 1. A call has that of the turn that made it, and its Index there.
	Turn  int `json:"turn,omitempty"`
	Index int `json:"index,omitempty"`
	// Caller is the id of the call that the node runs for, if it is an agent that is a tool.
	Caller string `json:"caller,omitempty"`
}

// ID returns the id of a call at this place of a run. It depends on nothing else, so
// even a history that is run again repeats no effect.
func (at At) ID(run, node, tool string) string {
	digest := sha256.Sum256(fmt.Appendln(nil, run, node, at.Round, at.Item, at.Turn, at.Index, tool))
	if at.Caller != "" {
		digest = sha256.Sum256(append(digest[:], at.Caller...))
	}
	return hex.EncodeToString(digest[:12])
}

// OfAgent returns the place of the whole conversation.
func (at At) OfAgent() At { return At{Round: at.Round, Item: at.Item, Caller: at.Caller} }

// Values are the content of a step. The store keeps them apart from it, and erases them with the run's other content.
type Values struct {
	Args    map[string]Handle `json:"args,omitzero"`
	Result  *Handle           `json:"result,omitempty"`
	Failure *Failure          `json:"failure,omitempty"`
	// Reason names the row in which an approver told the agent why the call was denied.
	Reason *Handle `json:"reason,omitempty"`
}

// Purpose says why a model was asked.
type Purpose string

// The purposes.
const (
	ForTurn       Purpose = "turn"
	ForPermits    Purpose = "permits"
	ForQuarantine Purpose = "quarantine"
	ForSummary    Purpose = "summary"
)

// Usage is what requests to one model have used, as its provider counts.
type Usage struct {
	Model string `json:"model,omitempty"`
	// Cached is a part of Input, and Reasoning a part of Output.
	Input     int `json:"input"`
	Cached    int `json:"cached,omitempty"`
	Output    int `json:"output"`
	Reasoning int `json:"reasoning,omitempty"`
	// Cost is by the model's price at the time, if it was Priced.
	Cost   float64 `json:"cost,omitempty"`
	Priced bool    `json:"priced,omitempty"`
}

// String returns a line such as "gpt-5: 900 tokens in (512 cached), 40 out, cost 0.0012".
func (u Usage) String() string {
	part := func(n int, kind string) string {
		if n == 0 {
			return ""
		}
		return fmt.Sprintf(" (%d %s)", n, kind)
	}
	s := fmt.Sprintf("%s: %d tokens in%s, %d out%s", cmp.Or(u.Model, "not recorded"), u.Input, part(u.Cached, "cached"), u.Output, part(u.Reasoning, "reasoning"))
	if u.Priced {
		s += ", cost " + text.Money(u.Cost)
	}
	return s
}

// AddUsage adds more to a list that has one entry for each model, or two if only some of its requests had a price.
func AddUsage(list []Usage, more ...Usage) []Usage {
	for _, u := range more {
		i := slices.IndexFunc(list, func(have Usage) bool { return have.Model == u.Model && have.Priced == u.Priced })
		if i < 0 {
			i, list = len(list), append(list, Usage{Model: u.Model, Priced: u.Priced})
		}
		sum := &list[i]
		sum.Input, sum.Cached, sum.Output, sum.Reasoning = sum.Input+u.Input, sum.Cached+u.Cached, sum.Output+u.Output, sum.Reasoning+u.Reasoning
		sum.Cost = AddCost(sum.Cost, u.Cost)
	}
	return list
}

// AddCost adds two amounts of money, to nine decimal places.
func AddCost(a, b float64) float64 { return math.Round((a+b)*1e9) / 1e9 }

// Origin ends a sentence with the way that some data took, such as ": it came from rank, which read search".
func Origin(trail []security.Hop) (s string) {
	link := ": it came from "
	for _, hop := range slices.Backward(trail) {
		s += link + cmp.Or(hop.Tool, hop.Node)
		if hop.Field != "" {
			s += ", field " + hop.Field
		}
		if len(hop.Rules) > 0 {
			s += " (flagged: " + strings.Join(hop.Rules, ", ") + ")"
		}
		link = ", which read "
	}
	return s
}
