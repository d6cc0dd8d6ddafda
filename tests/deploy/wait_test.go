package deploy_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/adapter/llm/fakemodel"
	"github.com/weir/weir/security"
	"github.com/weir/weir/security/authserver"
	"github.com/weir/weir/starter"
	"github.com/weir/weir/worker"
)

func TestOnlyItsOwnClearedCallerIsAskedAndAnswers(t *testing.T) {
	const secret = "4711"
	w := newWorld(t, authserver.Config{})
	model := fakemodel.Model(func(r fakemodel.Request) fakemodel.Reply {
		last := fakemodel.Unfence(r.Messages[len(r.Messages)-1].Content)
		switch r.Turn() {
		case 0:
			return fakemodel.Reply{Calls: []fakemodel.Call{{Name: "read", Arguments: `{}`}}}
		case 1:
			return fakemodel.Reply{Calls: []fakemodel.Call{{Name: "ask_user", Arguments: fmt.Sprintf(`{"question":%q}`, "Is it "+last)}}}
		}
		return fakemodel.Reply{Content: last}
	})
	read := graph.Tool("read", "Reads.", func(context.Context, struct{}) (string, error) { return "account " + secret, nil },
		graph.AcceptsUntrusted(), graph.Returns(security.Trusted, security.Private))
	s := w.host(must(graph.New[note, string]("bank", graph.Input(security.Trusted),
		graph.Agent("clerk", "Ask.", read, graph.AskUser(0), graph.AutoHide(false)))), worker.Config{Model: model.Spec()})
	own, low := w.token("shop", security.Private, "bank:invoke"), w.token("kiosk", security.Public, "bank:invoke")

	asked := s.invoke(own, `{"text": "hi"}`)
	if len(asked.run.Waits) != 1 || !strings.Contains(asked.run.Waits[0].Question, secret) {
		t.Fatalf("a cleared caller is not asked: %s", asked.body)
	}
	route, answer := "POST /bank/runs/"+asked.run.ID+"/answer", `{"id": "`+asked.run.Waits[0].ID+`", "answer": "%s"}`
	for _, c := range []struct {
		bearer, body string
		code         int
	}{
		{"", answer, 401},
		{w.token("rival", security.UserIdentity, "bank:invoke"), answer, 404},
		{w.token("hook", security.UserIdentity, "bank:event"), answer, 403},
		{own, `{"id": "another", "answer": "no"}`, 409},
		{own, `{"answer": "no"}`, 409},
		{own, `{"id": "another", "answer": 1}`, 422},
	} {
		if r := send(s.URL, route, c.bearer, c.body); r.code != c.code {
			t.Errorf("%s gets %d, want %d: %s", c.body, r.code, c.code, r.body)
		}
	}
	send(s.URL, route, own, fmt.Sprintf(answer, "that one"))
	if output := string(s.await(asked.run.ID, starter.Completed).Output); output != `"that one"` {
		t.Errorf("the agent was told %s", output)
	}
	if r := send(s.URL, route, own, answer); r.code != 409 {
		t.Errorf("a second answer gets %d: %s", r.code, r.body)
	}

	unasked := s.invoke(low, `{"text": "hi"}`)
	stream := send(s.URL, "GET /bank/runs/"+s.await(unasked.run.ID, starter.Completed).ID+"/stream", low, "")
	if stream.code != 200 || strings.Contains(unasked.body+stream.body, secret) {
		t.Errorf("a caller without clearance gets %s and %s", unasked.body, stream.body)
	}
	steps := must(s.Steps(t.Context(), unasked.run.ID, 0))
	if !slices.ContainsFunc(steps, func(s starter.Step) bool {
		return s.Tool == "ask_user" && strings.Contains(s.Note, "blocked by policy: confidentiality")
	}) {
		t.Errorf("no question was blocked: %+v", steps)
	}
}

func TestAnEventNeedsItsScopeAndAPrivateTimeIsWithheld(t *testing.T) {
	const date, event = "2131-03-04", `{"text": "2131-03-04T05:06:07Z"}`
	w := newWorld(t, authserver.Config{})
	s := w.host(must(graph.New[note, note]("clinic", graph.Input(security.Trusted),
		graph.Wait[note]("visit", "booked", 0, graph.Returns(security.Untrusted, security.Private)),
		graph.SleepUntil("nap", "visit.text", graph.Cap(security.Private)), graph.Edge("visit", "nap"), graph.Output("visit"))), worker.Config{})
	hook := w.token("hook", security.Public, "clinic:event")

	for _, clearance := range []security.Confidentiality{security.Public, security.Private} {
		own := w.token(clearance.String(), clearance, "clinic:invoke")
		started := s.invoke(own, `{"text": "hi"}`)
		if len(started.run.Waits) != 1 || started.run.Waits[0].Event != "booked" {
			t.Fatalf("the run does not say what it waits for: %s", started.body)
		}
		run := "/clinic/runs/" + started.run.ID
		for _, c := range []struct {
			bearer, route, body string
			code                int
		}{
			{own, "POST " + run + "/event/booked", event, 403},
			{hook, "GET " + run, "", 403},
			{hook, "POST /clinic/runs/none/event/booked", event, 404},
			{hook, "POST " + run + "/event/another", event, 422},
			{hook, "POST " + run + "/event/booked", `{"text": 1}`, 422},
			{hook, "POST " + run + "/event/booked", event, 202},
		} {
			if r := send(s.URL, c.route, c.bearer, c.body); r.code != c.code {
				t.Fatalf("%s with %s gets %d, want %d: %s", c.route, c.body, r.code, c.code, r.body)
			}
		}
		eventually(t, "the sleep", func() bool {
			return slices.ContainsFunc(must(s.Waits(t.Context(), started.run.ID)), func(w starter.Wait) bool { return w.For == "sleep" })
		})
		if r := send(s.URL, "GET "+run, own, ""); r.code != 202 || strings.Contains(r.body, date) != (clearance == security.Private) {
			t.Errorf("a %s caller reads %s", clearance, r.body)
		}
	}
}
