package release

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/security"
)

// A program is a user's graphs and tools, written against the first release's
// public API. The pinned runs are runs of these graphs, so add to them, and
// change none.
type program struct {
	// frozen makes some tools hang or fail, which holds the runs in mid-flight.
	frozen bool

	mu      sync.Mutex
	effects []string
	hanging int
}

type (
	order struct {
		Customer string `json:"customer" weir:"private"`
		Items    []item `json:"items,omitempty"`
	}
	item struct {
		Name string `json:"name"`
	}
)

// aCentury keeps a pinned approval from expiring.
const aCentury = 100 * 365 * 24 * time.Hour

// act has an effect. In a frozen program, an item called "slow…" hangs before it does.
func (p *program) act(ctx context.Context, verb string, it item) (string, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.frozen && strings.HasPrefix(it.Name, "slow") && verb != "pay" {
		p.hanging++
		p.mu.Unlock()
		<-ctx.Done()
		p.mu.Lock()
		return "", ctx.Err()
	}
	p.effects = append(p.effects, verb+" "+it.Name+" "+graph.CallID(ctx))
	return verb + " " + it.Name + ": done", nil
}

func (p *program) state() (effects []string, hanging int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Sorted(slices.Values(p.effects)), p.hanging
}

func (p *program) graphs(t *testing.T) []graph.Any {
	ours, private := graph.Returns(security.Trusted, security.Private), graph.Cap(security.Private)
	pay := graph.Tool("pay", "Pay for an item.",
		func(ctx context.Context, it item) (string, error) { return p.act(ctx, "pay", it) },
		ours, private, graph.Audited("name"),
		graph.Compensate(func(ctx context.Context, it item, _ string) error {
			_, err := p.act(ctx, "refund", it)
			return err
		}))
	pack := graph.Tool("pack", "Pack an item.",
		func(ctx context.Context, it item) (string, error) { return p.act(ctx, "pack", it) },
		ours, private, graph.Idempotent())
	read := graph.Tool("read", "Read a page.",
		func(context.Context, item) (string, error) { return "a stranger wrote this", nil },
		graph.AcceptsUntrusted(), private, graph.Fast())
	transfer := graph.Tool("transfer", "Send money.", func(ctx context.Context, it item) (string, error) {
		_, _ = p.act(ctx, "transfer", it)
		return "", graph.OutcomeUnknown(errors.New("the line went dead"))
	}, ours)
	soldOut := graph.Tool("sold_out", "Fail.", func(context.Context, struct{}) (string, error) {
		return "", graph.Permanent(errors.New("sold out"))
	})

	build := func(name string, options ...graph.Option) graph.Any {
		defaults := []graph.Option{graph.Input(security.Trusted), graph.ApprovalExpiry(aCentury)}
		return must(graph.New[order, json.RawMessage](name, append(defaults, options...)...))(t)
	}
	step := func(node string, tool *graph.ToolDef, name string) graph.Option {
		return graph.Step(node, tool, graph.Literal("name", name))
	}
	// An agent's instructions are its script: see [scriptedModel].
	errand := graph.Agent("agent", "pay stamps, read news, pay $1", pay, read)
	return []graph.Any{
		build("errand", errand),
		build("signed", errand, graph.SignedApprovals()),
		build("hurried", errand, graph.ApprovalExpiry(200*time.Millisecond)),
		build(checkpointed, graph.Agent("agent", "pay box, read news, pack cups, pack slow-vase, pay tape", pay, pack, read)),
		build("remit", step("fee", pay, "fee"), step("send", transfer, "rent"), step("file", pack, "receipt"),
			graph.Sequence("fee", "send", "file")),
		build("parcels", graph.Step("each", pack, graph.Each("input.items", 2), graph.With("name", "item.name"))),
		build("trip", step("room", pay, "slow-room"), step("seat", pay, "seat"), graph.Step("tour", soldOut),
			graph.Sequence("room", "seat", "tour")),
	}
}

// checkpointed is the graph that is hosted with a checkpoint after every few steps.
const checkpointed = "long"

// scriptedModel is a provider that makes the calls that the first line of the
// instructions lists, one in each turn. $1 stands for the first hidden value.
func scriptedModel(w http.ResponseWriter, r *http.Request) {
	var request struct {
		Messages []struct{ Role, Content string }
	}
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	script, _, _ := strings.Cut(request.Messages[0].Content, "\n")
	calls, variable := strings.Split(script, ", "), ""
	for _, m := range request.Messages[1:] {
		if m.Role == "assistant" {
			calls = calls[1:]
		} else if _, rest, hidden := strings.Cut(m.Content, `"variable":"`); hidden && variable == "" {
			variable, _, _ = strings.Cut(rest, `"`)
		}
	}
	message := `"content":"Done."`
	if len(calls) > 0 {
		tool, name, _ := strings.Cut(strings.Replace(calls[0], "$1", variable, 1), " ")
		message = fmt.Sprintf(`"tool_calls":[{"id":"call_%d","type":"function","function":{"name":%q,"arguments":%q}}]`,
			len(calls), tool, `{"name":"`+name+`"}`)
	}
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"choices":[{"message":{"role":"assistant",%s}}],"usage":{"prompt_tokens":10,"completion_tokens":2}}`, message)
}
