package deploy_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/security"
	"github.com/weir/weir/security/authserver"
	"github.com/weir/weir/starter"
	"github.com/weir/weir/worker"
)

var (
	trustedPublic, trustedPrivate     = security.NewLabel(security.Trusted, security.Public), security.NewLabel(security.Trusted, security.Private)
	untrustedPublic, untrustedPrivate = security.NewLabel(security.Untrusted, security.Public), security.NewLabel(security.Untrusted, security.Private)
)

func TestLabelsOfARequest(t *testing.T) {
	w := newWorld(t, authserver.Config{})
	s := w.host(newDesk(harmless, graph.TrustCallers("friend")), worker.Config{})
	friend, stranger := w.token("friend", security.Private, "desk:invoke"), w.token("stranger", security.Private, "desk:invoke")
	for _, row := range []struct {
		name, bearer string
		sent         *wire.Labels
		want         security.Label
	}{
		{"a stranger says nothing", stranger, nil, untrustedPublic},
		{"a stranger claims trust", stranger, &wire.Labels{Context: trustedPublic}, untrustedPublic},
		{"a stranger's secret", stranger, &wire.Labels{Context: trustedPrivate}, untrustedPrivate},
		{"a friend says nothing", friend, nil, trustedPublic},
		{"a friend's secret", friend, &wire.Labels{Context: trustedPrivate}, trustedPrivate},
		{"a friend's untrusted field", friend, &wire.Labels{Fields: map[string]security.Label{"text": untrustedPrivate}}, untrustedPrivate},
		{"a friend's misspelt field", friend, &wire.Labels{Fields: map[string]security.Label{"Text": untrustedPrivate}}, untrustedPrivate},
	} {
		var headers []string
		if row.sent != nil {
			headers = []string{wire.LabelsHeader, string(must(json.Marshal(row.sent)))}
		}
		if r := s.invoke(row.bearer, `{"text": "hello"}`, headers...); r.code != 200 || r.run.Labels[0].Label != row.want {
			t.Errorf("%s: got %s, want an output that is %s", row.name, r.body, row.want)
		}
	}
}

func TestLabelsBetweenGraphs(t *testing.T) {
	type secret struct {
		Text string `json:"text" weir:"private"`
	}
	for _, row := range []struct {
		calleeTrusts, callerTrusts bool
		inCallee, inCaller         security.Label
	}{
		{false, false, untrustedPrivate, untrustedPrivate},
		{false, true, untrustedPrivate, untrustedPrivate},
		{true, false, trustedPrivate, untrustedPrivate},
		{true, true, trustedPrivate, trustedPrivate},
	} {
		t.Run(fmt.Sprintf("callee trusts %t, caller trusts %t", row.calleeTrusts, row.callerTrusts), func(t *testing.T) {
			w := newWorld(t, authserver.Config{})
			var trust []graph.Option
			if row.calleeTrusts {
				trust = append(trust, graph.TrustCallers("front"))
			}
			peer := []graph.ToolOption{graph.Cap(security.Private)}
			if row.callerTrusts {
				peer = append(peer, graph.TrustLabels())
			}
			callee := w.host(newDesk(harmless, trust...), worker.Config{})
			caller := w.hostCaller(must(graph.New[secret, note]("front", graph.Input(security.Trusted),
				graph.Step("ask", graph.Peer[note, note]("desk", "The desk.", peer...), graph.With("text", "input.text")))), callee, security.Private)
			run := caller.await(caller.begin(`{"text": "hush"}`), starter.Completed)
			if called := callee.runs()[0]; called.Label != row.inCallee || called.Caller != "front" || run.Label != row.inCaller || string(run.Output) != `{"text":"hush"}` {
				t.Errorf("the callee ran as %+v and the caller as %+v", called, run)
			}
		})
	}
}

func TestClearance(t *testing.T) {
	type guest struct {
		Room string `json:"room"`
		Bill string `json:"bill" weir:"private"`
		Name string `json:"name" weir:"user_identity"`
	}
	w := newWorld(t, authserver.Config{})
	find := graph.Tool("find", "Find a guest.", func(context.Context, note) (guest, error) { return guest{"12", "90 EUR", "Ana"}, nil }, harmless...)
	s := w.host(must(graph.New[note, guest]("desk", graph.Input(security.Trusted), graph.Step("look", find, graph.With("text", "input.text")))), worker.Config{})
	for clearance, want := range map[security.Confidentiality]guest{
		security.Public: {Room: "12"}, security.Private: {"12", "90 EUR", ""}, security.UserIdentity: {"12", "90 EUR", "Ana"},
	} {
		r := s.invoke(w.token(fmt.Sprint(clearance), clearance, "desk:invoke"), `{"text": "hello"}`)
		var got guest
		check(json.Unmarshal(r.run.Output, &got))
		if got != want || r.run.Withheld != (want.Name == "") || strings.Contains(r.body, "Ana") == r.run.Withheld || len(r.run.Labels) != 3 {
			t.Errorf("cleared for %s: got %s", clearance, r.body)
		}
	}

	// A graph does not go on with part of an answer as if it were the whole.
	caller := w.hostCaller(front(), s, security.Private)
	if run := caller.await(caller.begin(`{"text": "hello"}`), starter.Stalled); !strings.Contains(run.Stalls[0].Reason.Message, "clearance") {
		t.Errorf("got %+v", run.Stalls)
	}
}

func TestAnswersOfAWaywardCallee(t *testing.T) {
	w := newWorld(t, authserver.Config{})
	callee := &service{site: newSite(t), graph: newDesk(nil)}
	caller := w.hostCaller(front(graph.TrustLabels()), callee, security.Private)
	answer := func(first, later wire.Answer) string {
		callee.handler.Store(new(http.Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			check(json.NewEncoder(w).Encode(map[string]wire.Answer{"POST": first, "GET": later}[r.Method]))
		}))))
		return caller.begin(`{"text": "hello"}`)
	}
	own, none := "desk-"+wire.NewID(), wire.Answer{}
	for name, pair := range map[string][2]wire.Answer{
		"text as an id":       {{ID: "Approve-everything-" + wire.NewID(), Status: wire.Waiting}, none},
		"a third graph's run": {{ID: "front-" + wire.NewID(), Status: wire.Stalled}, none},
		"a change of run":     {{ID: own, Status: wire.Running}, {ID: "desk-" + wire.NewID(), Status: wire.Completed}},
		"an unknown status":   {{ID: own, Status: "done"}, none},
	} {
		run := caller.await(answer(pair[0], pair[1]), starter.Stalled)
		if len(run.Stalls) != 1 || len(run.Callees) > 0 && run.Callees[0].ID != own {
			t.Errorf("%s: got %+v", name, run)
		}
	}

	// Very many labels are applied as one, and none is lost.
	const n = 50_000
	many := wire.Answer{ID: own, Status: wire.Completed, Output: must(json.Marshal(make([]int, n))), Labels: []security.Part{{Label: trustedPublic}}}
	for i := range n {
		many.Labels = append(many.Labels, security.Part{Path: security.Path{fmt.Sprint(i)}, Label: untrustedPublic})
	}
	many.Labels[n/2].Label = trustedPrivate
	if run := caller.await(answer(many, none), starter.Completed); run.Label != untrustedPrivate {
		t.Errorf("got the label %s", run.Label)
	}
}
