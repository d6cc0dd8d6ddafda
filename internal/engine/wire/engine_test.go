package wire

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestATaskKeepsItsEngine(t *testing.T) {
	for _, engine := range []Engine{0, Latest} {
		data, err := json.Marshal(Task{Engine: engine, RunKey: "key"})
		var task Task
		if err != nil || json.Unmarshal(data, &task) != nil || task.Engine != engine || task.RunKey != "key" {
			t.Errorf("engine %d: %s came back as %+v: %v", engine, data, task, err)
		}
		// This is how the first release reads a task.
		var old struct{ Run string }
		if read := json.Unmarshal(data, &old) == nil; read != (engine == 0) {
			t.Errorf("the first release can read %s: %t", data, read)
		}
	}
}

func TestWhatIsUnknownIsRefused(t *testing.T) {
	const label = `"integrity":"trusted","confidentiality":"public"`
	for data, want := range map[string]string{
		`[99,{"run":"key"}]`:                         "needs engine 99",
		`{"run":"key","teleport":{}}`:                `unknown field "teleport"`,
		`[2,{"run":"key","call":{"twice":true}}]`:    `unknown field "twice"`,
		`{"label":{` + label + `,"embargo":"2031"}}`: `unknown field "embargo"`,
	} {
		if err := json.Unmarshal([]byte(data), new(Task)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", data, err, want)
		}
	}
	if err := json.Unmarshal([]byte(`{"begun":[99,{}]}`), new(Result)); err == nil {
		t.Error("a run of a later engine was taken over")
	}
}
