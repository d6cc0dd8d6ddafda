package mcplock

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/weir/weir/internal/text"
)

// A difference is shown up to so many lines, of so many characters each.
const (
	maxLines = 100
	maxLine  = 20_000
)

// Diff returns a line for each part that a tool has lost (-) or gained (+), or nil
// if it is the same. The lines are safe in a terminal, but hold the server's
// words: they are for a person, and must not reach a model.
func Diff(was, now Pin) []string {
	lines := compare("", was.tree(), now.tree())
	if len(lines) > maxLines {
		lines = append(lines[:maxLines], fmt.Sprintf("  and %d more lines, which only the lock file will show", len(lines)-maxLines))
	}
	return lines
}

// tree returns p as decoded JSON, in which spaces and the order of keys do not count.
func (p Pin) tree() map[string]any {
	tree := map[string]any{}
	if p.Description != "" {
		tree["description"] = p.Description
	}
	if p.OpenWorld {
		tree["openWorldHint"] = true
	}
	for name, schema := range map[string]json.RawMessage{"inputSchema": p.InputSchema, "outputSchema": p.OutputSchema} {
		var value any
		decoder := json.NewDecoder(bytes.NewReader(schema))
		if decoder.UseNumber(); decoder.Decode(&value) == nil && value != nil {
			tree[name] = value
		}
	}
	return tree
}

func compare(path string, was, now map[string]any) (lines []string) {
	for _, key := range keys(was, now) {
		before, wasThere := was[key]
		after, isThere := now[key]
		oldFields, wasObject := before.(map[string]any)
		newFields, isObject := after.(map[string]any)
		switch {
		case wasObject && isObject:
			lines = append(lines, compare(path+key+".", oldFields, newFields)...)
		case wasThere != isThere || !reflect.DeepEqual(before, after):
			if wasThere {
				lines = append(lines, line("-", path+key, before))
			}
			if isThere {
				lines = append(lines, line("+", path+key, after))
			}
		}
	}
	return lines
}

func line(sign, path string, value any) string {
	data, _ := text.Marshal(value) // It was decoded from JSON.
	whole := fmt.Sprintf("  %s %s: %s", sign, path, data)
	shown := fmt.Sprintf("%.*s", maxLine, whole)
	if len(shown) < len(whole) {
		shown += fmt.Sprintf("… and %d more bytes, which only the lock file will show", len(whole)-len(shown))
	}
	return text.Visible(shown)
}

// keys returns those that either map has, sorted.
func keys[V any](a, b map[string]V) []string {
	all := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(all)
	return slices.Compact(all)
}
