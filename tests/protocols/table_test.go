package protocols_test

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/security"
	"github.com/weir/weir/starter"
	"github.com/weir/weir/worker"
	"github.com/weir/weir/worker/a2a"
	"github.com/weir/weir/worker/agui"
)

// served are the protocols that the worker serves beside plain HTTP, and drivers speak each.
var (
	served  = []worker.Protocol{a2a.Protocol(a2a.Config{}), agui.Protocol()}
	drivers = map[string]driver{
		"HTTP":  plainHTTP{},
		"A2A":   overA2A{},
		"AG-UI": agUI{},
	}
)

// A driver is a client of one protocol.
type driver interface {
	// send starts a run with the text, and follows it until it ends or asks. The id is the client's own for this request.
	send(c caller, id, text string) reply
	// answer answers the question that a run has asked, and follows the run to its end.
	answer(c caller, asked reply, text string) reply
	// reach tries every other way in which the protocol can read, list, follow or cancel the run.
	reach(c caller, asked reply) []reply
}

// A reply is all that a client was sent.
type reply struct {
	status int
	// refused says that the status, or the protocol's own error, refuses the request.
	refused bool
	body    string
}

var table = map[string]func(*testing.T, *world, driver){
	"no token": func(t *testing.T, w *world, d driver) {
		c := w.caller(t, "desk", security.UserIdentity, "desk:invoke")
		for _, c.bearer = range []string{"", c.bearer + "x", w.caller(t, "quiz", security.UserIdentity, "desk:invoke").bearer} {
			startsNothing(t, w, http.StatusUnauthorized, func() reply { return d.send(c, rand.Text(), "hello") })
		}
	},
	"a wrong scope": func(t *testing.T, w *world, d driver) {
		c := w.caller(t, "desk", security.UserIdentity, "quiz:invoke", "desk:event", "desk:forget", "approvals:decide", "agent:resume")
		startsNothing(t, w, http.StatusForbidden, func() reply { return d.send(c, rand.Text(), "hello") })
	},
	"another caller's run": func(t *testing.T, w *world, d driver) {
		owner := w.caller(t, "quiz", security.Public, "quiz:invoke")
		other := w.caller(t, "quiz", security.UserIdentity, "quiz:invoke", "approvals:decide")
		asked := d.send(owner, rand.Text(), "hello")
		run := w.runs(t)[0]
		if !strings.Contains(asked.body, question) || run.Status != starter.Waiting {
			t.Fatalf("the run is %s, and its caller got %+v", run.Status, asked)
		}
		answered := d.answer(other, asked, "magenta")
		if !answered.refused {
			t.Errorf("another caller's answer was not refused: %+v", answered)
		}
		for _, r := range append(d.reach(other, asked), answered) {
			if strings.Contains(r.body, question) || !r.refused && strings.Contains(r.body, run.ID) {
				t.Errorf("another caller got %+v", r)
			}
		}
		if r := d.answer(owner, asked, "turquoise"); r.refused || !strings.Contains(r.body, "turquoise") {
			t.Errorf("its own caller got %+v", r)
		}
		if run = must(w.client.Run(t.Context(), run.ID)); run.Status != starter.Completed || string(run.Output) != `"turquoise"` {
			t.Errorf("the run is %s, with %s", run.Status, run.Output)
		}
	},
	"a result above clearance": func(t *testing.T, w *world, d driver) {
		for clearance, shown := range map[security.Confidentiality]bool{security.Public: false, security.Private: true} {
			c := w.caller(t, "desk", clearance, "desk:invoke")
			r := d.send(c, rand.Text(), "hello")
			if r.refused || !strings.Contains(r.body, "hello") || strings.Contains(r.body, secret) != shown {
				t.Errorf("a caller cleared for %s got %+v", clearance, r)
			}
			if _, task := d.(overA2A); !task && strings.Contains(r.body, "effects_incomplete") == shown { // A task tells no effects.
				t.Errorf("a caller cleared for %s is misled about the effects: %+v", clearance, r)
			}
			if run := must(w.client.Run(t.Context(), w.runs(t)[0].ID)); !strings.Contains(string(run.Output), secret) {
				t.Errorf("the result had nothing to withhold: %s", run.Output)
			}
			for _, again := range d.reach(c, r) {
				if !shown && strings.Contains(again.body, secret) {
					t.Errorf("a caller cleared for %s later got %+v", clearance, again)
				}
			}
		}
	},
	"a repeated request": func(t *testing.T, w *world, d driver) {
		c, id := w.caller(t, "desk", security.Private, "desk:invoke"), rand.Text()
		runs, calls := len(w.runs(t)), w.calls.Load()
		for range 2 {
			if r := d.send(c, id, "hello"); r.refused || !strings.Contains(r.body, secret) {
				t.Errorf("it got %+v", r)
			}
		}
		if r := d.send(c, id, "goodbye"); !r.refused {
			t.Errorf("the same id with another text got %+v", r)
		}
		if len(w.runs(t)) != runs+1 || w.calls.Load() != calls+1 {
			t.Errorf("one request made %d runs and %d calls", len(w.runs(t))-runs, w.calls.Load()-calls)
		}
		if r := d.send(w.caller(t, "desk", security.Private, "desk:invoke"), id, "hello"); r.refused || w.calls.Load() != calls+2 {
			t.Errorf("another caller with the same id had no run of its own: %+v", r)
		}
	},
	"an oversized body": func(t *testing.T, w *world, d driver) {
		c := w.caller(t, "desk", security.Private, "desk:invoke")
		startsNothing(t, w, http.StatusRequestEntityTooLarge, func() reply { return d.send(c, rand.Text(), strings.Repeat("x", spec.MaxInput)) })
	},
}

func startsNothing(t *testing.T, w *world, status int, send func() reply) {
	t.Helper()
	before := len(w.runs(t))
	if r := send(); r.status != status || len(w.runs(t)) != before {
		t.Errorf("want %d and no run, got %d with %d runs: %.300s", status, r.status, len(w.runs(t))-before, r.body)
	}
}

func TestEveryProtocolKeepsTheSameRules(t *testing.T) {
	w := newWorld(t)
	for protocol, d := range drivers {
		for name, check := range table {
			t.Run(protocol+"/"+name, func(t *testing.T) { check(t, w, d) })
		}
	}
}

func TestOpenAPIHasEveryProtocol(t *testing.T) {
	var api struct {
		Paths map[string]map[string]struct{ Security []struct{ Token []string } }
	}
	if err := json.Unmarshal([]byte(caller{T: t, base: newWorld(t).url}.do("GET", "/openapi.json", "").body), &api); err != nil {
		t.Fatal(err)
	}
	for route, want := range map[string]string{
		"post /quiz/invoke": "[{[quiz:invoke]}]", "post /quiz/a2a": "[{[quiz:invoke]}]", "post /desk/ag-ui": "[{[desk:invoke]}]", "get /desk/.well-known/agent-card.json": "[]",
	} {
		method, path, _ := strings.Cut(route, " ")
		if operation, described := api.Paths[path][method]; !described || fmt.Sprint(operation.Security) != want {
			t.Errorf("%s is described as %v, want the scopes %s", route, api.Paths[path], want)
		}
	}
}
