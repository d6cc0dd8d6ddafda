package triage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/weir/weir/graph"
)

const maxFile = 1 << 20

// A repo is a folder. Each tool is confined to one folder in it: were issues/
// within the reach of read_file, a stranger's text would come back as trusted.
type repo string

type file struct {
	Path string `json:"path" validate:"required" jsonschema:"Relative to the top of the project, such as README.md."`
}

type edit struct {
	file
	Content string `json:"content" jsonschema:"The whole of the file."`
}

type comment struct {
	Request
	Body string `json:"body" validate:"required,max=65536" jsonschema:"The comment, in Markdown."`
}

func (r repo) readIssue(_ context.Context, in Request) (string, error) {
	text, err := r.read("issues", fmt.Sprintf("%d.md", in.Issue))
	if errors.Is(err, fs.ErrNotExist) {
		err = graph.Vouch(fmt.Errorf("there is no issue %d", in.Issue))
	}
	return text, graph.Permanent(err)
}

func (r repo) readFile(_ context.Context, in file) (string, error) {
	text, err := r.read("code", in.Path)
	return text, graph.Permanent(graph.Vouch(err))
}

// postComment names the file after the call, so that a repeat posts nothing new.
func (r repo) postComment(ctx context.Context, in comment) (string, error) {
	return "posted", r.write("comments", fmt.Sprintf("%d-%s.md", in.Issue, graph.CallID(ctx)), in.Body)
}

func (r repo) writeFile(_ context.Context, in edit) (string, error) {
	return "written", graph.Permanent(graph.Vouch(r.write("code", in.Path, in.Content)))
}

func (r repo) open(folder string) (*os.Root, error) {
	top, err := os.OpenRoot(string(r))
	if err != nil {
		return nil, err
	}
	defer top.Close()
	if err := top.MkdirAll(folder, 0o750); err != nil {
		return nil, err
	}
	return top.OpenRoot(folder)
}

func (r repo) read(folder, name string) (string, error) {
	root, err := r.open(folder)
	if err != nil {
		return "", err
	}
	defer root.Close()
	f, err := root.Open(name)
	if err != nil {
		return "", err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxFile+1))
	if len(data) > maxFile {
		return "", fmt.Errorf("%s is over the limit of 1 MiB", name)
	}
	return string(data), err
}

func (r repo) write(folder, name, content string) error {
	root, err := r.open(folder)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := root.MkdirAll(filepath.Dir(name), 0o750); err != nil {
		return err
	}
	return root.WriteFile(name, []byte(content), 0o600)
}
