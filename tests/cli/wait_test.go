package cli

import (
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/weir/weir/internal/adapter/llm/fakemodel"
	"github.com/weir/weir/starter"
)

const order = `graph: order
input: {integrity: trusted}
nodes:
  first: {sleep: {for: 0s}}
  payment: {wait: {event: paid, schema: {type: integer}}}
  left: {agent: {instructions: Ask., tools: [ask_user]}}
  right: {agent: {instructions: Ask., tools: [ask_user]}}
edges: [{from: first, to: payment}, {from: first, to: left}, {from: first, to: right}]
output: {cents: payment, left: left, right: right}
`

func TestAnswersEventsAndSchedulesOnTheCommandLine(t *testing.T) {
	model := httptest.NewServer(fakemodel.Model(func(r fakemodel.Request) fakemodel.Reply {
		if r.Turn() == 0 {
			return fakemodel.Reply{Calls: []fakemodel.Call{{Name: "ask_user", Arguments: `{"question":"Which?\u001b[2J"}`}}}
		}
		return fakemodel.Reply{Content: fakemodel.Unfence(r.Messages[len(r.Messages)-1].Content)}
	}))
	t.Cleanup(model.Close)
	u := newUser(t, "OPENAI_BASE_URL="+model.URL, "OPENAI_MODEL=asker")
	u.dev("-f", u.write("order.yaml", order))
	u.weir(0, "start", "order", "--id", "one", "--input", "{}")
	ids := map[string]string{}
	u.eventually("three waits", func() bool {
		for _, w := range decode[struct{ Waits []starter.Wait }](u.weir(0, "show", "one", "--json")).Waits {
			ids[w.Node] = w.ID
		}
		return ids["payment"] != "" && ids["left"] != "" && ids["right"] != ""
	})
	u.weir(0, "show", "one").says("Which?", "weir answer one --question "+ids["left"], "weir event one paid").omits("\x1b")

	u.weir(2, "answer", "one", "either").says("2 open questions")
	u.weir(1, "answer", "one", "--question", ids["payment"], "5").says("no such open question")
	u.weir(0, "answer", "one", "--question", ids["left"], "blue")
	u.weir(0, "answer", "one", "red")
	u.weir(2, "event", "one", "payd").says(`did you mean "paid"`)
	u.weir(2, "event", "one", "paid", "--value", `"many"`).says("integer")
	u.weir(0, "event", "one", "paid", "--value", "@"+u.write("value.json", "\ufeff900\r\n"), "--id", "p")
	u.weir(0, "show", "one", "--wait").says(`"cents": 900`, `"left": "blue"`, `"right": "red"`)
	u.weir(1, "event", "one", "paid", "--value", "1").says("has ended")

	add := func(status int, name string, times ...string) *process {
		return u.weir(status, append([]string{"schedule", "add", name, "order", "--input", "{}"}, times...)...)
	}
	add(2, "often").says("either a cron line or an interval")
	add(2, "often", "--every", "soon").says("not a duration")
	add(2, "often", "--cron", "0 9 * * *", "--time-zone", "Mars/Gale").says("Mars/Gale")
	add(1, "often", "--every", "2s", "-f", u.write("edited.yaml", order+"# Edited.\n")).says("another version")
	add(0, "often", "--every", "2s", "-f", "order.yaml")
	add(1, "often", "--every", "1h").says("delete it first")
	u.weir(0, "schedule", "list").says("often", "every 2s")
	u.eventually("a skipped run", func() bool { return strings.Contains(u.weir(0, "runs").stdout.String(), "skipped") })
	u.weir(0, "schedule", "delete", "often")
	u.weir(2, "schedule", "delete", "often").says("not found")
}
