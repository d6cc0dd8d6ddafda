package cli

import (
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"

	"github.com/weir/weir/internal/testenv/need"
)

// node runs a script of testdata where it can import the official SDK.
func (u *user) node(script string, args ...string) *process {
	path := filepath.Join(need.NodeFolder(u), script)
	u.must(os.WriteFile(path, []byte(u.read(filepath.Join("testdata", script))), 0o600))
	return u.spawn(nil, "node", append([]string{path}, args...)...)
}

const planner = `graph: planner
description: Plans trips.
input: {integrity: trusted, schema: {type: string}}
nodes:
  plan: {agent: {instructions: Plan., tools: [ask_user], stream: true, remember: true}}
`

func TestTheOfficialA2AClientHoldsAConversation(t *testing.T) {
	need.NodeFolder(t)
	seen := make(chan struct{})
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		request, _ := io.ReadAll(r.Body)
		w.Header().Set("Content-Type", "text/event-stream")
		if second := bytes.Contains(request, []byte("And another.")); second || !bytes.Contains(request, []byte("Faro")) {
			fmt.Fprintf(w, `data: {"choices":[{"delta":{"tool_calls":[{"index":0,"id":"c","type":"function","function":{"name":"ask_user",`+
				`"arguments":"{\"question\":\"Where to? (message %d)\"}"}}]},"finish_reason":"tool_calls"}]}`+"\n\n", 1+min(1, bytes.Count(request, []byte("Off to Faro."))))
			return
		}
		fmt.Fprint(w, `data: {"choices":[{"delta":{"content":"Off to"}}]}`+"\n\n")
		_ = http.NewResponseController(w).Flush()
		select {
		case <-seen:
		case <-t.Context().Done():
		}
		fmt.Fprint(w, `data: {"choices":[{"delta":{"content":" Faro."},"finish_reason":"stop"}]}`+"\n\n")
	}))
	t.Cleanup(provider.Close)
	u := newUser(t, "OPENAI_BASE_URL="+provider.URL, "OPENAI_MODEL=any")
	_, at := u.dev("-f", u.write("planner.yaml", planner))
	secret := strings.TrimSpace(u.weir(0, "auth", "client", "add", "shop", "--scope", "planner:invoke").stdout.String())

	conversation := u.node("a2a-client.mjs", at.Agents+"/planner/", secret).awaits("draft: Off to\n", 1)
	close(seen)
	_, thread, _ := strings.Cut(conversation.exits(0).says("answer: Off to Faro.").stdout.String(), "thread ")
	u.weir(0, "threads").says(strings.TrimSpace(thread))
}

const forecast = `graph: forecast
input: {integrity: trusted, confidentiality: private}
tools:
  weather:
    a2a: {url: "${WEATHER_URL}", headers: {X-Key: "${WEATHER_KEY}"}}
    max_allowed_confidentiality: private
nodes:
  ask: {tool: weather, input: {text: input}}
output: ask.text
`

func TestAnAgentOnTheOfficialA2AServerGetsOneTaskThroughAKill(t *testing.T) {
	u := newUser(t)
	agent := u.node("a2a-agent.mjs").awaits("is ready", 1)
	url, _, _ := strings.Cut(agent.stdout.String(), " ")
	file := u.write("forecast.yaml", forecast)
	u.weir(0, "check", "-f", file).says("ask > A2A agent weather")
	u = u.with("WEATHER_URL="+url, "WEATHER_KEY=the-key")
	dev, at := u.dev("-f", file)
	for _, city := range []string{"Lisbon", "Faro", "Porto"} {
		u.weir(0, "start", "forecast", "--id", city[:1], "--input", `"`+city+`"`)
	}
	agent.awaits("task for", 3).awaits("held Porto", 1)

	temporal, err := client.Dial(client.Options{HostPort: at.Temporal, Logger: log.NewStructuredLogger(slog.New(slog.DiscardHandler))})
	u.must(err)
	defer temporal.Close()
	u.eventually("a wait that Temporal holds, and no worker", func() bool {
		run, err := temporal.DescribeWorkflowExecution(t.Context(), "L", "")
		u.must(err)
		pending := run.GetPendingActivities()
		return len(pending) == 1 && pending[0].GetAttempt() > 2 && pending[0].GetState() == enums.PENDING_ACTIVITY_STATE_SCHEDULED
	})

	dev.signal(syscall.SIGKILL).exits(-1)
	dev, _ = u.dev("-f", file)
	u.weir(0, "cancel", "F")
	agent.awaits("cancelled Faro", 1)
	finished, err := http.Post(url+"/finish", "", nil)
	u.must(err)
	u.must(finished.Body.Close())
	u.weir(0, "show", "L", "--wait").says("Sun in Lisbon", "untrusted/private")
	u.weir(0, "show", "P", "--wait").says("Sun in Porto")
	u.eventually("the cancelled run ends", func() bool { return strings.Contains(u.weir(0, "runs").stdout.String(), "cancelled") })
	tasks := regexp.MustCompile(`task for \w+ is (.*)`).FindAllStringSubmatch(agent.stdout.String(), -1)
	if len(tasks) != 3 {
		t.Errorf("three calls made %d tasks: %s", len(tasks), agent)
	}

	kept := func() (found []string) {
		var all strings.Builder
		for _, name := range []string{"weir.db", "weir.db-wal"} {
			data, _ := os.ReadFile(u.data.Path(name)) // There may be no log.
			all.Write(data)
		}
		for _, content := range []string{"Sun in", "Lisbon", tasks[0][1], tasks[1][1], tasks[2][1]} {
			if strings.Contains(all.String(), content) {
				found = append(found, content)
			}
		}
		return found
	}
	before := kept()
	for _, id := range []string{"L", "F", "P"} {
		u.weir(0, "forget", id)
	}
	if after := kept(); len(before) != 5 || len(after) > 0 {
		t.Errorf("the store had %q, and after weir forget has %q", before, after)
	}
	dev.omits("the-key")
}
