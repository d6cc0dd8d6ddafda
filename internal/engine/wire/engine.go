package wire

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/weir/weir/internal/text"
)

// Engine is a version of the rules by which a run is scheduled, and of what its
// tasks mean. A run keeps the one that began it. Zero is the first release's.
type Engine int

// Latest is the engine that new runs get.
const Latest Engine = 2

// Check refuses an engine that is newer than this code.
func (e Engine) Check() error {
	if e > Latest {
		return fmt.Errorf("this run needs engine %d, and this worker has engine %d: upgrade Weir", e, Latest)
	}
	return nil
}

// encodeFor writes v as [engine, v], unless the engine is the first release's.
// That release ignores a field that it does not know, but cannot read an array
// where it expects an object, so it leaves the run to a newer worker.
func encodeFor[T any](engine Engine, v T) ([]byte, error) {
	if engine == 0 {
		return json.Marshal(v)
	}
	return json.Marshal([]any{engine, v})
}

// decodeFor reads what [encodeFor] writes. It refuses an engine or a field that it does not know.
func decodeFor[T any](data []byte, engine *Engine, v *T) error {
	if inner, ok := bytes.CutPrefix(data, []byte("[")); ok {
		number, rest, _ := bytes.Cut(inner, []byte(",")) // encoding/json has checked the whole, and v is read no further than its end.
		if err := json.Unmarshal(number, engine); err != nil {
			return err
		}
		data = rest
	}
	if err := engine.Check(); err != nil {
		return err
	}
	return text.Unmarshal(data, v)
}

// These have the same fields, without the methods.
type (
	taskFields  Task
	begunFields Begun
)

// MarshalJSON writes the task so that only a worker with its engine can read it.
func (t Task) MarshalJSON() ([]byte, error) { return encodeFor(t.Engine, taskFields(t)) }

// UnmarshalJSON refuses a task that this code does not know.
func (t *Task) UnmarshalJSON(data []byte) error { return decodeFor(data, &t.Engine, (*taskFields)(t)) }

// MarshalJSON writes b so that only a worker with its engine can take the run over.
func (b Begun) MarshalJSON() ([]byte, error) { return encodeFor(b.Engine, begunFields(b)) }

// UnmarshalJSON refuses a run that this code does not know.
func (b *Begun) UnmarshalJSON(data []byte) error {
	return decodeFor(data, &b.Engine, (*begunFields)(b))
}
