package protocols_test

import (
	"bufio"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/graph/a2atool"
	"github.com/weir/weir/internal/adapter/llm/fakemodel"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/testenv"
	"github.com/weir/weir/security"
	"github.com/weir/weir/starter"
	"github.com/weir/weir/worker"
)

type order struct {
	Number int64  `json:"number"`
	Text   string `json:"text,omitempty"`
}

// a2aWorld has graphs of its own. twice asks two questions, and then has an agent repeat the
// answers; order gives back its number, and fails for zero; pay asks its caller about tea, and an approver about all else.
// tip pays likewise, and then asks a question.
func a2aWorld(t *testing.T) *world {
	w := newWorld(t)
	model := fakemodel.Model(func(fakemodel.Request) fakemodel.Reply { return fakemodel.Reply{Content: "Both are noted."} })
	echo := graph.Tool("echo", "", func(_ context.Context, o order) (order, error) {
		if o.Number == 0 {
			return o, graph.Permanent(errors.New(secret))
		}
		return o, nil
	}, graph.AcceptsUntrusted(), graph.Cap(security.Private))
	transfer := graph.Tool("transfer", "", func(_ context.Context, n note) (string, error) { return "paid " + n.Text, nil },
		graph.Check(func(_ context.Context, n note) (graph.Verdict, error) {
			if n.Text == "tea" {
				return graph.AskCaller("Is this your order?"), nil
			}
			return graph.Ask("it is money"), nil
		}), graph.AcceptsUntrusted())
	ask := graph.AskUser(0)
	graphs := []graph.Any{
		must(graph.New[note, string]("twice", graph.Input(security.Untrusted), graph.Description("Asks twice."),
			graph.Step("one", ask, graph.Literal("question", "First?")), graph.Step("two", ask, graph.Literal("question", "Second?")),
			graph.Agent("say", "These are instructions.", graph.Stream(), graph.UseModel(*model.Spec())), graph.Sequence("one", "two", "say"))),
		must(graph.New[order, order]("order", graph.Input(security.Untrusted), graph.Step("echo", echo, graph.With("number", "input.number"), graph.With("text", "input.text")))),
		must(graph.New[note, string]("pay", graph.Input(security.Untrusted), graph.Step("transfer", transfer, graph.With("text", "input.text")))),
		must(graph.New[note, string]("tip", graph.Input(security.Untrusted), graph.Step("transfer", transfer, graph.With("text", "input.text")),
			graph.Step("ask", ask, graph.Literal("question", "A tip?")), graph.Sequence("transfer", "ask"))),
	}
	testenv.Host(t, w.config, graphs...)
	w.url = serve(t, must(worker.Handler(w.config, graphs...)))
	return w
}

func (w *world) of(t *testing.T, graph string, more ...string) caller {
	return w.caller(t, graph, security.Private, append(more, graph+":invoke")...)
}

// wantError checks a JSON-RPC error: its code, its words, and that each detail has a type.
func wantError(t *testing.T, r reply, code int, says string) {
	t.Helper()
	all := r.rpc()
	if len(all) != 1 || all[0].Error == nil || all[0].JSONRPC != "2.0" || all[0].Error.Code != code || !strings.Contains(all[0].Error.Message, says) {
		t.Errorf("want the error %d about %q, got %.400s", code, says, r.body)
	} else if details := all[0].Error.Data; len(details) == 0 || slices.ContainsFunc(details, func(d map[string]any) bool { return d["@type"] == nil }) {
		t.Errorf("the details lack a type: %s", r.body)
	}
}

func wantState(t *testing.T, r reply, state a2a.TaskState, says ...string) *a2a.Task {
	t.Helper()
	task := r.task()
	if task.Status.State != state || task.ID == "" || task.ContextID == "" {
		t.Fatalf("want a task that is %s, got %s", state, r.body)
	}
	for _, text := range says {
		if !strings.Contains(r.body, text) {
			t.Errorf("no %s in %s", text, r.body)
		}
	}
	return task
}

func withData(data string, more ...string) string {
	return fmt.Sprintf(`{"message": {%s}}`, strings.Join(append(more, fmt.Sprintf(`"messageId": %q, "role": "ROLE_USER", "parts": [{"data": %s}]`, rand.Text(), data)), ", "))
}

// outline puts a stream in a few words for each event.
func outline(r reply) (words []string) {
	for _, response := range r.rpc() {
		var event a2a.StreamResponse
		if err := json.Unmarshal(response.Result, &event); err != nil {
			return append(words, r.body)
		}
		switch e := event.Event.(type) {
		case *a2a.Task:
			words = append(words, "task "+e.Status.State.String())
		case *a2a.TaskStatusUpdateEvent:
			words = append(words, e.Status.State.String())
		case *a2a.TaskArtifactUpdateEvent:
			if e.Append {
				words[len(words)-1] += e.Artifact.Parts[0].Text()
			} else {
				words = append(words, fmt.Sprintf("last=%t %s", e.LastChunk, e.Artifact.Parts[0].Text()))
			}
		}
	}
	return words
}

// subscribe returns once the stream has begun. rest reads it to its end.
func (c caller) subscribe(task *a2a.Task) (rest func() reply, stop func()) {
	req := must(http.NewRequestWithContext(c.Context(), "POST", c.base+"/a2a", strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"SubscribeToTask","params":`+byID(task)+`}`)))
	req.Header = http.Header{"Authorization": {"Bearer " + c.bearer}, "A2a-Version": {"1.0"}}
	resp := must(http.DefaultClient.Do(req)) //nolint:bodyclose // stop closes it.
	stop = func() { _ = resp.Body.Close() }
	c.Cleanup(stop)
	lines := bufio.NewReader(resp.Body)
	if must(lines.Peek(1)); resp.Header.Get("Content-Type") != "text/event-stream" {
		c.Fatalf("the answer is %s", resp.Header.Get("Content-Type"))
	}
	return func() reply { return reply{body: string(must(io.ReadAll(lines)))} }, stop
}

// specification has the tests that docs/a2a.md names beside the sections of the specification.
var specification = map[string]func(*testing.T, *world){
	"card": func(t *testing.T, w *world) {
		c := caller{T: t, base: w.url + "/twice"}
		r, card := c.do("GET", "/.well-known/agent-card.json", ""), a2a.AgentCard{}
		if err := json.Unmarshal([]byte(r.body), &card); err != nil || strings.Contains(r.body, "instructions") || strings.Contains(r.body, "First?") {
			t.Fatalf("%v: %s", err, r.body)
		}
		skill, flow := card.Skills[0], card.SecuritySchemes["oauth"].(a2a.OAuth2SecurityScheme).Flows.(a2a.ClientCredentialsOAuthFlow)
		got := fmt.Sprintln(card.Name, card.Description, len(card.Version), len(card.SupportedInterfaces), *card.SupportedInterfaces[0], card.DefaultInputModes, card.DefaultOutputModes,
			skill.ID, skill.Name, skill.Tags, flow.TokenURL, len(flow.Scopes), card.SecurityRequirements, card.Capabilities.Streaming, card.Capabilities.PushNotifications,
			card.Capabilities.ExtendedAgentCard, card.Capabilities.Extensions[0].URI, card.Capabilities.Extensions[0].Required)
		want := fmt.Sprintf("twice Asks twice. 12 1 {%s/a2a JSONRPC  1.0} [text/plain application/json] [text/plain application/json] "+
			"twice twice [twice] %s/token 1 [map[oauth:[twice:invoke]]] true false false %s false\n", c.base, w.auth, wire.LabelsExtension)
		if got != want || !strings.Contains(skill.Description, `"required":["text"]`) {
			t.Errorf("the card has\n%swant\n%s%s", got, want, skill.Description)
		}
		r = caller{T: t, base: w.url + "/order"}.do("GET", "/.well-known/agent-card.json", "", "X-Forwarded-Proto", "https")
		if !strings.Contains(r.body, `"defaultInputModes":["application/json"]`) || !strings.Contains(r.body, `"url":"https://`) {
			t.Errorf("behind a proxy, the card of a graph that takes no text is %s", r.body)
		}
	},
	"version": func(t *testing.T, w *world) {
		c := w.of(t, "order")
		for _, version := range []string{"", "0.3", "1", "1.1", "1.01", "2.0"} {
			r := c.rpc("message/send", "{}", "A2A-Version", version)
			if wantError(t, r, -32009, "A2A-Version: 1.0"); r.rpc()[0].ID != 7.0 {
				t.Errorf("the error lacks the request's id: %s", r.body)
			}
		}
		inQuery := c.do("POST", "/a2a?A2A-Version=1.0", `{"jsonrpc":"2.0","id":"x","method":"ListTasks"}`)
		for _, r := range []reply{c.rpc("ListTasks", "", "a2a-version", "1.0.3"), inQuery} {
			if !strings.Contains(r.body, `"result":{"tasks":[],"totalSize":0,"pageSize":50,"nextPageToken":""}`) {
				t.Errorf("it got %s", r.body)
			}
		}
	},
	"capabilities": func(t *testing.T, w *world) {
		c := w.of(t, "twice")
		for _, method := range []string{"CreateTaskPushNotificationConfig", "GetTaskPushNotificationConfig", "ListTaskPushNotificationConfigs", "DeleteTaskPushNotificationConfig"} {
			wantError(t, c.rpc(method, `{"taskId": "t"}`), -32003, "push")
		}
		wantError(t, c.rpc("SendMessage", `{"configuration": {"taskPushNotificationConfig": {"url": "`+w.url+`"}}, `+userSays("m", "hi")[1:]), -32003, "push")
		wantError(t, c.rpc("GetExtendedAgentCard", ""), -32004, "public card")
	},
	"validation": func(t *testing.T, w *world) {
		c, desk := w.of(t, "order"), w.of(t, "twice")
		for body, code := range map[string]int{
			``: -32700, `{"jsonrpc":`: -32700, "{\"id\":\"\xff\"}": -32700, `{"id":1,"id":2}`: -32700, strings.Repeat("[", 100_000): -32700,
			`[]`: -32600, `{"jsonrpc":"1.0","id":1,"method":"ListTasks"}`: -32600, `{"jsonrpc":"2.0","id":1,"method":"Dance"}`: -32601,
		} {
			wantError(t, c.do("POST", "/a2a", body, "A2A-Version", "1.0"), code, "")
		}
		parts := func(parts string) string {
			return `{"message": {"messageId": "m", "role": "ROLE_USER", "parts": ` + parts + `}}`
		}
		for _, method := range []string{"SendMessage", "SendStreamingMessage"} {
			for params, says := range map[string]string{
				`{}`: "messageId", userSays("", "hi"): "messageId", parts(`[]`): "one part", parts(`[null]`): "one part", `{"message": 1}`: "",
				strings.Replace(withData(`{"number": 1}`), "USER", "AGENT", 1): "ROLE_USER", withData(`{"number": "one"}`): "number",
				withData(`{"number": 1}`, `"contextId": "é"`):                               "ASCII",
				`{"configuration": {"historyLength": -1}, ` + withData(`{"number": 1}`)[1:]: "historyLength",
			} {
				wantError(t, c.rpc(method, params), -32602, says)
			}
			wantError(t, c.rpc(method, userSays("m", "hi")), -32005, "takes no text")
			for _, sent := range []string{`[{"url": "` + w.url + `"}]`, `[{"raw": "aGk="}]`, `[{"data": {"text": "hi"}}, {"data": {}}]`} {
				wantError(t, desk.rpc(method, parts(sent)), -32005, "one data part, and no file")
			}
			wantError(t, desk.rpc(method, parts(`[{"text": "hi"}, {"data": {"text": "ho"}}]`)), -32602, "an object without one")
			wantError(t, desk.rpc(method, userSays("m", "hi", `"taskId": "none"`)), -32001, "")
		}
		for _, method := range []string{"GetTask", "CancelTask", "SubscribeToTask"} {
			wantError(t, c.rpc(method, `{}`), -32602, "id of a task")
			wantError(t, c.rpc(method, `{"id": "none"}`), -32001, "")
		}
		for _, params := range []string{`{"pageSize": 101}`, `{"pageSize": -1}`, `{"pageToken": "x"}`, `{"status": "DONE"}`, `{"historyLength": -1}`} {
			wantError(t, c.rpc("ListTasks", params), -32602, "")
		}
		for _, who := range []caller{c, desk} {
			if r := who.rpc("ListTasks", ""); !strings.Contains(r.body, `"tasks":[]`) {
				t.Errorf("a refused message made a task: %s", r.body)
			}
		}
	},
	"send": func(t *testing.T, w *world) {
		c := w.of(t, "order")
		r := c.rpc("SendMessage", withData(`{"number": 9007199254740993}`, `"contextId": "mine"`))
		task := wantState(t, r, a2a.TaskStateCompleted, `"contextId":"mine"`, `"artifactId":"output"`, `"data":{"number":9007199254740993}`, `"id":7`)
		if !regexp.MustCompile(`"timestamp":"\d{4}-\d\d-\d\dT[\d:.]+Z"`).MatchString(r.body) || regexp.MustCompile(`"[a-z]+_\w+":`).MatchString(r.body) {
			t.Errorf("a time is not in UTC, or a name is not in camel case: %s", r.body)
		}
		wantError(t, c.rpc("SendMessage", userSays("late", "more", toTask(task))), -32004, "has ended")
		wantError(t, c.rpc("SubscribeToTask", byID(task)), -32004, "has ended")
		wantError(t, c.rpc("CancelTask", byID(task)), -32002, "completed")

		r = c.rpc("SendMessage", withData(`{"number": 0}`))
		if failed := wantState(t, r, a2a.TaskStateFailed, "echo failed"); failed.ID == task.ID || strings.Contains(r.body, secret) {
			t.Errorf("a second task has the first's id, or its tool's words: %s", r.body)
		}
		both := `{"message": {"messageId": "m", "role": "ROLE_USER", "parts": [{"text": "no sugar"}, {"data": {"number": 2}}]}}`
		wantState(t, c.rpc("SendMessage", both), a2a.TaskStateCompleted, `"data":{"number":2,"text":"no sugar"}`)

		// Behind a question that nobody answers, a task cannot even begin.
		c = w.of(t, "twice")
		first := wantState(t, c.rpc("SendMessage", userSays("1", "hi", `"contextId": "busy"`)), a2a.TaskStateInputRequired)
		second := c.rpc("SendMessage", `{"configuration": {"returnImmediately": true}, `+userSays("2", "hi", `"contextId": "busy"`)[1:]).task()
		if state := second.Status.State; second.ID == first.ID || state != a2a.TaskStateSubmitted && state != a2a.TaskStateWorking {
			t.Errorf("the second task is %+v", second)
		}
		wantError(t, c.rpc("SendMessage", userSays("3", "well?", toTask(second))), -32004, "asked you nothing")
	},
	"questions": func(t *testing.T, w *world) {
		c := w.of(t, "twice")
		task := wantState(t, c.rpc("SendMessage", userSays("1", "hi")), a2a.TaskStateInputRequired, `"role":"ROLE_AGENT"`, `"text":"First?"`)
		wantError(t, c.rpc("SendMessage", userSays("2", "red", toTask(task), `"contextId": "another"`)), -32602, "not in this context")
		wantError(t, c.rpc("SendMessage", withData(`{}`, toTask(task))), -32005, "a reply is text")
		for range 2 { // A repeated answer does not answer the next question.
			wantState(t, c.rpc("SendMessage", userSays("2", "red", toTask(task))), a2a.TaskStateInputRequired, "Second?", `"contextId":"`+task.ContextID+`"`)
		}
		for range 2 {
			wantState(t, c.rpc("SendMessage", userSays("3", "green", toTask(task), `"contextId": "`+task.ContextID+`"`)), a2a.TaskStateCompleted, "Both are noted.")
		}
	},
	"streams": func(t *testing.T, w *world) {
		c := w.of(t, "twice")
		asked := c.rpc("SendStreamingMessage", userSays("1", "hi"))
		if got := outline(asked); !strings.HasPrefix(got[0], "task ") || !strings.HasSuffix(got[len(got)-1], "TASK_STATE_INPUT_REQUIRED") {
			t.Fatalf("the stream is %q", got)
		}
		task := asked.task()
		wantState(t, c.rpc("SendMessage", userSays("2", "red", toTask(task))), a2a.TaskStateInputRequired, "Second?")
		one, _ := c.subscribe(task)
		_, leave := c.subscribe(task)
		two, _ := c.subscribe(task)
		leave()
		c.rpc("SendMessage", userSays("3", "green", toTask(task)))
		want := []string{"task TASK_STATE_INPUT_REQUIRED", "TASK_STATE_WORKING", "last=false Both are noted.", "last=true Both are noted.", "TASK_STATE_COMPLETED"}
		for _, rest := range []func() reply{one, two} {
			if got := outline(rest()); !slices.Equal(got, want) {
				t.Errorf("a stream is %q, want %q", got, want)
			}
		}
	},
	"cancel": func(t *testing.T, w *world) {
		c := w.of(t, "twice")
		task := c.rpc("SendMessage", userSays("1", "hi")).task()
		rest, _ := c.subscribe(task)
		c.rpc("CancelTask", byID(task))
		if got := outline(rest()); got[len(got)-1] != "TASK_STATE_CANCELED" {
			t.Errorf("the stream is %q", got)
		}
		if r := c.rpc("CancelTask", byID(task)); r.refused || !strings.Contains(r.body, "TASK_STATE_CANCELED") {
			t.Errorf("a second cancel got %s", r.body)
		}
	},
	"list": func(t *testing.T, w *world) {
		c := w.of(t, "twice")
		var tasks []*a2a.Task
		for _, id := range []string{"a", "b", "c"} {
			tasks = append(tasks, c.rpc("SendMessage", userSays(id, "hi", `"contextId": "`+id+`"`)).task())
		}
		c.rpc("SendMessage", userSays("2", "red", toTask(tasks[0])))
		ended := c.rpc("SendMessage", userSays("3", "green", toTask(tasks[0]))).task()
		list := func(params, want string, artifacts bool) (page a2a.ListTasksResponse) {
			t.Helper()
			r, got := c.rpc("ListTasks", params), ""
			err := json.Unmarshal(r.rpc()[0].Result, &page)
			for _, task := range page.Tasks {
				got += task.ContextID
			}
			if got += fmt.Sprint(" of ", page.TotalSize); err != nil || got != want || strings.Contains(r.body, `"artifacts"`) != artifacts || !strings.Contains(r.body, "nextPageToken") {
				t.Errorf("%s lists %s, want %s: %s", params, got, want, r.body)
			}
			return page
		}
		list(`{"includeArtifacts": true}`, "acb of 3", true)
		list(`{"contextId": "b"}`, "b of 1", false)
		list(`{"contextId": "none"}`, " of 0", false)
		list(`{"status": "TASK_STATE_INPUT_REQUIRED"}`, "cb of 2", false)
		list(`{"status": "TASK_STATE_WORKING"}`, " of 0", false)
		list(`{"status": "TASK_STATE_REJECTED"}`, " of 0", false)
		list(`{"statusTimestampAfter": "`+ended.Status.Timestamp.Format(time.RFC3339Nano)+`"}`, "a of 1", false)
		next := list(`{"pageSize": 2}`, "ac of 3", false).NextPageToken
		c.rpc("SendMessage", userSays("d", "hi")) // It would move an offset, and moves no cursor.
		if last := list(`{"pageSize": 2, "pageToken": "`+next+`"}`, "b of 4", false); last.NextPageToken != "" {
			t.Errorf("the last page leads to %q", last.NextPageToken)
		}
	},
	"approvals": func(t *testing.T, w *world) {
		c, approver := w.of(t, "pay"), w.of(t, "pay", "approvals:decide")
		idIn := func(task *a2a.Task) string {
			return task.Status.Message.Parts[1].Data().(map[string]any)["id"].(string)
		}
		held := wantState(t, c.rpc("SendMessage", userSays("1", "rent")), a2a.TaskStateAuthRequired, "waits for an approver")
		wantError(t, c.rpc("SendMessage", userSays("2", "approve "+idIn(held), toTask(held))), -31403, "approvals:decide")
		rest, _ := c.subscribe(held)
		approver.do("POST", "/approvals/"+idIn(held)+"/decision", `{"approve": true}`)
		if got := outline(rest()); got[0] != "task TASK_STATE_AUTH_REQUIRED" || !slices.Contains(got, "last=true paid rent") {
			t.Errorf("the stream is %q", got)
		}
		order := wantState(t, c.rpc("SendMessage", userSays("3", "tea")), a2a.TaskStateInputRequired, "Is this your order?")
		wantState(t, c.rpc("SendMessage", userSays("4", "approve "+idIn(order), toTask(order))), a2a.TaskStateCompleted, "paid tea")
		for verb, state := range map[string]a2a.TaskState{"approve ": a2a.TaskStateCompleted, "deny ": a2a.TaskStateFailed} {
			own := wantState(t, approver.rpc("SendMessage", userSays(verb, "rent")), a2a.TaskStateInputRequired, `"arguments":{"text":"rent"}`)
			wantError(t, approver.rpc("SendMessage", userSays("2", "yes", toTask(own))), -32602, "approve ID")
			wantState(t, approver.rpc("SendMessage", userSays("3", verb+idIn(own), toTask(own))), state)
		}

		// A decision that comes late is no answer to the next question.
		c = w.of(t, "tip")
		order = wantState(t, c.rpc("SendMessage", userSays("1", "tea")), a2a.TaskStateInputRequired, "Is this your order?")
		for _, id := range []string{"2", "3"} {
			wantState(t, c.rpc("SendMessage", userSays(id, "approve "+idIn(order), toTask(order))), a2a.TaskStateInputRequired, "A tip?")
		}
		wantError(t, c.rpc("SendMessage", userSays("4", "deny "+idIn(order), toTask(order))), -32602, "already approved")
		wantState(t, c.rpc("SendMessage", userSays("5", "approve of none", toTask(order))), a2a.TaskStateCompleted, "approve of none")
	},
	"labels": func(t *testing.T, w *world) {
		c := w.of(t, "order")
		sent := func(uri, confidentiality string) string {
			return fmt.Sprintf(`"metadata": {%q: {"context": {"integrity": "trusted", "confidentiality": %q}}}`, uri, confidentiality)
		}
		private := withData(`{"number": 1}`, sent(wire.LabelsExtension, "private"))
		wantState(t, c.rpc("SendMessage", private), a2a.TaskStateCompleted, `"number":1`, `{"label":{"integrity":"untrusted","confidentiality":"private"},"labels":[`)
		r := w.caller(t, "order", security.Public, "order:invoke").rpc("SendMessage", private)
		if wantState(t, r, a2a.TaskStateCompleted, `"withheld":true`, "above your clearance"); strings.Contains(r.body, "number") {
			t.Errorf("a caller without clearance got %s", r.body)
		}
		wantError(t, c.rpc("SendMessage", withData(`{"number": 1}`, sent(wire.LabelsExtension, "hush"))), -32602, "labels extension")
		other := strings.Replace(wire.LabelsExtension, "v1", "v2", 1)
		wantState(t, c.rpc("SendMessage", withData(`{"number": 1}`, sent(other, "private")), "A2A-Extensions", other), a2a.TaskStateCompleted, `"confidentiality":"public"`)

		c = w.of(t, "twice")
		task := c.rpc("SendMessage", userSays("1", "hi")).task()
		wantError(t, c.rpc("SendMessage", userSays("2", "red", toTask(task), sent(wire.LabelsExtension, "private"))), -32602, "cannot carry labels")
	},
}

func TestA2A(t *testing.T) {
	w := a2aWorld(t)
	for name, test := range specification {
		t.Run(name, func(t *testing.T) { t.Parallel(); test(t, w) })
	}
}

func TestA2AKeepsACallersLimits(t *testing.T) {
	w := newWorld(t)
	w.config.Limits.OpenRuns = 1
	w.url = serve(t, must(worker.Handler(w.config, w.graphs...)))
	c := w.of(t, "quiz")
	c.rpc("SendMessage", userSays("1", "hi"))
	for _, method := range []string{"SendMessage", "SendStreamingMessage"} {
		r := c.rpc(method, userSays("2", "hi"), "Accept", "text/event-stream")
		if wantError(t, r, -32603, "1 open runs"); r.status != http.StatusTooManyRequests {
			t.Errorf("%s got the status %d", method, r.status)
		}
	}
}

func TestWeirCallsWeirOverA2A(t *testing.T) {
	w := newWorld(t)
	c := w.of(t, "desk")
	desk := a2atool.New[note]("desk", "", a2atool.Config{URL: c.base, Headers: map[string]string{"Authorization": "Bearer " + c.bearer}})
	front := must(graph.New[string, a2atool.Reply]("front", graph.Input(security.Trusted), graph.Step("ask", desk, graph.With("text", "input"))))
	testenv.Host(t, w.config, front)
	id := must(starter.Start(t.Context(), w.client, front, "hello")).ID
	run := must(w.client.WaitUntil(t.Context(), id, func(s starter.Status) bool { return s != starter.Running }))
	if !strings.Contains(string(run.Output), secret) || run.Label.String() != "untrusted/private" {
		t.Errorf("the run is %s and %s, with %s: %+v", run.Status, run.Label, run.Output, run.Stalls)
	}

	var served a2a.ListTasksResponse
	if err := json.Unmarshal(c.rpc("ListTasks", "").rpc()[0].Result, &served); err != nil || len(served.Tasks) != 1 {
		t.Fatalf("the desk has the tasks %+v: %v", served.Tasks, err)
	}
	task := served.Tasks[0]
	if r := c.rpc("GetTask", byID(task)); !strings.Contains(r.body, secret) {
		t.Errorf("the task is %s", r.body)
	}
	must(w.client.ForgetThread(t.Context(), must(w.client.Threads(t.Context(), "desk", starter.Page{}))[0]))
	wantError(t, c.rpc("GetTask", byID(task)), -32001, "erased")
	if r := c.rpc("ListTasks", `{"includeArtifacts": true}`); r.refused || strings.Contains(r.body, secret) {
		t.Errorf("after it was erased, the list is %s", r.body)
	}
}
