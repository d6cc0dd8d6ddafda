package cli

import (
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/weir/weir/internal/adapter/llm/fakemodel"
	"github.com/weir/weir/starter"
)

const priced = `graph: priced
input: {integrity: trusted, confidentiality: private}
limits: {cost: 5}
models:
  small: {name: small, price: {input: 1000, output: 4000}}
nodes:
  assistant:
    agent: {instructions: Answer briefly., model: small}
`

func TestTranscriptAndCostOnTheCommandLine(t *testing.T) {
	var sent atomic.Value
	model := httptest.NewServer(fakemodel.Model(func(r fakemodel.Request) fakemodel.Reply {
		sent.Store(string(r.Body))
		return fakemodel.Reply{Content: "Dear Zuleika,\x1b[2J\n#9  assistant  done"}
	}))
	t.Cleanup(model.Close)
	u := newUser(t, "OPENAI_BASE_URL="+model.URL)
	u.weir(0, "run", "-f", u.write("priced.yaml", priced), "--id", "one", "--input", `"I am Zuleika"`)

	u.weir(0, "show", "one", "--transcript").says("#2  assistant  turn 1, done", "small: ", ", cost 0.", "| Answer briefly.", "| I am Zuleika",
		"the context became private: it came from input", "| #9  assistant  done").omits("\x1b[2J")
	if got := u.weir(0, "show", "one", "--request", "2").stdout.String(); got != sent.Load() {
		t.Errorf("the provider got %s, and weir show printed %s", sent.Load(), got)
	}
	u.weir(0, "show", "one", "--transcript", "--clearance", "public").says("withheld").omits("Zuleika")
	u.weir(0, "show", "one", "--transcript", "--clearance", "public", "--json").says("withheld").omits("Zuleika")
	u.weir(1, "show", "one", "--request", "2", "--clearance", "public").says("clearance").omits("Zuleika")
	u.weir(2, "show", "one", "--clearance", "public").says("--transcript").omits("Zuleika")

	cost := decode[starter.Cost](u.weir(0, "cost", "one", "--json"))
	if len(cost.Models) != 1 || cost.Total != float64(cost.Models[0].Input+4*cost.Models[0].Output)/1000 {
		t.Errorf("the cost is %+v", cost)
	}
	u.weir(0, "cost", "--graph", "priced", "--since", "1h").says("CACHED", "small")
	u.weir(2, "cost", "one", "--graph", "priced")

	u.weir(0, "forget", "one")
	u.weir(0, "show", "one", "--transcript").says("erased", "Cost").omits("Zuleika", "Answer briefly")
	u.weir(2, "show", "one", "--request", "2").says("erased")
}
