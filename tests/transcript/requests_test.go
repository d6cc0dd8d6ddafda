package transcript

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/adapter/llm/fakemodel"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/security"
)

// awkward has what encoders escape, or write in more than one way.
const awkward = "<a href=\"x\">&amp;} \\u003c \u2028 é 😀 \x00 \x1b[2J \r\n"

func (w *world) wantSameBytes(count int, ids ...string) {
	w.t.Helper()
	kept := w.bodies(security.UserIdentity, ids...)
	if len(kept) != len(w.got) || len(kept) < count {
		w.t.Fatalf("the provider got %d requests and the store has %d, want at least %d", len(w.got), len(kept), count)
	}
	for i := range kept {
		if !bytes.Equal(kept[i], w.got[i]) {
			w.t.Fatalf("request %d differs.\nThe provider got: %s\nThe store has:    %s", i+1, w.got[i], kept[i])
		}
	}
}

func TestRequestsAreTheBytesThatTheProviderGot(t *testing.T) {
	t.Run("variables, quarantine, an unusable reply, streaming and a provider's failure", func(t *testing.T) {
		model, failed := script(call("web", `{"text":"a<b"}`), call("quarantined_llm", `{"prompt":"Sum up.","variable_ids":["VAR"]}`),
			fakemodel.Reply{}, call("inspect_variable", `{"variable_id":"VAR"}`), done), false
		w := newWorld(t, http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
			if failed = !failed; failed {
				http.Error(out, "out of order", http.StatusInternalServerError)
				return
			}
			model.ServeHTTP(out, r)
		}))
		w.model.ExtraBody, w.model.Temperature = `{"seed": 7, "note": "\u003c"}`, new(0.0)
		id := w.run(build(agent(tool("web", awkward), graph.Stream())), `"caf\u00e9 <now>"`)
		w.wantSameBytes(12, id)
		wantAll(t, w.seen(id, security.Public), "out of order", "Your answer was not accepted", `"purpose":"quarantine"`)
	})

	t.Run("permits", func(t *testing.T) {
		w := newWorld(t, script(call("web", `{"text":"x"}`), call("mail", `{"text":"hello"}`), done))
		id := w.run(build(agent(tool("web", awkward), tool("mail", "sent", graph.Permits(1)), graph.AutoHide(false))), `"Mail hello."`)
		w.wantSameBytes(3, id)
		wantAll(t, w.seen(id, security.Public), `"purpose":"permits"`)
	})

	t.Run("a thread with summaries", func(t *testing.T) {
		w := newWorld(t, script(call("kb", `{"text":"x"}`), done))
		g, ids := build(agent(tool("kb", strings.Repeat(awkward, 20), trusted), graph.Remember(1000))), []string{}
		for i := range 8 {
			ids = append(ids, w.send(g, fmt.Sprintf(`"message %d"`, i)))
		}
		w.wantSameBytes(17, ids...)
	})

	for api, replies := range map[string][2]string{
		"responses": {
			`{"status":"completed","output":[{"type":"reasoning","id":"rs_1","summary":[],"encrypted_content":"\u003cx\u003e"},` +
				`{"type":"function_call","id":"fc_1","call_id":"c1","name":"kb","arguments":"{\"text\":\"x\"}"}]}`,
			`{"status":"completed","output":[{"type":"message","role":"assistant","content":[{"type":"output_text","text":"done"}]}]}`,
		},
		"chat_completions": {
			`{"choices":[{"message":{"role":"assistant","signature":"\u003c` + "\xff" + `","tool_calls":[{"id":"c1","function":{"name":"kb","arguments":"{\"text\":\"x\"}"}}]}}]}`,
			`{"choices":[{"message":{"role":"assistant","content":"done"}}]}`,
		},
	} {
		t.Run("a provider's own fields on "+api, func(t *testing.T) {
			asked := 0
			w := newWorld(t, http.HandlerFunc(func(out http.ResponseWriter, _ *http.Request) {
				asked++
				fmt.Fprint(out, replies[asked/3])
			}))
			w.model.API = api
			w.wantSameBytes(3, w.run(build(agent(tool("kb", awkward, trusted))), `"hello"`))
		})
	}
}

func (w *world) storedBytes(id string) (size int) {
	for _, doc := range must(store.Of(w.client).Content(w.t.Context(), id)) {
		size += len(doc)
	}
	return size
}

func TestEachTurnStoresTheSameAmount(t *testing.T) {
	kb := tool("kb", strings.Repeat("word ", 400), trusted)
	var sizes []int
	for _, turns := range []int{10, 20, 30} {
		w := newWorld(t, script(append(slices.Repeat([]fakemodel.Reply{call("kb", `{"text":"x"}`)}, turns), done)...))
		sizes = append(sizes, w.storedBytes(w.run(build(agent(kb)), `"hello"`)))
	}
	early, late := (sizes[1]-sizes[0])/10, (sizes[2]-sizes[1])/10
	if t.Logf("with results of 2,000 bytes, turns 11 to 20 store %d bytes each, and turns 21 to 30 store %d", early, late); late > early*102/100 {
		t.Error("later turns store more")
	}

	w, g := newWorld(t, script(call("kb", `{"text":"x"}`), done)), build(agent(kb, graph.Remember(0)))
	sizes = nil
	for range 12 {
		sizes = append(sizes, w.storedBytes(w.send(g, `"hello"`)))
	}
	if sizes[11] > sizes[2]*110/100 {
		t.Errorf("later messages of a thread store more: %v", sizes)
	}
}
