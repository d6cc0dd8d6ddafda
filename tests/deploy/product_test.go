package deploy_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/gateway"
	"github.com/weir/weir/internal/testenv"
	"github.com/weir/weir/security"
	"github.com/weir/weir/security/authserver"
	"github.com/weir/weir/security/token"
	"github.com/weir/weir/starter"
	"github.com/weir/weir/worker"
)

// A till is a graph that reserves, and then pays a note: "mine" if its caller confirms it, "large"
// if finance approves, and any other if an approver does. All of its runs' data has one confidentiality.
type till struct {
	graph.Any
	paid atomic.Int32
}

func newTill(name string, level security.Confidentiality) *till {
	d := new(till)
	reserve := graph.Tool("reserve", "Reserve.", func(_ context.Context, n note) (note, error) { return n, nil },
		graph.AcceptsUntrusted(), graph.Returns(security.Trusted, level), graph.Compensate(func(context.Context, note, note) error { return nil }))
	pay := graph.Tool("pay", "Pay.", func(_ context.Context, n note) (note, error) { d.paid.Add(1); return n, nil },
		graph.Cap(level), graph.Returns(security.Trusted, level), graph.Check(func(_ context.Context, n note) (graph.Verdict, error) {
			switch n.Text {
			case "mine":
				return graph.AskCaller("Is it yours?"), nil
			case "large":
				return graph.AskApprovers("it is large", graph.Role("finance")), nil
			}
			return graph.Ask("it is unusual"), nil
		}))
	d.Any = must(graph.New[note, note](name, graph.Input(security.Trusted), graph.Sequence("hold", "settle"),
		graph.Step("hold", reserve, graph.With("text", "input.text")), graph.Step("settle", pay, graph.With("text", "hold.text"))))
	return d
}

// want sends a request that must get the status, and decodes its answer.
func want[T any](s *service, status int, route, bearer, body string) (answer T) {
	s.w.Helper()
	r := send(s.URL, route, bearer, body)
	if r.code != status {
		s.w.Fatalf("%s with %s answers %d, want %d: %s", route, body, r.code, status, r.body)
	}
	check(json.Unmarshal([]byte(r.body), &answer))
	return answer
}

type refusal struct{ Detail string }

// ended follows a run to its end, and returns what became of its calls.
func (s *service) ended(bearer, id string) (outcomes string) {
	s.w.Helper()
	must(s.Wait(s.w.Context(), id))
	for _, e := range want[wire.Answer](s, 200, "GET /"+s.graph.Name()+"/runs/"+id, bearer, "").Effects {
		outcomes += e.Tool + " " + e.Outcome + "; "
	}
	return outcomes
}

func (s *service) refusedDecisions(run string) (by []string) {
	for _, r := range must(s.Audit(s.w.Context(), run, time.Time{})) {
		if r.Outcome == string(wire.DecisionRefused) {
			by = append(by, fmt.Sprint(r.By, " ", r.Verified))
		}
	}
	return by
}

func TestAnApplicationDecidesApprovalsAndLearnsTheirEffects(t *testing.T) {
	w, d := newWorld(t, authserver.Config{}), newTill("till", security.Private)
	s := w.host(d, worker.Config{})
	s.handler.Store(new(must(worker.Handler(s.config, d, newTill("other", security.Public)))))
	shop, junior := w.token("shop", security.Private, "till:invoke"), w.token("junior", security.Public, token.ScopeDecide)
	clerk := w.token("clerk", security.Private, token.ScopeDecide)
	secret := must(w.folder.AddClient(authserver.Client{ID: "books", Scopes: []string{token.ScopeDecide}, Roles: []string{"finance"}, Clearance: security.Private}))
	books := must(token.NewSource(token.Credentials{AuthURL: w.auth.URL, ClientID: "books", ClientSecret: secret}).Token(t.Context(), "till"))

	large, odd := s.invoke(shop, `{"text": "large"}`), s.invoke(shop, `{"text": "odd"}`)
	if held := large.run.Approvals; len(held) != 1 || held[0].Yours || held[0].For != wire.ForApprover || strings.Contains(large.body, "large") {
		t.Fatalf("a caller that is no approver got %s", large.body)
	}
	first := want[gateway.ApprovalList](s, 200, "GET /till/approvals?limit=1", books, "")
	second := want[gateway.ApprovalList](s, 200, "GET /till/approvals?limit=1&after="+first.Next, books, "")
	a, b := first.Approvals[0], second.Approvals[0]
	if a.Run != large.run.ID || b.Run != odd.run.ID || second.Next != "" || string(a.Arguments["text"]) != `"large"` || a.Reason != "it is large" ||
		!strings.Contains(a.Approvers, "finance") || a.Violations[0].Kind != security.UntrustedContext {
		t.Fatalf("the approvals are %+v and %+v", first, second)
	}
	for route, bearer := range map[string]string{"GET /till/approvals": junior, "GET /other/approvals": clerk} {
		if list := want[gateway.ApprovalList](s, 200, route, bearer, ""); len(list.Approvals) > 0 {
			t.Errorf("%s lists %+v", route, list)
		}
	}

	const yes, no = `{"approve": true}`, `{"approve": false, "note": "asked the customer"}`
	decide := "POST /till/approvals/" + a.ID + "/decision"
	for _, c := range []struct {
		status                    int
		route, bearer, body, says string
	}{
		{403, decide, shop, yes, "scope"},
		{403, "POST /till/runs/" + a.Run + "/confirm", shop, `{"id": "` + a.ID + `", "approve": true}`, "waits for an approver"},
		{403, decide, junior, yes, "private"},
		{403, "GET /till/approvals/" + a.ID, junior, "", "private"},
		{404, "POST /other/approvals/" + a.ID + "/decision", clerk, yes, "no such approval"},
		{403, decide, clerk, yes, "role finance"},
		{422, decide, books, `{}`, "true or false"},
		{422, decide, books, `{"approve": "yes"}`, "true or false"},
		{422, decide, books, `{"approve": false, "approve": true}`, "true or false"},
		{422, decide, books, `{"approve": false, "Approve": true}`, "duplicate key"},
		{422, decide, books, `{"approve": true, "reason": "only half"}`, "note"},
		{422, decide, books, `{"approve": true, "note": "` + strings.Repeat("x", wire.MaxSignal) + `"}`, "KiB"},
		{400, "GET /till/approvals?after=nothing", books, "", "no such page"},
	} {
		if got := want[refusal](s, c.status, c.route, c.bearer, c.body); !strings.Contains(got.Detail, c.says) {
			t.Errorf("%s is refused with %q, want %q", c.route, got.Detail, c.says)
		}
	}
	if by := s.refusedDecisions(a.Run); !slices.Equal(by, []string{"clerk true"}) || d.paid.Load() != 0 {
		t.Fatalf("it paid %d times, and the audit log has the refusals %q", d.paid.Load(), by)
	}

	for range 2 {
		if got := want[wire.OpenApproval](s, 200, decide, books, yes); got.Status != wire.Approved || got.Decider != (wire.Decider{By: "books", Verified: true}) {
			t.Errorf("the approval is %+v", got)
		}
	}
	want[refusal](s, 409, decide, books, no)
	want[refusal](s, 409, decide, clerk, yes)
	want[wire.OpenApproval](s, 200, "POST /till/approvals/"+b.ID+"/decision", clerk, no)
	if paid, denied := s.ended(shop, a.Run), s.ended(shop, b.Run); paid != "reserve ran; pay ran; " || denied != "reserve undone; pay refused; " || d.paid.Load() != 1 {
		t.Errorf("it paid %d times, and tells %q and %q", d.paid.Load(), paid, denied)
	}
	if decided := want[gateway.ApprovalList](s, 200, "GET /till/approvals?status=decided&run="+b.Run, clerk, "").Approvals; len(decided) != 1 || decided[0].Decider.Note != "asked the customer" {
		t.Errorf("the decisions are %+v", decided)
	}
	if r := s.invoke(w.token("kiosk", security.Public, "till:invoke"), `{"text": "odd"}`); r.run.Status != wire.Waiting || !r.run.EffectsIncomplete || strings.Contains(r.body, "pay") || strings.Contains(r.body, "reserve") {
		t.Errorf("a caller without clearance got %s", r.body)
	}
}

func TestOnlyARunsOwnCallerConfirms(t *testing.T) {
	w, d := newWorld(t, authserver.Config{}), newTill("till", security.Public)
	s := w.host(d, worker.Config{})
	shop, rival := w.token("shop", security.Public, "till:invoke"), w.token("rival", security.Public, "till:invoke")
	mine, declined, odd := s.invoke(shop, `{"text": "mine"}`).run, s.invoke(shop, `{"text": "mine"}`).run, s.invoke(shop, `{"text": "odd"}`).run
	a := mine.Approvals[0]
	if a.For != wire.ForCaller || !a.Yours || a.Reason != "Is it yours?" || string(a.Arguments["text"]) != `"mine"` || a.Violations != nil {
		t.Fatalf("the caller is asked %+v", a)
	}
	confirm := func(status int, run wire.Answer, bearer string, approve bool) {
		t.Helper()
		r := send(s.URL, "POST /till/runs/"+run.ID+"/confirm", bearer, fmt.Sprintf(`{"id": %q, "approve": %t}`, run.Approvals[0].ID, approve))
		if r.code != status && (status != 200 || r.code != 202) {
			t.Fatalf("a confirmation is answered with %d, want %d: %s", r.code, status, r.body)
		}
	}
	confirm(404, mine, rival, true)
	want[refusal](s, 403, "POST /till/approvals/"+a.ID+"/decision", w.token("clerk", security.Private, token.ScopeDecide), `{"approve": true}`)

	// Any caller can get a confirmation signed, so it is the run that must refuse one which comes another way.
	signal := func(bearer string, a wire.OpenApproval) error {
		grant := must(s.config.Verifier.Grant(t.Context(), bearer, token.Decision{Run: a.Run, Approval: a.ID, Approve: true, Graph: "till", Confirmation: true}))
		return s.Approve(t.Context(), a.ID, starter.Grant(grant))
	}
	if err := signal(rival, a); !errors.Is(err, starter.ErrNotApprover) {
		t.Errorf("another caller's confirmation: %v", err)
	}
	if err := signal(shop, odd.Approvals[0]); !errors.Is(err, starter.ErrGrant) {
		t.Errorf("a confirmation in place of an approver's grant: %v", err)
	}
	if _, err := s.config.Verifier.Grant(t.Context(), shop, token.Decision{Run: a.Run, Approval: a.ID, Approve: true, Graph: "till"}); err == nil {
		t.Error("a caller got an approver's grant")
	}
	if by := s.refusedDecisions(mine.ID); !slices.Equal(by, []string{"clerk true", "rival true"}) || d.paid.Load() != 0 {
		t.Fatalf("it paid %d times, and the audit log has the refusals %q", d.paid.Load(), by)
	}

	confirm(200, mine, shop, true)
	confirm(200, mine, shop, true)
	confirm(200, declined, shop, false)
	confirm(409, declined, shop, true)
	if paid, denied := s.ended(shop, mine.ID), s.ended(shop, declined.ID); paid != "reserve ran; pay ran; " || denied != "reserve undone; pay refused; " || d.paid.Load() != 1 {
		t.Errorf("it paid %d times, and tells %q and %q", d.paid.Load(), paid, denied)
	}
}

func TestACallerListsAndErasesItsRunsByTag(t *testing.T) {
	w := newWorld(t, authserver.Config{})
	s := w.host(newDesk([]graph.ToolOption{graph.AcceptsUntrusted(), graph.Returns(security.Trusted, security.Private)}), worker.Config{})
	shop, rival := w.token("shop", security.Private, "desk:invoke", "desk:forget"), w.token("rival", security.Private, "desk:invoke")
	const input, ana = `{"text": "hello"}`, "tag=customer:ana%C3%AFs"
	start := func(bearer, route string) string {
		r := send(s.URL, "POST /desk/"+route, bearer, input, "Idempotency-Key", route)
		must(s.Wait(t.Context(), r.run.ID))
		return r.run.ID
	}
	order, other := start(shop, "invoke?tag=order:7&"+ana), start(shop, "invoke?tag=customer:rui")
	message, reply, theirs := start(shop, "threads/t/messages?"+ana), start(shop, "threads/t/messages"), start(rival, "invoke?"+ana)
	listed := func(bearer, query string) (ids []string) {
		for after := ""; ; {
			page := want[gateway.RunList](s, 200, "GET /desk/runs?limit=3&"+query+after, bearer, "")
			for _, r := range page.Runs {
				ids = append(ids, r.ID)
			}
			if after = "&after=" + page.Next; page.Next == "" {
				if page.Total != len(ids) {
					t.Errorf("%s lists %d runs of a total of %d", query, len(ids), page.Total)
				}
				return ids
			}
		}
	}
	for query, ids := range map[string][]string{
		"": {reply, message, other, order}, ana: {message, order}, ana + "&tag=order:7": {order},
		"thread=t": {reply, message}, "thread=none": nil, "status=failed&status=waiting": nil,
	} {
		if got := listed(shop, query); !slices.Equal(got, ids) {
			t.Errorf("%q lists %q, want %q", query, got, ids)
		}
	}
	if tags := want[wire.Answer](s, 200, "GET /desk/runs/"+order, shop, "").Tags; !slices.Equal(tags, []string{"customer:anaïs", "order:7"}) {
		t.Errorf("the tags are %q", tags)
	}
	temporal, _ := testenv.Temporal(t)
	if history := testenv.HistoryText(t, temporal, order); strings.Contains(history, "order:7") || !strings.Contains(history, "echo") {
		t.Errorf("the history has a tag, or lacks the run:\n%s", history)
	}
	if r := send(s.URL, "POST /desk/invoke?tag=customer:eve", shop, input, "Idempotency-Key", "invoke?tag=customer:rui"); r.code != 409 {
		t.Errorf("a repeat with other tags gets %d", r.code)
	}
	many := ""
	for i := range 17 {
		many += fmt.Sprint("&tag=", i)
	}
	for _, route := range []string{
		"POST /desk/invoke?tag=", "POST /desk/invoke?tag=a%0Ab", "POST /desk/invoke?tag=" + strings.Repeat("x", 201), "POST /desk/invoke?" + many, "POST /desk/invoke?tag=50%",
		"GET /desk/runs?status=done", "GET /desk/runs?limit=101", "GET /desk/runs?tags=a", "GET /desk/runs?after=1_" + theirs,
		"POST /desk/invoke?tags=a", "POST /desk/invoke?tag%5B%5D=a", "POST /desk/forget", "POST /desk/forget?" + ana + "&tag=a;b",
	} {
		want[refusal](s, 400, route, shop, input)
	}

	want[refusal](s, 403, "POST /desk/forget?"+ana, rival, "")
	if erased := want[map[string][]string](s, 200, "POST /desk/forget?"+ana, shop, "")["forgotten"]; !slices.Equal(erased, []string{order, message, reply}) {
		t.Errorf("it erased %q", erased)
	}
	for id, status := range map[string]int{order: 410, reply: 410, other: 200} {
		want[struct{}](s, status, "GET /desk/runs/"+id, shop, "")
	}
	if own, others := listed(shop, ana), listed(rival, ana); own != nil || !slices.Equal(others, []string{theirs}) {
		t.Errorf("the tag still finds %q, and for another caller %q", own, others)
	}
}

func TestDecisionsAndEndsAreAnnouncedWithinTheCap(t *testing.T) {
	for _, limit := range []security.Confidentiality{security.Public, security.Private} {
		t.Run(limit.String(), func(t *testing.T) {
			w, notices := newWorld(t, authserver.Config{}), make(chan worker.Notice, 100)
			var up atomic.Bool
			s := w.host(newTill("till", security.Private), worker.Config{
				NotifyOf: []worker.NoticeType{worker.ApprovalDecided, worker.RunEnded}, NotifyCap: limit,
				Notify: func(_ context.Context, n worker.Notice) error {
					if !up.Load() {
						return errors.New("the receiver is down")
					}
					notices <- n
					return nil
				},
			})
			shop := w.token("shop", security.Private, "till:invoke")
			id := send(s.URL, "POST /till/invoke?tag=order:7", shop, `{"text": "odd"}`).run.ID
			check(s.Approve(t.Context(), s.pending(id).ID, starter.By("clerk")))
			s.await(id, starter.Completed)
			s.stop()
			up.Store(true)
			s.start()

			got := map[worker.NoticeType]worker.Notice{}
			for len(got) < 2 {
				select {
				case n := <-notices:
					got[n.Type] = n
				case <-time.After(patience):
					t.Fatalf("only these came: %+v", got)
				}
			}
			decided, ended := got[worker.ApprovalDecided], got[worker.RunEnded]
			if decided.Status != "approved" || ended.Status != "completed" || ended.Run != id || ended.Caller != "shop" || decided.Withheld != (limit == security.Public) || ended.Withheld != decided.Withheld {
				t.Errorf("the notices are %+v", got)
			}
			temporal, _ := testenv.Temporal(t)
			history := testenv.HistoryText(t, temporal, decided.ID) + testenv.HistoryText(t, temporal, ended.ID)
			for _, n := range got {
				words := map[worker.NoticeType]string{worker.ApprovalDecided: `"by":"clerk"`, worker.RunEnded: `"outcome":"ran"`}
				for _, word := range []string{"order:7", `"tool":"pay"`, words[n.Type]} {
					if body := string(must(json.Marshal(n))); strings.Contains(body, word) != (limit == security.Private) || strings.Contains(history, word) || strings.Contains(body, "odd") {
						t.Errorf("%s is in the wrong place: the notice is %s", word, body)
					}
				}
			}
		})
	}
}
