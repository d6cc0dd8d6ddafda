package cli

import (
	"github.com/spf13/cobra"

	"github.com/weir/weir/graph/yamlgraph"
)

func lockCommand(a *app) *cobra.Command {
	var files []string
	cmd := &cobra.Command{
		Use:   "lock -f FILE...",
		Short: "Pin the descriptions and schemas of a graph's MCP tools",
		Long: `Pin the descriptions and schemas of a graph's MCP tools.

It starts or reaches the graph's servers, calls no tool, and writes NAME.lock.json
beside NAME.yaml. It prints what has changed, for you to review: a model reads all of
that as instructions. A graph whose server differs from its lock file does not load.`,
		Example: "  weir lock -f assistant.yaml",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 || len(files) == 0 {
				return usagef("give each graph's file with -f")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			type locked struct {
				File    string   `json:"file"`
				Changes []string `json:"changes"`
			}
			var all []locked
			for _, file := range files {
				changes, err := yamlgraph.Lock(cmd.Context(), file)
				if err != nil {
					return usageError{err}
				}
				if all = append(all, locked{file, append([]string{}, changes...)}); a.json {
					continue
				}
				for _, line := range changes {
					a.out.line("%s", line)
				}
				if len(changes) == 0 {
					a.out.line("The MCP tools of %s, if it has any, are as they were pinned.", file)
				} else {
					a.out.line("Pinned the tools of %s. Review the lines above, and keep the lock file with it.", file)
				}
			}
			return a.emit(all, func() {})
		},
	}
	addFiles(cmd, &files)
	return cmd
}
