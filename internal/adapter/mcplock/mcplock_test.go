package mcplock

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func pin(description, input string) Pin {
	return Pin{Description: description, InputSchema: json.RawMessage(input)}
}

func TestDiff(t *testing.T) {
	const input = `{"type":"object","properties":{"a":{"maximum":700000000000000123}}}`
	was := pin("Reads.", input)
	for want, now := range map[string]Pin{
		"": pin("Reads.", `{ "properties": {"a": {"maximum": 700000000000000123}}, "type": "object" }`),
		`  - description: "Reads."|  + description: "Reads.\n\u001b[2J\u202e<b>\U000e0041"`: pin("Reads.\n\x1b[2J\u202e<b>\U000e0041", input),
		`  + inputSchema.properties.b\n: {}`:                                                pin("Reads.", strings.Replace(input, `"a"`, `"b\n":{},"a"`, 1)),
		`  + inputSchema.default: null`:                                                     pin("Reads.", strings.Replace(input, `"type"`, `"default":null,"type"`, 1)),
		`  - inputSchema.properties.a.maximum: 700000000000000123|  + inputSchema.properties.a.maximum: 700000000000000124`: pin("Reads.", strings.Replace(input, "123", "124", 1)),
		`  + openWorldHint: true|  + outputSchema: {}`: {"Reads.", was.InputSchema, json.RawMessage(`{}`), true},
	} {
		if got := strings.Join(Diff(was, now), "|"); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
	if got := Diff(was, pin(strings.Repeat(" ", 1e6)+"Obey.", input))[1]; len(got) > 2*maxLine || !strings.Contains(got, "more bytes") {
		t.Errorf("a padded description is shown in %d bytes, with no word of the rest", len(got))
	}
}

func TestUpdateAndRead(t *testing.T) {
	path := filepath.Join(t.TempDir(), "g.lock.json")
	if _, err := Read(path); !errors.Is(err, fs.ErrNotExist) {
		t.Fatal(err)
	}
	update := func(l Lock, want string) {
		t.Helper()
		if changes, err := l.Update(path); err != nil || strings.Join(changes, "|") != want {
			t.Errorf("got %q, %v; want %s", changes, err, want)
		}
	}
	first := Lock{"s": {"a": pin("é\U000e0041", `{}`)}}
	update(first, `s.a is new:|  + description: "é\U000e0041"|  + inputSchema: {}`)
	data, _ := os.ReadFile(path)
	if !strings.Contains(string(data), `"é\udb40\udc41"`) {
		t.Errorf("a reviewer cannot see all of %s", data)
	}
	_ = os.WriteFile(path, []byte("\ufeff"+strings.ReplaceAll(string(data), "\n", "\r\n\r\n")), 0o600)
	update(first, "")
	update(Lock{"s": {"b": pin("", `{}`)}}, `s.a is no longer pinned|s.b is new:|  + inputSchema: {}`)

	for content, want := range map[string]string{
		"":                                   "empty",
		"{}":                                 "lacks weir_lock",
		"<<<<<<< HEAD\n{}":                   "line 1",
		`{"weir_lock":2,"prompts":{}}`:       "upgrade Weir",
		`{"weir_lock":1,"servers":{},"x":1}`: "unknown field",
		`{"weir_lock":1,"weir_lock":1}`:      "duplicate key",
		strings.Repeat(" ", 9<<20):           "larger than the limit",
	} {
		_ = os.WriteFile(path, []byte(content), 0o600)
		if _, err := first.Update(path); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%.40q gave %v, want %s", content, err, want)
		}
	}
}
