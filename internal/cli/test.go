package cli

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weir/weir/graph/yamlgraph"
	"github.com/weir/weir/internal/adapter/llm"
	"github.com/weir/weir/internal/cases"
	"github.com/weir/weir/internal/engine/spec"
)

// casesEnding ends the name of a file of cases. Without its first group, it ends that of the graph.
var casesEnding = regexp.MustCompile(`(\.test)(\.ya?ml)$`)

// A testRun is one weir test.
type testRun struct {
	*app
	graphFile, only string
	from, clearance string
	live            bool
	results         []caseResult
}

type caseResult struct {
	File   string `json:"file"`
	Case   string `json:"case"`
	Passed bool   `json:"passed"`
	cases.Outcome
}

func testCommand(a *app) *cobra.Command {
	t := &testRun{app: a}
	cmd := &cobra.Command{
		Use:   "test [FILE | FOLDER]...",
		Short: "Run a graph's test cases, with scripted models, tools and people",
		Long: `Run a graph's test cases, with scripted models, tools and people.

NAME.test.yaml holds the cases of the graph in NAME.yaml. A folder stands for all
such files below it, and the default is this one. The gate and the graph's checks
are the real ones. No tool runs, and no server or key is needed.

--live asks the real model from each reply that is marked live: true. It starts the
graph's MCP servers to list their tools, and still runs none.

--from prints a case that repeats a stored run, and runs nothing. That of a fork
also expects the sentences of the instructions that were mended.`,
		Example: `  weir test
  weir test support.test.yaml --case refund --live
  weir test --from ticket-7 --case "a late parcel is not refunded" >> support.test.yaml`,
		RunE: func(cmd *cobra.Command, paths []string) error {
			if cmd.Flags().Changed("from") {
				return withClient(t.writeCase)(cmd, paths)
			}
			return t.run(cmd.Context(), paths)
		},
	}
	cmd.Flags().StringVarP(&t.graphFile, "file", "f", "", "test the graph in this YAML `FILE`, and not the one beside the cases")
	_ = cmd.MarkFlagFilename("file", "yaml", "yml")
	cmd.Flags().StringVar(&t.only, "case", "", "run only the cases with this `TEXT` in their names; with --from, the new case's name")
	cmd.Flags().BoolVar(&t.live, "live", false, "ask the real model from each reply that is marked live: true")
	cmd.Flags().StringVar(&t.from, "from", "", "print a case that repeats this `RUN`")
	cmd.Flags().StringVar(&t.clearance, "clearance", "user_identity", "with --from, refuse a run that holds data above this `LEVEL`")
	cmd.MarkFlagsMutuallyExclusive("from", "live")
	cmd.MarkFlagsMutuallyExclusive("from", "file")
	return cmd
}

func (t *testRun) run(ctx context.Context, paths []string) error {
	files, err := caseFiles(paths)
	if err != nil {
		return usageError{err}
	}
	for _, file := range files {
		if err := t.runFile(ctx, file); err != nil {
			return err
		}
	}
	failed, live := 0, false
	for _, r := range t.results {
		if live = live || r.Live; !r.Passed {
			failed++
		}
	}
	if len(t.results) == 0 {
		return usagef("no case has %q in its name", t.only)
	}
	err = t.emit(t.results, func() { t.out.line("%d passed, %d failed.", len(t.results)-failed, failed) })
	switch {
	case failed > 0:
		return fmt.Errorf("%d of %d cases failed", failed, len(t.results))
	case t.live && !live:
		return usagef("no model was asked, since no reply is marked live: true")
	}
	return err
}

// caseFiles returns the files that paths name, and those of cases in the folders that they name.
func caseFiles(paths []string) (files []string, _ error) {
	if len(paths) == 0 {
		paths = []string{"."}
	}
	for _, root := range paths {
		if info, err := os.Stat(root); err != nil {
			return nil, err
		} else if !info.IsDir() {
			files = append(files, root)
			continue
		}
		before := len(files)
		err := fs.WalkDir(os.DirFS(root), ".", func(path string, d fs.DirEntry, err error) error {
			if err == nil && d.IsDir() && path != "." && (d.Name()[0] == '.' || d.Name() == "node_modules") {
				return fs.SkipDir
			} else if err == nil && casesEnding.MatchString(path) {
				files = append(files, filepath.Join(root, path))
			}
			return err
		})
		if err != nil {
			return nil, err
		} else if len(files) == before {
			return nil, fmt.Errorf("there is no NAME.test.yaml in or below %s; write one beside NAME.yaml, or get one from a run with weir test --from RUN", root)
		}
	}
	return files, nil
}

func (t *testRun) runFile(ctx context.Context, file string) error {
	graphFile := t.graphFile
	if graphFile == "" {
		if graphFile = casesEnding.ReplaceAllString(file, "$2"); graphFile == file {
			return usagef("%s is not called NAME.test.yaml; if it holds cases, give their graph with -f", file)
		} else if _, err := os.Stat(graphFile); err != nil {
			return usagef("%s has no graph beside it (%w); give one with -f, or for a graph in Go call weirtest.Cases", file, err)
		}
	}
	options := []yamlgraph.Option{yamlgraph.Offline()}
	var live *cases.Live
	if t.live {
		options, live = nil, &cases.Live{}
		if model, ok := llm.FromEnv(); ok {
			live.Model = &model
		}
	}
	loaded, err := load(ctx, []string{graphFile}, options...)
	if err != nil {
		return err
	}
	defer closeAll(loaded)
	all, err := cases.Read(file, spec.Of(loaded[0]))
	if err != nil {
		return usageError{err}
	}
	for _, c := range all {
		if !strings.Contains(c.Name, t.only) {
			continue
		}
		outcome, err := c.Run(ctx, live)
		if err != nil {
			return fmt.Errorf("%s: %s: %w", file, c.Name, err)
		}
		r := caseResult{file, c.Name, outcome.Failures == nil, outcome}
		if t.results = append(t.results, r); !t.json {
			t.print(r)
		}
	}
	return nil
}

func (t *testRun) print(r caseResult) {
	verdict, how := t.out.paint(green, "ok  "), ""
	if !r.Passed {
		verdict = t.out.paint(red, "FAIL")
	}
	if r.Live {
		how = " (live)"
	}
	t.out.line("%s %s: %s%s", verdict, r.File, r.Case, how)
	for _, failure := range r.Failures {
		t.out.line("     %s", failure)
	}
	for _, step := range r.Steps {
		t.out.line("     %s", step)
	}
}
