package activities

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"unicode/utf8"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/security"
)

// An excerpt is as much of a value as goes into one message. It is made from
// what the reader has shown, so it says nothing of what is hidden.
type excerpt struct {
	shown security.Value
	// part is the bytes start to end of shown as text, which has size bytes without its images.
	part             security.Value
	start, end, size int
	images           []wire.Image
	// whole says that part is shown itself.
	whole bool
}

// excerpt returns the part of a value that starts at offset, with the images in that part.
func (p *prompt) excerpt(shown security.Value, offset int) excerpt {
	e := excerpt{shown: shown, part: shown, whole: true}
	if p.Engine == 0 { // A worker of the first release could not read on.
		return e
	}
	text, placed := takeImages(shown.String())
	e.size, e.start = len(text), runeStart(text, min(offset, len(text)))
	e.end = runeStart(text, min(e.start+p.shownBytes(), len(text)))
	if e.whole = len(placed) == 0 && !e.cut(); !e.whole {
		e.part, e.images = security.Text(text[e.start:e.end], shown.Taint()), imagesBetween(placed, e.start, e.end)
	}
	return e
}

// shownBytes returns the most of one value that the node's model is shown at once.
func (w *work) shownBytes() int {
	var m spec.Model
	if agent := w.Graph.Agents()[w.Node]; agent != nil {
		m, _ = w.modelFor(agent.Model)
	}
	return max(cmp.Or(m.ShownBytes, spec.DefaultShownBytes), spec.MinShownBytes)
}

func (e excerpt) cut() bool { return e.end-e.start < e.size }

// runeStart moves an index back to where its character starts.
func runeStart(text string, i int) int {
	for i > 0 && i < len(text) && !utf8.RuneStart(text[i]) {
		i--
	}
	return i
}

// rest tells the model what an excerpt lacks, and keeps that as variables. The
// value is nil if the model asked for it by a variable, and so has one.
func (p *prompt) rest(e excerpt, value *security.Value) (note string) {
	if e.whole {
		return ""
	}
	readOn := "the same variable"
	if value != nil {
		readOn = p.variable(store.Variable{Value: *value})
		note = "\nTo pass the whole value on, write " + readOn + "."
	}
	if !e.cut() {
		return note
	}
	amount := fmt.Sprintf("\nThis is bytes %d to %d of %d.", e.start, e.end, e.size)
	if e.end == e.size {
		return amount + " There is no more." + note
	}
	if !bytes.HasPrefix(e.shown.JSON(), []byte(`"`)) {
		// Reading on in the value itself would also show its hidden parts, and storing JSON moves its offsets.
		text := security.Text(e.shown.String(), e.shown.Taint()).Mark(nil, security.Taint{}, e.shown.Hidden())
		readOn = p.variable(store.Variable{Value: text})
	}
	return amount + fmt.Sprintf(" There is more: to read on, call %s with %s and offset %d.", spec.InspectTool, readOn, e.end) + note
}

// offsetOf returns the offset that the model wrote in a call of the inspecting
// tool. A reference counts as none, since its value may be hidden.
func offsetOf(call wire.ToolCall) int {
	var args struct{ Offset float64 }
	_ = json.Unmarshal([]byte(call.Arguments), &args)
	return int(min(max(args.Offset, 0), 2*spec.MaxResult))
}
