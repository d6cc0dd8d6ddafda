package protocols_test

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/adapter/llm/fakemodel"
	"github.com/weir/weir/internal/testenv"
	"github.com/weir/weir/internal/testenv/need"
	"github.com/weir/weir/security"
	"github.com/weir/weir/security/token"
	"github.com/weir/weir/starter"
	"github.com/weir/weir/worker"
)

type agUI struct{}

func (agUI) post(c caller, thread, fields string) reply {
	r := c.do("POST", "/ag-ui", fmt.Sprintf(`{"threadId": %q, "runId": %q, %s}`, thread, rand.Text(), fields))
	r.refused = r.refused || strings.Contains(r.body, "RUN_ERROR")
	return r
}

// find returns the first text of a field in a reply's events.
func (agUI) find(r reply, field string) string {
	return regexp.MustCompile(field + `":"([^"]*)"`).FindStringSubmatch(r.body + field + `":""`)[1]
}

func (a agUI) send(c caller, id, text string) reply {
	return a.post(c, "thread-"+id, fmt.Sprintf(`"messages": [{"id": %q, "role": "user", "content": %q}]`, id, text))
}

func (a agUI) resume(c caller, thread, interrupt, rest string) reply {
	return a.post(c, thread, fmt.Sprintf(`"messages": [], "resume": [{"interruptId": %q, %s}]`, interrupt, rest))
}

func (a agUI) answer(c caller, asked reply, text string) reply {
	return a.resume(c, a.find(asked, "threadId"), a.find(asked, `"id`), fmt.Sprintf(`"status": "resolved", "payload": %q`, text))
}

func (a agUI) reach(c caller, asked reply) []reply {
	thread, run := a.find(asked, "threadId"), a.find(asked, `"run`)
	return []reply{
		a.post(c, thread, `"messages": []`),
		a.post(c, thread, `"messages": [{"id": "`+run+`:input", "role": "user", "content": "hello"}]`),
		a.resume(c, thread, "input_required/"+run+"/none/", `"status": "cancelled"`),
		a.resume(c, thread, a.find(asked, `"id`), `"status": "cancelled"`),
	}
}

// A till is a graph that streams, remembers, asks, and pays once that is approved.
type till struct {
	mu          sync.Mutex
	shown, paid []string
}

func (s *till) note(list *[]string, entry string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if entry != "" {
		*list = append(*list, entry)
	}
	return strings.Join(*list, " ")
}

// reply goes by the last word of the last message.
func (s *till) reply(r fakemodel.Request) fakemodel.Reply {
	s.note(&s.shown, string(r.Body))
	pay := func(whom string) fakemodel.Call {
		return fakemodel.Call{Name: "pay", Arguments: `{"text":"` + whom + `"}`}
	}
	last := fakemodel.Unfence(r.Messages[len(r.Messages)-1].Content)
	switch last[strings.LastIndex(last, "\n")+1:] {
	case "pay":
		return fakemodel.Reply{Content: "One moment.", Calls: []fakemodel.Call{{Name: "ask_user", Arguments: `{"question":"Whom?"}`}}}
	case "Ana", "Rui":
		return fakemodel.Reply{Calls: []fakemodel.Call{pay(last)}}
	case "both":
		return fakemodel.Reply{Calls: []fakemodel.Call{pay("Eva"), pay("Max")}}
	case "garble":
		return fakemodel.Reply{Content: "A first draft, with [var_unknown]."}
	case "crowd":
		return fakemodel.Reply{Calls: make([]fakemodel.Call, 1000)}
	}
	return fakemodel.Reply{Content: "All is well.\n\ndata: é"}
}

func serveTill(t *testing.T, w *world) *till {
	s := &till{}
	pay := graph.Tool("pay", "Pay somebody.", func(_ context.Context, n note) (string, error) { s.note(&s.paid, n.Text); return "receipt-17", nil },
		graph.Concurrent(), graph.Returns(security.Trusted, security.Public),
		graph.Check(func(context.Context, note) (graph.Verdict, error) { return graph.Ask("it is money"), nil }))
	g := must(graph.New[note, string]("till", graph.Input(security.Trusted),
		graph.Agent("cashier", "Help.", pay, graph.AskUser(0), graph.With("text", "input.text"), graph.Remember(0), graph.Stream())))
	quiet := slog.New(slog.DiscardHandler)
	config := worker.Config{
		Client: w.client, Protocols: served, Logger: quiet, Model: fakemodel.Model(s.reply).Spec(),
		Verifier: must(token.NewVerifier(t.Context(), token.VerifierConfig{AuthURL: w.auth, Logger: quiet})),
	}
	testenv.Host(t, config, g)
	w.url = serve(t, must(worker.Handler(config, g)))
	return s
}

func TestTheAGUIClientHoldsAConversation(t *testing.T) {
	dir, w := need.NodeFolder(t), newWorld(t)
	s := serveTill(t, w)
	script := filepath.Join(dir, "client.mjs")
	if err := os.WriteFile(script, must(os.ReadFile("testdata/agui.mjs")), 0o600); err != nil {
		t.Fatal(err)
	}
	c := w.caller(t, "till", security.Private, "till:invoke", "approvals:decide")
	ctx, cancel := context.WithTimeout(t.Context(), 4*time.Minute)
	defer cancel()
	if out, err := exec.CommandContext(ctx, "node", script, c.base+"/ag-ui", c.bearer).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	if paid := s.note(&s.paid, ""); paid != "Ana Eva" {
		t.Errorf("it paid %q", paid)
	}
	if shown, last := s.note(&s.shown, ""), s.shown[len(s.shown)-1]; strings.Contains(shown, "FORGED") || !strings.Contains(last, "receipt-17") {
		t.Errorf("want the thread's own history and none of the client's; the last request was %s", last)
	}
}

func TestAGUIRefusesWhatTheGatewayDoes(t *testing.T) {
	w, a := newWorld(t), agUI{}
	s := serveTill(t, w)
	c := w.caller(t, "till", security.Private, "till:invoke")
	streamed := make(chan reply, 1)
	go func() { streamed <- a.send(c, "m1", "Rui") }()
	var held []starter.Approval
	for end := time.Now().Add(2 * time.Minute); len(held) == 0 && time.Now().Before(end); time.Sleep(50 * time.Millisecond) {
		held = must(w.client.Approvals(t.Context(), "", starter.Page{}))
	}
	id, approve := "tool_call/"+held[0].Run+"/"+held[0].ID+"/", `"status": "resolved", "payload": {"approved": true}`
	for what, r := range map[string]struct {
		reply
		want int
	}{
		"a decision without the scope": {a.resume(c, "thread-m1", id, approve), http.StatusForbidden},
		"a decision in another thread": {a.resume(c, "other", id, approve), http.StatusNotFound},
		"a made-up interrupt":          {a.resume(c, "thread-m1", "1", approve), http.StatusUnprocessableEntity},
		"no thread":                    {a.post(c, "", `"messages": []`), http.StatusUnprocessableEntity},
		"an image":                     {a.post(c, "t", `"messages": [{"id": "1", "role": "user", "content": [{"type": "image"}]}]`), http.StatusUnprocessableEntity},
		"an input that does not fit":   {a.post(c, "t", `"messages": [], "forwardedProps": {"input": 5}`), http.StatusUnprocessableEntity},
		"no JSON":                      {c.do("POST", "/ag-ui", "{"), http.StatusBadRequest},
	} {
		if r.status != r.want || !json.Valid([]byte(r.body)) {
			t.Errorf("%s got %+v", what, r)
		}
	}
	if r := a.send(c, "m1", "Ana"); r.status != http.StatusConflict || !strings.Contains(r.body, "this message id was used") {
		t.Errorf("another message with the same id got %+v", r)
	}
	if paid := s.note(&s.paid, ""); paid != "" || len(w.runs(t)) != 1 {
		t.Fatalf("it paid %q, in %d runs", paid, len(w.runs(t)))
	}
	if err := w.client.Approve(t.Context(), held[0].ID); err != nil {
		t.Fatal(err)
	}
	if r := <-streamed; strings.Contains(r.body, "interrupt") || !strings.Contains(r.body, `"event":"held"`) || !strings.Contains(r.body, `"success"`) {
		t.Errorf("a caller who may not decide must wait for somebody who may, and got %s", r.body)
	}
}
