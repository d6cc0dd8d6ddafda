package cli

import (
	"fmt"
	"net/http/httptest"
	"testing"

	"github.com/weir/weir/internal/adapter/llm/fakemodel"
	"github.com/weir/weir/starter"
)

const counter = `graph: counter
input: {integrity: trusted}
nodes:
  assistant:
    agent: {instructions: Count., remember: true, remember_tokens: 4000}
`

func TestAThreadOnTheCommandLine(t *testing.T) {
	model := httptest.NewServer(fakemodel.Model(func(r fakemodel.Request) fakemodel.Reply {
		return fakemodel.Reply{Content: fmt.Sprint("reply ", r.Turn()+1)}
	}))
	t.Cleanup(model.Close)
	u := newUser(t, "OPENAI_BASE_URL="+model.URL, "OPENAI_MODEL=counter")
	file := u.write("counter.yaml", counter)
	u.weir(0, "run", "-f", file, "--thread", "ana", "--id", "one", "--input", `"first"`).says("reply 1")
	u.dev("-f", file)
	u.weir(0, "start", "counter", "--thread", "ana", "--when-busy", "refuse", "--id", "two", "--input", `"second\u001b[2J"`)
	u.weir(0, "show", "two", "--wait").says("reply 2", "Thread")
	u.weir(0, "run", "counter", "--thread", "rui", "--input", `"other"`).says("reply 1")
	u.weir(2, "start", "counter", "--when-busy", "cancel", "--input", `"x"`).says("--thread")
	u.weir(2, "start", "counter", "--thread", "é", "--input", `"x"`).says("printable ASCII")

	u.weir(0, "threads").says("ana", "rui")
	u.weir(0, "threads", "ana").says(`> "first"`, `< "reply 2"`).omits("\x1b[2J", "other")
	u.weir(1, "forget", "one").says("weir forget --thread")
	u.weir(0, "forget", "--thread", "ana").says("one", "two")
	u.weir(2, "threads", "ana").says("not found")
	if left := decode[[]starter.Thread](u.weir(0, "threads", "--json")); len(left) != 1 || left[0].Name != "rui" {
		t.Errorf("the threads are %v", left)
	}
}
