package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weir/weir/graph/yamlgraph"
	"github.com/weir/weir/internal/engine/spec"
)

func initCommand(a *app) *cobra.Command {
	var name string
	var env, headers []string
	cmd := &cobra.Command{
		Use:   "init [--name NAME] [COMMAND [ARGUMENT]... | URL]",
		Short: "Write a working graph in YAML, with the tools of an MCP server",
		Long: `Write a working graph in YAML, with the tools of an MCP server.

It starts or reaches the server, lists its tools and calls none. It writes NAME.yaml,
which declares each tool strictly, NAME.lock.json, which pins them, and
graph.schema.json for editors. It overwrites nothing. With no server, the agent has
no tools. Flags go before the command, since all that follows it is the server's.`,
		Example: `  weir init npx -y @modelcontextprotocol/server-filesystem .
  weir init --name issues --env GITHUB_TOKEN github-mcp-server stdio
  weir init --header 'Authorization: Bearer ${SHOP_TOKEN}' https://shop.example/mcp`,
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			if !spec.ValidName(name) {
				return usagef("--name %q must be a letter followed by at most 63 letters, digits, _ or -", name)
			}
			server, err := serverOf(args, env, headers)
			if err != nil {
				return err
			}
			file := name + ".yaml"
			written, err := yamlgraph.Init(cmd.Context(), file, server)
			if errors.Is(err, fs.ErrExist) {
				return usagef("%w, and weir init overwrites nothing: give another --name, or move it away", err)
			} else if err != nil {
				return err
			}
			return a.emit(map[string]any{"graph": name, "files": written}, func() {
				a.out.line("Wrote %s. Next:", strings.Join(written, ", "))
				a.out.line("  %s", shell("weir", "check", "-f", file))
				a.out.line("  %s", shell("weir", "run", "-f", file, "--input", `{"task": "What can you do?"}`))
				if os.Getenv("OPENAI_API_KEY") == "" && os.Getenv("OPENAI_BASE_URL") == "" {
					a.out.line("A run needs a model: set OPENAI_API_KEY, or OPENAI_BASE_URL and OPENAI_MODEL for another provider.")
				}
			})
		},
	}
	cmd.Flags().SetInterspersed(false)
	cmd.Flags().StringVar(&name, "name", "assistant", "the `NAME` of the graph and its files")
	cmd.Flags().StringArrayVar(&env, "env", nil, "pass the environment `VARIABLE` to the command; repeat it for more")
	cmd.Flags().StringArrayVar(&headers, "header", nil, "send a `HEADER` to the URL, with any secret as ${VARIABLE}; repeat it for more")
	return cmd
}

var (
	variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	headerLine   = regexp.MustCompile(`^([\w-]+):\s*(\S.*)$`)
	secretHeader = regexp.MustCompile(`(?i)auth|key|token|secret|cookie|password`)
)

// serverOf reads a server from the command line. Its errors repeat no value, which may be a secret.
func serverOf(args, env, headers []string) (yamlgraph.Server, error) {
	s := yamlgraph.Server{Env: map[string]string{}, Headers: map[string]string{}}
	switch isURL := len(args) > 0 && strings.Contains(args[0], "://"); {
	case isURL && len(args) > 1:
		return s, usagef("nothing can follow a URL: put flags before it")
	case len(headers) > 0 && !isURL:
		return s, usagef("--header is for a server with a URL; one with a command takes --env")
	case len(env) > 0 && (isURL || len(args) == 0):
		return s, usagef("--env is for a server with a command; one with a URL takes --header")
	case isURL:
		s.URL = args[0]
	case len(args) > 0:
		if _, err := exec.LookPath(args[0]); err != nil && !strings.Contains(args[0], "${") {
			return s, usagef("there is no program %.80q. Give a server's command as separate words, or its URL with https://. To name the graph, write --name", args[0])
		}
		s.Command = args
	}
	for _, name := range env {
		if !variableName.MatchString(name) {
			return s, usagef("--env takes only the name of a variable, so that its value is written to no file: export it first")
		}
		s.Env[name] = "${" + name + "}"
	}
	for _, header := range headers {
		match := headerLine.FindStringSubmatch(header)
		if match == nil {
			return s, usagef("--header takes a name, a colon and a value, as in 'Authorization: Bearer ${TOKEN}'")
		}
		if secretHeader.MatchString(match[1]) && !strings.Contains(match[2], "${") {
			return s, usagef("--header would write the value of %s to the file: give it as ${VARIABLE}, in single quotes so that the shell leaves it", match[1])
		}
		s.Headers[match[1]] = match[2]
	}
	return s, nil
}

func schemaCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print the JSON Schema of a graph's YAML file, for editors",
		Long: `Print the JSON Schema of a graph's YAML file, for editors.

Save it beside the file, and start the file with this line, as weir init does:
  # yaml-language-server: $schema=graph.schema.json`,
		Example: "  weir schema > graph.schema.json",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			_, err := fmt.Fprint(a.out, yamlgraph.Schema())
			return err
		},
	}
}
