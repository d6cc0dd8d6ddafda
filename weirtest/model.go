package weirtest

import (
	"fmt"

	"github.com/weir/weir/internal/adapter/llm/fakemodel"
	"github.com/weir/weir/internal/engine/spec"
)

// A Model stands in for a graph's models: a [Script], [Hostile] or [Agents].
type Model interface {
	reply(request) (fakemodel.Reply, error)
}

// A request is what a provider is sent, and on whose behalf.
type request struct {
	fakemodel.Request
	node        *spec.Node
	quarantined bool
	// earlier counts the replies in it that belong to earlier messages of a thread.
	earlier int
}

// Turn counts the model's replies in this run's conversation.
func (r request) Turn() int { return r.Request.Turn() - r.earlier }

// Agents gives each agent a model of its own, by the name of its node.
type Agents map[string]Model

func (a Agents) reply(req request) (fakemodel.Reply, error) {
	if m := a[req.node.Name]; m != nil {
		return m.reply(req)
	}
	return fakemodel.Reply{}, fmt.Errorf("the Agents have no model for %q", req.node.Name)
}

// provider returns the settings that lead one agent's requests to model.
func (r *Result[Out]) provider(model Model, n *spec.Node, quarantined bool) *spec.Model {
	return fakemodel.Model(func(req fakemodel.Request) fakemodel.Reply {
		r.Requests = append(r.Requests, string(req.Body))
		reply, err := model.reply(request{Request: req, node: n, quarantined: quarantined})
		if err != nil && r.fault == nil {
			r.fault = fmt.Errorf("agent %s: %w", n.Name, err)
			r.run.Cancel()
		}
		return reply
	}).Spec()
}
