// Package mcplock reads, writes and compares lock files, which record the tools
// of MCP servers as a graph's author reviewed them.
package mcplock

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/text"
	"github.com/weir/weir/security"
)

const version = 1

// A Pin is all that Weir takes from a server's listing of one tool.
type Pin struct {
	Description  string          `json:"description"`
	InputSchema  json.RawMessage `json:"inputSchema"`
	OutputSchema json.RawMessage `json:"outputSchema,omitempty"`
	// OpenWorld makes its results untrusted.
	OpenWorld bool `json:"openWorldHint,omitempty"`
}

// Rewrite returns p with change applied to its description and to each string in its schemas.
func (p Pin) Rewrite(change func(string) string) Pin {
	inStrings := func(schema json.RawMessage) json.RawMessage {
		return jsonString.ReplaceAllFunc(schema, func(quoted []byte) []byte {
			var s string
			_ = json.Unmarshal(quoted, &s) // The schema is JSON.
			return security.Text(change(s), security.Taint{}).JSON()
		})
	}
	return Pin{change(p.Description), inStrings(p.InputSchema), inStrings(p.OutputSchema), p.OpenWorld}
}

var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// Pins are one server's tools, by the server's names for them.
type Pins map[string]Pin

// A Lock holds the pins of each server.
type Lock map[string]Pins

type file struct {
	Version int  `json:"weir_lock"`
	Servers Lock `json:"servers"`
}

// Read reads a lock file. If there is none, the error is [fs.ErrNotExist].
func Read(path string) (Lock, error) {
	data, err := text.ReadFile(path, spec.MaxInput)
	if err != nil {
		return nil, err
	}
	var f file
	switch err = spec.DecodeStrictly(data, &f); {
	case f.Version > version:
		return nil, fmt.Errorf("%s: it is of version %d, and this Weir reads version %d: upgrade Weir", path, f.Version, version)
	case err == nil && (f.Version != version || f.Servers == nil):
		err = errors.New("it lacks weir_lock or servers")
	}
	if err != nil {
		return nil, fmt.Errorf("%s: not a lock file (%s); restore it, or delete it and lock again", path, text.Visible(fmt.Sprintf("%.300s", err)))
	}
	return f.Servers, nil
}

// Encode returns the text of a lock file. Characters that a reviewer would not see are escaped.
func (l Lock) Encode() ([]byte, error) {
	var data bytes.Buffer
	encoder := json.NewEncoder(&data)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(file{version, l}); err != nil {
		return nil, err
	}
	visible := []byte(text.VisibleJSON(data.String()))
	if err := spec.CheckSize(visible, spec.MaxInput); err != nil {
		return nil, fmt.Errorf("the lock file %w", err)
	}
	return visible, nil
}

// Update makes the file at path hold l, and returns the lines of [Diff] for what that changed.
func (l Lock) Update(path string) ([]string, error) {
	before, err := Read(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var changes []string
	for _, server := range keys(before, l) {
		for _, tool := range keys(before[server], l[server]) {
			was, wasThere := before[server][tool]
			now, isThere := l[server][tool]
			name := text.Visible(server + "." + tool)
			switch lines := Diff(was, now); {
			case !isThere:
				changes = append(changes, name+" is no longer pinned")
			case !wasThere:
				changes = append(append(changes, name+" is new:"), lines...)
			case lines != nil:
				changes = append(append(changes, name+" has changed:"), lines...)
			}
		}
	}
	if before != nil && changes == nil {
		return nil, nil
	}
	data, err := l.Encode()
	if err != nil {
		return nil, err
	}
	return changes, replace(path, data)
}

// replace writes a file whole or not at all, since a worker may be reading it.
func replace(path string, data []byte) error {
	temporary, err := os.CreateTemp(filepath.Dir(path), ".weir-lock-*")
	if err != nil {
		return err
	}
	defer os.Remove(temporary.Name())
	_, err = temporary.Write(data)
	if err = errors.Join(err, temporary.Chmod(0o644), temporary.Close()); err != nil {
		return err
	}
	return os.Rename(temporary.Name(), path)
}
