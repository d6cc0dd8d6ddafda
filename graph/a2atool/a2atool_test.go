package a2atool_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/graph/a2atool"
	"github.com/weir/weir/graph/yamlgraph"
	"github.com/weir/weir/internal/engine/analysis"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/inproc"
	"github.com/weir/weir/security"
)

func TestACallIsOneTask(t *testing.T) {
	for binding, path := range map[a2a.TransportProtocol]string{a2a.TransportProtocolJSONRPC: "/rpc", a2a.TransportProtocolHTTPJSON: "/rest"} {
		a := newAgent(t)
		a.card.SupportedInterfaces = []*a2a.AgentInterface{
			a2a.NewAgentInterface(a.URL+"/grpc", a2a.TransportProtocolGRPC), {URL: a.URL + "/old", ProtocolBinding: binding, ProtocolVersion: "0.3"},
			{URL: a.URL + path, ProtocolBinding: binding, ProtocolVersion: "1.0.1"}, a2a.NewAgentInterface(a.URL+"/later", binding),
		}
		a.work = completes(a2a.NewTextPart("sun"), a2a.NewTextPart("ny"), a2a.NewDataPart(map[string]int{"degrees": 21}), a2a.NewFileURLPart(a2a.URL(a.URL+"/map"), "image/png"))
		r := start(t, a2atool.Config{URL: a.URL})
		r.Checkpoints = true
		r.ends(wire.Completed, `"text":"sunny"`, `"data":{"degrees":21}`, `"url":"`+a.URL+`/map"`, " untrusted/public")
		equal(t, "tasks", len(a.tasks), 1)
		equal(t, "the message", a.messages[0].Message.Parts[0].Text(), "Lisbon?")
		equal(t, "labels for an agent that does not declare them", len(a.messages[0].Message.Metadata), 0)
		equal(t, "requests, none of which is for the file", len(a.headers), 3)
		for _, h := range a.headers {
			equal(t, "version", h.Get("A2A-Version"), "1.0")
		}
		equal(t, "the task's id is in history", strings.Contains(r.history.String(), "chosen-by-the-agent"), false)
	}
}

func TestTheTenantOfTheCardIsSent(t *testing.T) {
	a := newAgent(t)
	a.card.SupportedInterfaces[0].Tenant = "acme"
	start(t, a2atool.Config{URL: a.URL}).ends(wire.Completed)
	equal(t, "tenant", a.messages[0].Tenant, "acme")
}

func TestHowATaskEnds(t *testing.T) {
	for name, c := range map[string]struct {
		arrange func(*agent)
		status  wire.Status
		says    string
	}{
		"a message":        {func(a *agent) { a.reply = a2a.NewMessage(a2a.MessageRoleAgent, a2a.NewTextPart("rain")) }, wire.Completed, `{"text":"rain"}`},
		"no artifact":      {func(a *agent) { a.work = says(a2a.TaskStateCompleted, "fog") }, wire.Completed, `{"text":"fog"}`},
		"failed":           {func(a *agent) { a.work = says(a2a.TaskStateFailed, "no such city") }, wire.Failed, "the task of weather failed: no such city untrusted/public"},
		"rejected":         {func(a *agent) { a.work = says(a2a.TaskStateRejected, "not mine") }, wire.Failed, "was rejected: not mine"},
		"a bad message":    {func(a *agent) { a.errors["send"] = a2a.NewError(a2a.ErrInvalidParams, "too short") }, wire.Failed, "refused the message: too short untrusted/public"},
		"a refusal":        {func(a *agent) { a.errors["send"] = a2a.ErrExtensionSupportRequired }, wire.Stalled, "not_attempted: weather answered EXTENSION_SUPPORT_REQUIRED"},
		"a forgotten task": {func(a *agent) { a.errors["get"] = a2a.ErrTaskNotFound }, wire.Stalled, "stuck: weather answered TASK_NOT_FOUND"},
		"only 0.3":         {func(a *agent) { a.card.SupportedInterfaces[0].ProtocolVersion = "0.3" }, wire.Stalled, "offers neither JSONRPC nor HTTP+JSON of A2A 1.0"},
		"a web page for a card": {func(a *agent) {
			a.intercept = func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { fmt.Fprint(w, "<html>") }
		}, wire.Stalled, "not_attempted: weather did not answer as an A2A agent does when it was asked for its card"},
	} {
		t.Run(name, func(t *testing.T) {
			a := newAgent(t)
			c.arrange(a)
			start(t, a2atool.Config{URL: a.URL}).ends(c.status, c.says)
		})
	}
}

func TestATaskThatAsksIsCancelled(t *testing.T) {
	a := newAgent(t)
	a.work = says(a2a.TaskStateInputRequired, "Which day?")
	start(t, a2atool.Config{URL: a.URL}).ends(wire.Failed, "asked a question", "Which day? untrusted/public")
	equal(t, "the task", a.tasks[0].Status.State, a2a.TaskStateCanceled)
}

func TestALostAnswerMakesNoSecondTask(t *testing.T) {
	lost := func(t *testing.T) *agent {
		a := newAgent(t)
		a.lose, a.tasks = 1, []*a2a.Task{{ID: "of another run", ContextID: "other"}}
		return a
	}
	t.Run("the task is found", func(t *testing.T) {
		a := lost(t)
		start(t, a2atool.Config{URL: a.URL}).ends(wire.Completed, "sunny")
		equal(t, "messages", len(a.messages), 1)
		equal(t, "the other run's task", a.tasks[0].Status.State, a2a.TaskStateUnspecified)
	})
	t.Run("an agent that does not list stalls the call, and a resume looks first", func(t *testing.T) {
		a := lost(t)
		a.errors["list"] = a2a.ErrUnsupportedOperation
		r := start(t, a2atool.Config{URL: a.URL})
		r.ends(wire.Stalled, "outcome_unknown")
		delete(a.errors, "list")
		r.retry()
		r.ends(wire.Completed, "sunny")
		equal(t, "messages", len(a.messages), 1)
	})
	t.Run("an idempotent agent gets the same message again", func(t *testing.T) {
		a := lost(t)
		start(t, a2atool.Config{URL: a.URL, NoContext: true}, graph.Idempotent()).ends(wire.Completed, "sunny")
		equal(t, "the id of the repeat", a.messages[1].Message.ID, a.messages[0].Message.ID)
		equal(t, "context", a.messages[0].Message.ContextID, "")
	})
	t.Run("a result that Temporal did not get is in the store", func(t *testing.T) {
		a := newAgent(t)
		a.errors["list"] = a2a.ErrUnsupportedOperation
		r, attempts := start(t, a2atool.Config{URL: a.URL}), 0
		r.Deliver = func(wire.Task) inproc.Delivery {
			attempts++
			return []inproc.Delivery{inproc.Arrives, inproc.Moved}[attempts%2]
		}
		r.ends(wire.Completed, "sunny")
		equal(t, "messages", len(a.messages), 1)
	})
}

func TestAnOutageOnlyDelays(t *testing.T) {
	a := newAgent(t)
	a.errors["list"] = a2a.ErrUnsupportedOperation
	// Each attempt after the first asks for the card, the list, the card again and the message. So the first card, one message and one look at the task fail.
	statuses := []int{http.StatusBadGateway, 0, 0, 0, http.StatusTooManyRequests, 0, 0, 0, 0, http.StatusServiceUnavailable}
	a.intercept = func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if n := len(a.headers) - 1; n < len(statuses) && statuses[n] != 0 {
			w.WriteHeader(statuses[n])
		} else {
			next.ServeHTTP(w, r)
		}
	}
	r := start(t, a2atool.Config{URL: a.URL})
	r.ends(wire.Completed, "sunny")
	equal(t, "tasks", len(a.tasks), 1)
	equal(t, "the message was turned away once", strings.Contains(r.history.String(), "weather limits its callers"), true)
}

func TestACancelReachesTheTask(t *testing.T) {
	cancelled := func(a *agent) *run {
		a.work = says(a2a.TaskStateAuthRequired, "Somebody must agree.")
		r := start(t, a2atool.Config{URL: a.URL})
		r.after = func(wire.Result) {
			if r.State.Run.Status == wire.Waiting {
				r.Cancel()
			}
		}
		return r
	}
	a := newAgent(t)
	cancelled(a).ends(wire.Cancelled)
	equal(t, "the task", a.tasks[0].Status.State, a2a.TaskStateCanceled)

	a = newAgent(t)
	a.lose = 1
	r := cancelled(a)
	r.after = func(result wire.Result) {
		if result.Failure != nil {
			r.Cancel()
		}
	}
	r.ends(wire.Cancelled)
	equal(t, "the task whose answer was lost", a.tasks[0].Status.State, a2a.TaskStateCanceled)

	a = newAgent(t)
	a.errors["cancel"] = a2a.ErrTaskNotCancelable
	cancelled(a).ends(wire.Stalled, "refused to cancel its task", "chosen-by-the-agent-0")
}

func TestNothingLeavesTheOriginThatWasNamed(t *testing.T) {
	key := map[string]string{"Authorization": "Bearer the-key"}
	t.Run("a card that leads elsewhere", func(t *testing.T) {
		a, other := newAgent(t), newAgent(t)
		a.card = other.card
		start(t, a2atool.Config{URL: a.URL, Headers: key}).ends(wire.Stalled, "leads to another origin")
		equal(t, "the card was read with the key", a.headers[0].Get("Authorization"), "Bearer the-key")
		equal(t, "requests elsewhere", len(other.headers), 0)
	})
	t.Run("a redirect", func(t *testing.T) {
		a, other := newAgent(t), newAgent(t)
		a.intercept = func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if r.Method == http.MethodPost {
				next = http.RedirectHandler(other.URL+"/rpc", http.StatusTemporaryRedirect)
			}
			next.ServeHTTP(w, r)
		}
		start(t, a2atool.Config{URL: a.URL, Headers: key}).ends(wire.Stalled, "answered HTTP 307")
		equal(t, "requests elsewhere", len(other.headers), 0)
	})
	t.Run("a card that is kept elsewhere", func(t *testing.T) {
		a, registry := newAgent(t), newAgent(t)
		registry.card = a.card
		start(t, a2atool.Config{URL: a.URL, Card: registry.URL + "/.well-known/agent-card.json", Headers: key}).ends(wire.Completed)
		equal(t, "at the agent", a.headers[0].Get("Authorization"), "Bearer the-key")
		equal(t, "at the registry", registry.headers[0].Get("Authorization"), "")
	})
	t.Run("an error that quotes the key", func(t *testing.T) {
		a := newAgent(t)
		a.work = says(a2a.TaskStateFailed, "the-key has expired")
		start(t, a2atool.Config{URL: a.URL, Headers: key}).ends(wire.Failed, "${Authorization} has expired")
	})
}

func TestATokenThatIsRefusedIsRenewed(t *testing.T) {
	issued := 0
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		issued++
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token":"token-%d","token_type":"Bearer","expires_in":900}`, issued)
	}))
	defer issuer.Close()
	a := newAgent(t)
	a.intercept = func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method == http.MethodPost && r.Header.Get("Authorization") != "Bearer token-2" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, r)
	}
	start(t, a2atool.Config{URL: a.URL, OAuth: &a2atool.OAuth{TokenURL: issuer.URL, ClientID: "g", ClientSecret: "secret"}}).ends(wire.Completed, "sunny")
	equal(t, "tasks", len(a.tasks), 1)
}

func TestAnAgentIsASinkWithACap(t *testing.T) {
	for limit, status := range map[security.Confidentiality]wire.Status{security.Public: wire.Waiting, security.Private: wire.Completed} {
		a := newAgent(t)
		a.card.Capabilities.Extensions = []a2a.AgentExtension{{URI: wire.LabelsExtension}}
		g := must(yamlgraph.Load(t.Context(), write(t, fmt.Sprintf(`graph: g
input: {integrity: trusted, confidentiality: private}
tools:
  weather:
    a2a: {url: %q}
    schema: {type: object, properties: {text: {type: string}, days: {type: integer}}}
    max_allowed_confidentiality: %s
nodes:
  ask: {tool: weather, input: {text: input}, literals: {days: 9007199254740993}}
`, a.URL, limit))))
		r := startGraph(t, g, `"Lisbon?"`)
		r.ends(status)
		sink := analysis.Check(spec.Of(g)).Sinks[0]
		equal(t, "the kind in weir check", sink.Kind, analysis.ToA2A)
		if status == wire.Waiting {
			equal(t, "the prediction", sink.Outcome, analysis.AlwaysAsks)
			equal(t, "the violation", r.Approvals()[0].Violations[0].Kind, security.AboveCap)
			equal(t, "requests", len(a.headers), 0)
			continue
		}
		sent := a.messages[0].Message
		equal(t, "parts", len(sent.Parts), 2)
		equal(t, "labels", string(must(json.Marshal(sent.Metadata[wire.LabelsExtension]))), `{"context":{"confidentiality":"private","integrity":"trusted"},"depth":1}`)
	}
}

func TestAnAnswerIsUntrustedUnlessDeclared(t *testing.T) {
	label := func(integrity, confidentiality string) map[string]any {
		return map[string]any{"label": map[string]string{"integrity": integrity, "confidentiality": confidentiality}}
	}
	vouched := graph.Returns(security.Trusted, security.Public)
	for _, c := range []struct {
		claim   map[string]any
		options []graph.ToolOption
		want    string
	}{
		{label("trusted", "public"), nil, " untrusted/public"},
		{label("trusted", "private"), nil, " untrusted/private"},
		{nil, []graph.ToolOption{vouched}, " trusted/public"},
		{label("untrusted", "public"), []graph.ToolOption{vouched}, " untrusted/public"},
		{label("trusted", "public"), []graph.ToolOption{graph.TrustLabels()}, " trusted/public"},
		{nil, []graph.ToolOption{graph.TrustLabels()}, " untrusted/public"},
		{label("trusted", "top secret"), []graph.ToolOption{graph.TrustLabels()}, " untrusted/user_identity"},
		{map[string]any{}, []graph.ToolOption{graph.TrustLabels()}, " untrusted/user_identity"},
	} {
		a := newAgent(t)
		a.work = func(task *a2a.Task) {
			if completes(a2a.NewTextPart("sunny"))(task); c.claim != nil {
				task.Artifacts[0].SetMeta(wire.LabelsExtension, c.claim)
			}
		}
		start(t, a2atool.Config{URL: a.URL}, c.options...).ends(wire.Completed, c.want)
	}
	a := newAgent(t)
	trusting := must(yamlgraph.Load(t.Context(), write(t, fmt.Sprintf(`{graph: g, input: {integrity: trusted}, security: {default_integrity: trusted},
tools: {weather: {a2a: {url: %q}}}, nodes: {ask: {tool: weather, input: {text: input}}}}`, a.URL))))
	startGraph(t, trusting, `"Lisbon?"`).ends(wire.Completed, " untrusted/public")
}

func write(t *testing.T, source string) string {
	path := filepath.Join(t.TempDir(), "graph.yaml")
	if err := os.WriteFile(path, []byte(source), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestMistakesInYAML(t *testing.T) {
	for tool, want := range map[string]string{
		`a2a: {url: weather.example}, description: d`:                                "its url must be like https://host/path",
		`a2a: {url: "https://me:key@weather.example"}, description: d`:               "with any credentials under headers or oauth",
		`a2a: {url: "https://weather.example"}`:                                      "description: it is required",
		`a2a: {url: "https://weather.example"}, description: d, graph: other`:        "a tool needs one of",
		`a2a: {url: "https://weather.example"}, description: d, fast: true`:          "a fast tool is read-only and local",
		`a2a: {url: "https://weather.example", headers: {K: "v\n"}}, description: d`: "has a line break",
	} {
		_, err := yamlgraph.Load(t.Context(), write(t, "graph: g\ninput: {integrity: trusted}\ntools:\n  weather: {"+tool+"}\nnodes:\n  a: {agent: {instructions: Help., tools: [weather]}}\n"), yamlgraph.Offline())
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %q", tool, err, want)
		}
	}
}
