package deploy_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/weir/weir/security"
	"github.com/weir/weir/security/authserver"
	"github.com/weir/weir/security/token"
	"github.com/weir/weir/starter"
	"github.com/weir/weir/worker"
)

func TestRunsGoOnWhileTokensLast(t *testing.T) {
	w := newWorld(t, authserver.Config{})
	caller := w.hostCaller(front(), w.host(newDesk(harmless), worker.Config{}), security.Public)
	caller.await(caller.begin(`{"text": "before"}`), starter.Completed)
	w.auth.handler.Store(nil)
	caller.await(caller.begin(`{"text": "during"}`), starter.Completed)
}

func TestRunsGoOnWhenAuthIsBack(t *testing.T) {
	const lifetime = 4 * time.Second
	w, d := newWorld(t, authserver.Config{TokenLifetime: lifetime}), newDesk(harmless)
	caller := w.hostCaller(front(), w.host(d, worker.Config{}), security.Public)
	caller.await(caller.begin(`{"text": "before"}`), starter.Completed)
	auth := w.auth.handler.Swap(nil)
	time.Sleep(lifetime + time.Second)

	id := caller.begin(`{"text": "during"}`)
	eventually(t, "the run to say what it waits for", func() bool { return strings.Contains(must(caller.Run(t.Context(), id)).Delay, "auth service") })
	if d.calls.Load() != 1 {
		t.Fatal("a call was made with an expired token")
	}
	w.auth.handler.Store(auth)
	if run := caller.await(id, starter.Completed); string(run.Output) != `{"text":"during"}` || d.calls.Load() != 2 {
		t.Errorf("got %+v after %d calls", run, d.calls.Load())
	}
}

// The oldest and the newest token are both sent, with no renewal to hide a refusal.
// Package token follows a rotation to its end, on a faster clock.
func TestRotationRefusesNoCall(t *testing.T) {
	w := newWorld(t, authserver.Config{TokenLifetime: 8 * time.Second, RefreshInterval: time.Second})
	s := w.host(newDesk(harmless), worker.Config{})
	secret := must(w.folder.AddClient(authserver.Client{ID: "shop", Scopes: []string{"desk:invoke"}}))
	type issued struct {
		raw, kid string
		expires  time.Time
	}
	issue := func() issued {
		raw := must(token.NewSource(token.Credentials{AuthURL: w.auth.URL, ClientID: "shop", ClientSecret: secret}).Token(t.Context(), "desk"))
		parsed, _, err := jwt.NewParser().ParseUnverified(raw, jwt.MapClaims{})
		check(err)
		return issued{raw, parsed.Header["kid"].(string), must(parsed.Claims.GetExpirationTime()).Time}
	}
	route := "GET /desk/runs/" + send(s.URL, "POST /desk/invoke", issue().raw, `{"text": "hello"}`, "Prefer", "wait=0").run.ID
	old, accepted := issue(), map[string]int{}
	newKey := must(w.folder.Rotate())
	eventually(t, "the old key's last token to expire", func() bool {
		fresh := issue()
		for _, sent := range []issued{old, fresh} {
			if r := send(s.URL, route, sent.raw, ""); r.code == http.StatusOK || r.code == http.StatusAccepted {
				accepted[sent.kid]++
			} else if time.Now().Before(sent.expires) {
				t.Fatalf("a valid token got %d %s", r.code, r.body)
			}
		}
		if fresh.kid == old.kid {
			old = fresh
		}
		return fresh.kid == newKey && time.Now().After(old.expires)
	})
	if accepted[old.kid] == 0 || accepted[newKey] == 0 {
		t.Errorf("calls accepted, by key: %v", accepted)
	}
}

func TestCalleeWaitsAcrossARestartOfBoth(t *testing.T) {
	w, d := newWorld(t, authserver.Config{}), newDesk(append(harmless[:3:3], asks))
	callee := w.host(d, worker.Config{})
	caller := w.hostCaller(front(), callee, security.Public)
	id := caller.begin(`{"text": "hello"}`)
	before := callee.pending("")
	if run := caller.await(id, starter.Waiting); len(run.Callees) != 1 || run.Callees[0].ID != before.Run {
		t.Fatalf("the caller waits for %+v, not for %s", run.Callees, before.Run)
	}
	caller.stop()
	callee.stop()

	caller.start()
	eventually(t, "the caller to miss the callee", func() bool { return must(caller.Run(t.Context(), id)).Delay != "" })
	callee.start()
	check(callee.Approve(t.Context(), before.ID))
	if run := caller.await(id, starter.Completed); string(run.Output) != `{"text":"hello"}` || d.calls.Load() != 1 || len(callee.runs()) != 1 {
		t.Errorf("got %+v, after %d calls in %d runs", run, d.calls.Load(), len(callee.runs()))
	}
}
