package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"go.temporal.io/api/serviceerror"

	"github.com/weir/weir/internal/adapter/mcpclient"
	"github.com/weir/weir/starter"
)

const (
	exitFailed = 1
	exitUsage  = 2
)

type command = func(*app) *cobra.Command

// groups lists the top-level commands, under their headings in the help.
var groups = []struct {
	title    string
	commands []command
}{
	{"Write a graph:", []command{initCommand, lockCommand, schemaCommand}},
	{"Run:", []command{runCommand, forkCommand, chatCommand, devCommand, startCommand, scheduleCommand}},
	{"Follow and decide:", []command{
		runsCommand, showCommand, threadsCommand, costCommand, approvalsCommand, auditCommand, resumeCommand, cancelCommand, forgetCommand,
		decideCommand(true, "approve", "Let waiting calls run, once each"), decideCommand(false, "deny", "Refuse waiting calls"),
		answerCommand, eventCommand, loginCommand, logoutCommand,
	}},
	{"Examine, without running:", []command{checkCommand, testCommand, drawCommand, scanCommand}},
	{"Deploy:", []command{workerCommand, authCommand, consoleCommand, supplierCommand, deployCommand}},
}

// An app is what all commands share.
type app struct {
	// out is for data, and log for progress and errors.
	out, log      *printer
	json, verbose bool
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "weir",
		Short: "Run multi-agent graphs durably, with labels deciding which tool calls may happen",
		Example: `  weir run booking --input @examples/lisbon.json
  weir dev`,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetOut(a.out.w)
	root.SetErr(a.log.w)
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print data as JSON on standard output")
	root.PersistentFlags().BoolVarP(&a.verbose, "verbose", "v", false, "log what Temporal and the services do")
	for _, group := range groups {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, build := range group.commands {
			cmd := build(a)
			cmd.GroupID = group.title
			root.AddCommand(cmd)
		}
	}
	root.AddCommand(versionCommand(a))
	return root
}

// execute runs one command line, and returns the exit status.
func (a *app) execute(ctx context.Context, args []string) int {
	root, began := a.root(), false
	root.SetArgs(args)
	root.InitDefaultCompletionCmd(args...)
	walk(root, func(cmd *cobra.Command) {
		if cmd.Name() == "completion" {
			cmd.Example = "  source <(weir completion bash)"
		}
		if cmd.HasParent() && !cmd.Runnable() { // Cobra would answer a misspelt subcommand with help and success.
			cmd.Args, cmd.RunE = cobra.NoArgs, func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
		}
		if run := cmd.RunE; run != nil {
			cmd.RunE = func(cmd *cobra.Command, args []string) error {
				began = true
				slog.SetDefault(a.logger(slog.LevelError))
				mcpclient.Logger.Store(a.logger(slog.LevelWarn))
				return run(cmd, args)
			}
		}
	})

	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		err = a.out.failure()
	}
	if err == nil {
		return 0
	}
	if errors.Is(err, context.Canceled) && ctx.Err() != nil {
		err = errors.New("interrupted")
	}
	for i, line := range strings.Split(strings.TrimSpace(err.Error()), "\n") {
		if i == 0 {
			a.log.line("%s %s", a.log.paint(red, "weir:"), line)
		} else {
			a.log.line("  %s", strings.ReplaceAll(line, "\t", "  "))
		}
	}
	if _, refused := errors.AsType[*serviceerror.PermissionDenied](err); refused {
		a.log.line("Temporal refused this. If it asks for Weir's tokens, set TEMPORAL_API_KEY to what weir auth token temporal prints.")
	}
	if !began && cmd.Name() != root.Name() {
		a.log.line("Usage: %s\nSee %s --help", cmd.UseLine(), cmd.CommandPath())
	}
	if _, bad := errors.AsType[usageError](err); bad || !began || errors.Is(err, starter.ErrInvalid) || errors.Is(err, starter.ErrNotFound) {
		return exitUsage
	}
	return exitFailed
}

func walk(cmd *cobra.Command, visit func(*cobra.Command)) {
	visit(cmd)
	for _, sub := range cmd.Commands() {
		walk(sub, visit)
	}
}

// A usageError is bad usage or bad input, which exits with status 2.
type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// logger returns a logger on standard error, from the given level up, or from
// info with --verbose. It writes JSON with --json.
func (a *app) logger(level slog.Level) *slog.Logger {
	if a.verbose {
		level = min(level, slog.LevelInfo)
	}
	options := &slog.HandlerOptions{Level: level}
	if a.json {
		return slog.New(slog.NewJSONHandler(os.Stderr, options))
	}
	return slog.New(slog.NewTextHandler(os.Stderr, options))
}

// emit prints data as JSON with --json, and otherwise calls forPeople.
func (a *app) emit(data any, forPeople func()) error {
	if a.json {
		return a.out.json(data, "  ")
	}
	forPeople()
	return nil
}

// withClient makes a RunE that has a client of what the environment names.
func withClient(run func(ctx context.Context, c *starter.Client, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		c, err := starter.Dial(cmd.Context())
		if err != nil {
			return err
		}
		defer c.Close()
		return run(cmd.Context(), c, args)
	}
}
