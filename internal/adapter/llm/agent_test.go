package llm_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/weir/weir/activities"
	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/adapter/llm/fakemodel"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/inproc"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/security"
)

// A talk is a run in memory, with all that its model was sent, and all that others can read of it.
type talk struct {
	wire.Run
	// reply gives the body of the nth reply, counting from 0.
	reply        func(n int, request string) string
	requests     []string
	steps        []wire.Step
	history, log bytes.Buffer
}

func (k *talk) RoundTrip(r *http.Request) (*http.Response, error) {
	body, err := io.ReadAll(r.Body)
	k.requests = append(k.requests, string(body))
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(k.reply(len(k.requests)-1, string(body))))}, err
}

func converse(t *testing.T, m spec.Model, reply func(int, string) string, options ...graph.Option) *talk {
	t.Helper()
	g, err := graph.New[string, json.RawMessage]("g", append([]graph.Option{graph.Input(security.Trusted), graph.OnViolation(security.Block)}, options...)...)
	if err != nil {
		t.Fatal(err)
	}
	db, err := store.Open(t.Context(), store.Memory)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	k := &talk{reply: reply}
	m.Name, m.BaseURL, m.HTTPClient = "m", "http://model.invalid/v1", &http.Client{Transport: k}
	env := activities.Env{Graph: spec.Of(g), Store: db, Model: &m, Logger: slog.New(slog.NewTextHandler(&k.log, nil))}
	run := inproc.Start(env, json.RawMessage(`"go"`))
	run.Observe = func(task wire.Task, r wire.Result) {
		_ = json.NewEncoder(&k.history).Encode([]any{task, r})
		run.Deploy(env) // With no cache, each task reads what was stored.
	}
	if err := run.Settle(t.Context()); err != nil {
		t.Fatal(err)
	}
	k.Run = run.Run
	if k.steps, err = db.Steps(t.Context(), k.Key, 0); err != nil {
		t.Fatal(err)
	}
	return k
}

func (k *talk) want(t *testing.T, status wire.Status, requests int) {
	t.Helper()
	if k.Status != status || len(k.requests) != requests {
		t.Fatalf("the run is %s (%+v) after %d requests, want %s after %d; the last was %.2000s", k.Status, k.Failure, len(k.requests), status, requests, k.requests[len(k.requests)-1])
	}
}

func say(text string) string { return choice(fmt.Sprintf(`"content":%q`, text), "stop") }

func call(tool, arguments string, values ...any) string {
	return choice(fmt.Sprintf(`"tool_calls":[{"function":{"name":%q,"arguments":%q}}]`, tool, fmt.Sprintf(arguments, values...)), "tool_calls")
}

// script gives the replies in order, and the last for ever. $V is the newest variable that the model has been told of.
func script(replies ...string) func(int, string) string {
	return func(n int, request string) string {
		refs := append([]string{""}, references.FindAllString(request, -1)...)
		return strings.ReplaceAll(replies[min(n, len(replies)-1)], "$V", refs[len(refs)-1])
	}
}

var (
	references = regexp.MustCompile(`\[var_\w{10}\]`)
	randomIDs  = regexp.MustCompile(`var_\w{10}|<<<(data|end) \w+`)
	readOn     = regexp.MustCompile(`with (\[var_\w+\]|the same variable) and offset (\d+)`)
)

// newest returns the text of the last message of a chat completion request.
func newest(request string) string {
	var r fakemodel.Request
	_ = json.Unmarshal([]byte(request), &r)
	return r.Messages[len(r.Messages)-1].Content
}

func returning[T any](result T, options ...graph.ToolOption) graph.AgentOption {
	return graph.Tool("read", "Read.", func(context.Context, struct{}) (T, error) { return result, nil }, options...)
}

func saving(got *json.RawMessage) graph.AgentOption {
	type args struct {
		Value json.RawMessage `json:"value"`
	}
	return graph.Tool("save", "Save.", func(_ context.Context, a args) (bool, error) { *got = a.Value; return true, nil }, graph.AcceptsUntrusted())
}

var trusted = graph.Returns(security.Trusted, security.Public)

type score struct {
	Score int `json:"score"`
}

func TestAnUnusableReplyIsAskedForAgainAFewTimes(t *testing.T) {
	typed := graph.Agent("a", "Score.", graph.Answer[score](), returning(""))
	k := converse(t, spec.Model{}, script(say("<think>\n\n</think>\n\n{\"score\": 7}")), typed)
	if k.want(t, wire.Completed, 1); !strings.Contains(k.history.String(), `{"score":7}`) {
		t.Errorf("the answer is not in %s", &k.history)
	}
	badCall := `{"error":{"code":"tool_use_failed","message":"Failed to call a function."}}`
	for _, bad := range []string{say(""), say("<think>hm"), say(`<tool_call>{"name":"read"}`), badCall} {
		for _, agent := range []graph.Option{typed, graph.Agent("a", "Score.", returning(""))} {
			converse(t, spec.Model{}, script(bad), agent).want(t, wire.Failed, 4)
			// A call between them starts the count again.
			k := converse(t, spec.Model{}, script(bad, bad, bad, call("read", "{}"), bad, say(`{"score":7}`)), agent)
			if k.want(t, wire.Completed, 6); !strings.Contains(newest(k.requests[1]), "not accepted") {
				t.Errorf("%s: the model was told %q", bad, newest(k.requests[1]))
			}
		}
	}
	converse(t, spec.Model{}, script(say("Seven.")), typed).want(t, wire.Failed, 4)
}

func TestAQuarantinedModelIsAskedAgainToo(t *testing.T) {
	var got json.RawMessage
	ask := call(spec.QuarantineTool, `{"prompt":"Score.","variable_ids":["$V"],"schema":{"type":"object"}}`)
	agent := graph.Agent("a", "Work.", returning("page"), saving(&got))
	k := converse(t, spec.Model{}, script(call("read", "{}"), ask, say(""), say("Seven."), say(`<think></think>{"score":7}`), call("save", `{"value":"$V"}`), say("done")), agent)
	if k.want(t, wire.Completed, 7); string(got) != `{"score":7}` {
		t.Errorf("saved %s", got)
	}
	k = converse(t, spec.Model{}, script(call("read", "{}"), ask, say(""), say(""), say(""), say(""), say("done")), agent)
	if k.want(t, wire.Completed, 7); !strings.HasPrefix(newest(k.requests[6]), "Error") {
		t.Errorf("the agent was told %s", newest(k.requests[6]))
	}
}

func TestDroppedContextIsWarnedOfOnce(t *testing.T) {
	counted := func(body string) string { return strings.Replace(body, "{", `{"usage":{"prompt_tokens":4096},`, 1) }
	read := counted(call("read", "{}"))
	k := converse(t, spec.Model{}, script(read, read, read, counted(say("done"))), graph.Agent("a", "Work.", returning("text", trusted)))
	k.want(t, wire.Completed, 4)
	for _, place := range []string{k.log.String(), fmt.Sprint(k.steps)} {
		if strings.Count(place, "OLLAMA_CONTEXT_LENGTH") != 1 {
			t.Errorf("want one warning in %s", place)
		}
	}
}

func TestAModelIsToldWhichNamesItMadeUp(t *testing.T) {
	type args struct {
		Q     string `json:"q"`
		Owner string `json:"owner"`
	}
	search := graph.Tool("search", "Search.", func(context.Context, args) (string, error) { return "", nil }, graph.Bind("owner", "input"))
	k := converse(t, spec.Model{}, script(call("search", `{"zquery":"a"}`), call("zfind it", "{}"), say("done")), graph.Agent("a", "Work.", search))
	k.want(t, wire.Completed, 3)
	for i, want := range []string{`You wrote "zquery". The arguments of search are: q.`, `You wrote "zfind it". Your tools are: search, inspect_variable, quarantined_llm.`} {
		if told := newest(k.requests[i+1]); !strings.HasSuffix(told, want) {
			t.Errorf("the model was told %q, want %q", told, want)
		}
	}
	if public := fmt.Sprint(&k.history, &k.log, k.steps); strings.Contains(public, "zquery") || strings.Contains(public, "zfind") {
		t.Errorf("a made-up name is in %s", public)
	}
}

// reader reads a result to its end, saves it, and answers.
func reader(text *strings.Builder) func(int, string) string {
	var variable, whole string
	return func(n int, request string) string {
		told := newest(request)
		if n == 0 && !strings.Contains(told, "There is more") {
			return call("read", "{}")
		} else if !strings.Contains(told, "This is bytes") {
			return say("done")
		}
		text.WriteString(fakemodel.Unfence(told))
		if _, after, found := strings.Cut(told, "value on, write "); found {
			whole = references.FindString(after)
		}
		match := readOn.FindStringSubmatch(told)
		if match == nil {
			return call("save", `{"value":%q}`, whole)
		} else if match[1][0] == '[' {
			variable = match[1]
		}
		return call(spec.InspectTool, `{"variable_id":%q,"offset":%s}`, variable, match[2])
	}
}

func TestALongResultIsReadInPartsAndPassedOnWhole(t *testing.T) {
	log := strings.Repeat("née <€>\n", 30_000)
	var read strings.Builder
	var got json.RawMessage
	k := converse(t, spec.Model{}, reader(&read), graph.Agent("a", "Work.", returning(log, trusted), saving(&got)))
	var saved string
	if k.want(t, wire.Completed, 8); read.String() != log || json.Unmarshal(got, &saved) != nil || saved != log {
		t.Errorf("of %d bytes, %d were read and %d saved", len(log), read.Len(), len(saved))
	}
	if first := newest(k.requests[1]); len(first) > spec.DefaultShownBytes+500 || !strings.Contains(first, "of 330000.") || !strings.Contains(k.requests[1], `"offset":{`) {
		t.Errorf("first shown %d bytes, ending %s", len(first), first[len(first)-300:])
	}
}

func TestReadingOnLeavesHiddenPartsHidden(t *testing.T) {
	type page struct {
		Log    string `json:"log"`
		Review string `json:"review" weir:"untrusted"`
	}
	var views []string
	for _, review := range []string{"planted", strings.Repeat("planted", 2000)} {
		var read strings.Builder
		var got json.RawMessage
		want := page{strings.Repeat("<a> ", 700), review}
		k := converse(t, spec.Model{ShownBytes: 1000}, reader(&read), graph.Agent("a", "Work.", returning(want, trusted), saving(&got)))
		var saved page
		if json.Unmarshal(got, &saved) != nil || saved != want || !json.Valid([]byte(read.String())) || strings.Contains(fmt.Sprint(k.requests), "planted") {
			t.Errorf("read %s\nand saved %.100s", &read, got)
		}
		views = append(views, randomIDs.ReplaceAllString(fmt.Sprint(k.requests), ""))
	}
	if views[0] != views[1] {
		t.Errorf("the length of a hidden part shows:\n%s\n%s", views[0], views[1])
	}
}

func TestAHiddenResultIsCutOnlyOnceItIsInspected(t *testing.T) {
	var views []string
	for _, size := range []int{10, 5000} {
		k := converse(t, spec.Model{ShownBytes: 1000}, script(call("read", "{}"), call(spec.InspectTool, `{"variable_id":"$V"}`), say("done")),
			graph.Agent("a", "Work.", returning(strings.Repeat("x", size))))
		k.want(t, wire.Completed, 3)
		views = append(views, randomIDs.ReplaceAllString(k.requests[1], ""))
		if strings.Contains(newest(k.requests[2]), "offset") != (size > 1000) {
			t.Errorf("of %d bytes, it was shown %s", size, newest(k.requests[2]))
		}
	}
	if views[0] != views[1] {
		t.Errorf("the length of a hidden result shows:\n%s\n%s", views[0], views[1])
	}
}

func TestAnImageIsShownAsAnImageOrNotAtAll(t *testing.T) {
	data := base64.StdEncoding.EncodeToString([]byte("\x89PNG\r\n\x1a\n" + strings.Repeat("pixels", 1000)))
	result := map[string][]map[string]string{"content": {{"type": "image", "mimeType": "image/png", "data": data}}}
	read, done := call("read", "{}"), say("done")
	step := graph.Step("shot", graph.Tool("read", "Read.", func(context.Context, struct{}) (map[string][]map[string]string, error) { return result, nil }, trusted))
	hidden := graph.Agent("a", "Work.", returning(result))
	for name, c := range map[string]struct {
		options []graph.Option
		replies []string
		// shown has a digit for each request: how many image parts it has.
		shown string
	}{
		"a result":    {[]graph.Option{graph.Agent("a", "Work.", returning(result, trusted))}, []string{read, done}, "01"},
		"an input":    {[]graph.Option{step, graph.Agent("a", "Work.", graph.With("shot", "shot")), graph.Edge("shot", "a")}, []string{done}, "1"},
		"inspected":   {[]graph.Option{hidden}, []string{read, call(spec.InspectTool, `{"variable_id":"$V"}`), done}, "001"},
		"quarantined": {[]graph.Option{hidden}, []string{read, call(spec.QuarantineTool, `{"prompt":"What is $V?","variable_ids":["$V"]}`), done}, "0010"},
		"above the cap": {
			[]graph.Option{graph.Agent("a", "Work.", returning(result, graph.Returns(security.Trusted, security.Private)), graph.ModelCap(security.Public))},
			[]string{read, call(spec.InspectTool, `{"variable_id":"$V"}`), done}, "000",
		},
	} {
		for _, textOnly := range []bool{false, true} {
			k := converse(t, spec.Model{TextOnly: textOnly, ShownBytes: 1000}, script(c.replies...), c.options...)
			k.want(t, wire.Completed, len(c.shown))
			for i, request := range k.requests {
				want, parts := int(c.shown[i]-'0'), strings.Count(request, `"url":"data:image/png;base64,`+data)
				if lines := strings.Count(request, "was left out"); strings.Count(request, data[:40]) != parts || parts+lines != want || textOnly && parts > 0 || !textOnly && lines > 0 {
					t.Errorf("%s, text only %v: request %d is %.3000s", name, textOnly, i, request)
				}
			}
		}
	}
}

func TestAWholeRunOnTheResponsesAPI(t *testing.T) {
	k := converse(t, spec.Model{API: "responses"}, script(
		`{"output":[{"id":"rs_1","type":"reasoning","encrypted_content":"c2VjcmV0"},{"id":"fc_1","type":"function_call","call_id":"call_1","name":"read"}]}`,
		`{"output":[{"type":"message","content":[{"type":"output_text","text":"done"}]}]}`,
	), graph.Agent("a", "Work.", returning("the page", trusted)))
	k.want(t, wire.Completed, 2)
	if !regexp.MustCompile(`c2VjcmV0.*"fc_1".*"function_call_output","call_id":"call_1".*the page`).MatchString(k.requests[1]) || strings.Contains(k.history.String(), "c2VjcmV0") {
		t.Errorf("sent %s\nwith the history %s", k.requests[1], &k.history)
	}
}
