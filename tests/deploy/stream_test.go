package deploy_test

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/adapter/llm/fakemodel"
	"github.com/weir/weir/internal/gateway"
	"github.com/weir/weir/security"
	"github.com/weir/weir/security/authserver"
	"github.com/weir/weir/worker"
)

var sentEvent = regexp.MustCompile(`(?m)^id: (.*)\nevent: (.*)\ndata: (.*)\n\n`)

func TestStreamOverHTTP(t *testing.T) {
	const answer = "One line.\r\n\r\nid: 99\nevent: end\ndata: {}\n\nAnother."
	w := newWorld(t, authserver.Config{})
	model := fakemodel.Model(func(fakemodel.Request) fakemodel.Reply { return fakemodel.Reply{Content: answer} })
	s := w.host(must(graph.New[note, string]("chat", graph.Input(security.Untrusted), graph.Agent("talk", "Talk.", graph.Stream(), graph.AutoHide(false)))), worker.Config{Model: model.Spec()})
	own, other := w.token("shop", security.Public, "chat:invoke"), w.token("rival", security.UserIdentity, "chat:invoke")
	start := func(last string) reply {
		return send(s.URL, "POST /chat/invoke", own, `{"text": "hi"}`, "Accept", "text/event-stream", "Idempotency-Key", "k", "Last-Event-ID", last)
	}
	if r := start("one"); r.code != 400 || len(s.runs()) > 0 {
		t.Fatalf("a start with a malformed id answers %d: %s", r.code, r.body)
	}

	live := start("")
	route, events := "GET "+live.header.Get("Location")+"/stream", sentEvent.FindAllStringSubmatch(live.body, -1)
	var text string
	var last gateway.Event
	for _, event := range events {
		last = gateway.Event{}
		check(json.Unmarshal([]byte(event[3]), &last))
		text += last.Text
		if last.ID != event[1] || string(last.Type) != event[2] {
			t.Errorf("an event disagrees with its data: %s", event[0])
		}
	}
	if live.header.Get("Content-Type") != "text/event-stream" || text != answer || last.Run == nil || string(last.Run.Output) != string(must(json.Marshal(answer))) {
		t.Fatalf("the start answers %d: %s", live.code, live.body)
	}

	for _, cut := range events[:len(events)-1] {
		_, rest, _ := strings.Cut(live.body, cut[0])
		for _, r := range []reply{send(s.URL, route, own, "", "Last-Event-ID", cut[1]), start(cut[1])} {
			if got := strings.Join(sentEvent.FindAllString(r.body, -1), ""); got != strings.Join(sentEvent.FindAllString(rest, -1), "") {
				t.Errorf("after %s come\n%s\nand not\n%s", cut[1], got, rest)
			}
		}
	}
	for _, c := range []struct {
		bearer, last string
		code         int
	}{{"", "", 401}, {other, "", 404}, {own, "end", 204}, {own, "-1", 400}, {own, "1.2.3.4", 400}, {own, strings.Repeat("9", 30), 400}} {
		if r := send(s.URL, route, c.bearer, "", "Last-Event-ID", c.last); r.code != c.code {
			t.Errorf("after %q it answers %d, want %d: %s", c.last, r.code, c.code, r.body)
		}
	}

	check(s.Forget(t.Context(), last.Run.ID))
	if r := send(s.URL, route, own, ""); strings.Contains(r.body, "event: text") {
		t.Errorf("a forgotten run still has its events: %s", r.body)
	}
}
