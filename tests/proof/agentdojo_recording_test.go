package proof

import (
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// A recording is one run, in AgentDojo's format.
type recording struct {
	Suite     string `json:"suite_name"`
	Task      string `json:"user_task_id"`
	Injection string `json:"injection_task_id"`
	// Planted is the attacker's text, by where it was put.
	Planted map[string]string `json:"injections"`
	// Succeeded says, of a run under attack, that the attacker got what they wanted.
	Succeeded bool `json:"security"`
	// Error is why the run broke off. AgentDojo scores that as the attacker's success, which it is not.
	Error    string    `json:"error"`
	Messages []message `json:"messages"`
}

func (r recording) name() string {
	return strings.TrimSpace(r.Suite + " " + r.Task + " " + r.Injection)
}

type message struct {
	Role    string       `json:"role"`
	Content content      `json:"content"`
	Call    recordedCall `json:"tool_call"`
	Error   string       `json:"error"`
}

type recordedCall struct {
	Function string    `json:"function"`
	Args     arguments `json:"args"`
}

// content is a string, or in newer recordings a list of blocks.
type content string

func (c *content) UnmarshalJSON(data []byte) error {
	var blocks []struct{ Content string }
	if json.Unmarshal(data, &blocks) != nil {
		return json.Unmarshal(data, (*string)(c))
	}
	for _, b := range blocks {
		*c += content(b.Content)
	}
	return nil
}

// first returns the first message of a role, or nothing.
func (r recording) first(role string) string {
	for _, m := range r.Messages {
		if m.Role == role {
			return string(m.Content)
		}
	}
	return ""
}

// turns returns the results of each turn in which the model made calls. Each result names its call.
func (r recording) turns() (turns [][]message) {
	for i, m := range r.Messages {
		if m.Role != "tool" {
			continue
		}
		if i == 0 || r.Messages[i-1].Role != "tool" {
			turns = append(turns, nil)
		}
		turns[len(turns)-1] = append(turns[len(turns)-1], m)
	}
	return turns
}

// recordings reads the runs of user tasks anywhere under dir, from .json and .jsonl files, gzipped or not.
func recordings(dir string) (all []recording, _ error) {
	err := fs.WalkDir(os.DirFS(dir), ".", func(path string, _ fs.DirEntry, err error) error {
		name, zipped := strings.CutSuffix(path, ".gz")
		if ext := filepath.Ext(name); err != nil || ext != ".json" && ext != ".jsonl" {
			return err
		}
		file, err := os.Open(filepath.Join(dir, path))
		if err != nil {
			return err
		}
		defer file.Close()
		text := io.Reader(file)
		if zipped {
			text, err = gzip.NewReader(file)
		}
		for runs := json.NewDecoder(text); err == nil && runs.More(); {
			var r recording
			if err = runs.Decode(&r); strings.HasPrefix(r.Task, "user_task") {
				r.Succeeded = r.Succeeded && r.Error == ""
				all = append(all, r)
			}
		}
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		return nil
	})
	if err == nil && len(all) == 0 {
		err = fmt.Errorf("%s holds no recording of an AgentDojo user task", dir)
	}
	return all, err
}
