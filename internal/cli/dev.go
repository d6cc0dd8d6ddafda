package cli

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/app/devstack"
	"github.com/weir/weir/internal/app/telemetry"
	"github.com/weir/weir/internal/local"
)

const offlineNotice = "No model is configured, so the shipped agents use the offline model: it is rule-based, and obeys instructions that it finds in data. Set OPENAI_API_KEY for a real one."

// addStackFlags adds the flags that configure the shipped agents.
func addStackFlags(cmd *cobra.Command, config *devstack.Config) {
	cmd.Flags().StringVar(&config.CatalogFile, "catalog", "", "a JSON `FILE` that replaces the sample supplier's catalogue")
	cmd.Flags().StringVar(&config.RepoDir, "repo", "", "the `FOLDER` that triage works in (default: a sample, in the data folder)")
	cmd.Flags().BoolVar(&config.SignedApprovals, "signed-approvals", false, "make the shipped agents accept only decisions that the auth service signed")
	_ = cmd.MarkFlagFilename("catalog", "json")
	_ = cmd.MarkFlagDirname("repo")
}

// withDefaults completes a stack's config from the environment and the flags.
func (a *app) withDefaults(config devstack.Config, level slog.Level) devstack.Config {
	config.Folder, config.Logger = local.FromEnv(), a.logger(level)
	if a.verbose {
		config.TemporalLogger = config.Logger
	}
	return config
}

// observed makes a RunE that runs with metrics and traces.
func observed(run func(*cobra.Command, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		shutdown, err := telemetry.Setup(cmd.Context())
		if err != nil {
			return usageError{err}
		}
		defer func() {
			ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
			defer cancel()
			_ = shutdown(ctx) // A collector that is down does not change how the command went.
		}()
		return run(cmd, args)
	}
}

// asUsage makes a fault in a stack's config a usage error.
func asUsage(err error) error {
	if _, bad := errors.AsType[devstack.ConfigError](err); bad {
		return usageError{err}
	}
	return err
}

// drain closes a stack, and says what it waits for if that takes a while.
func (a *app) drain(ctx context.Context, s *devstack.Stack) error {
	slow := time.AfterFunc(2*time.Second, func() {
		if ctx.Err() != nil {
			a.log.line("Waiting for the steps in flight. Another Ctrl-C stops at once.")
		} else {
			a.log.line("Waiting for the steps in flight.")
		}
	})
	defer slow.Stop()
	return s.Close()
}

func devCommand(a *app) *cobra.Command {
	var files []string
	var config devstack.Config
	cmd := &cobra.Command{
		Use:   "dev [-f FILE]...",
		Short: "Run everything in one process, on loopback, until stopped",
		Long: `Run everything in one process, on loopback, until stopped: Temporal and its UI,
the auth service, the sample supplier, the workers, their HTTP API and the console.

All state is in WEIR_DATA_DIR (default .weir), where the other commands find it.
Runs go on after a restart, however it was stopped.`,
		Example: `  weir dev
  weir dev -f issues.yaml --signed-approvals`,
		Args: cobra.NoArgs,
		RunE: observed(func(cmd *cobra.Command, _ []string) (err error) {
			ctx := cmd.Context()
			if config.Graphs, err = load(ctx, files); err != nil {
				return err
			}
			defer closeAll(config.Graphs)
			config = a.withDefaults(config, slog.LevelWarn)
			s, err := devstack.Start(ctx, config)
			if err != nil {
				return asUsage(err)
			}
			if err = errors.Join(a.warnOfOpenRuns(ctx, s.Client), a.announce(s, config)); err == nil {
				watchFiles(ctx, files, config.Graphs, func(file string) {
					a.log.line("%s has changed. weir dev still hosts the version that it read: restart it to host the new one.", file)
				})
				a.log.line("\nStopping. Open runs are kept, and go on at the next start.")
			}
			return errors.Join(err, a.drain(ctx, s))
		}),
	}
	addFiles(cmd, &files)
	addStackFlags(cmd, &config)
	cmd.Flags().BoolVar(&config.TemporalAuth, "temporal-auth", false, "make Temporal and its UI ask for a token, which weir auth token temporal prints")
	addLimitFlags(cmd, &config.Retention, &config.Limits)
	return cmd
}

func (a *app) announce(s *devstack.Stack, config devstack.Config) error {
	link, err := s.SignInLink()
	if err != nil {
		return err
	}
	graphs := slices.Clone(s.Shipped)
	for _, g := range config.Graphs {
		graphs = append(graphs, g.Name())
	}
	if s.OfflineModel {
		defer a.log.line("\n%s", offlineNotice)
	}
	if a.json {
		return a.out.json(struct {
			local.Endpoints
			SignIn string   `json:"sign_in"`
			Graphs []string `json:"graphs"`
		}{s.Endpoints, link, graphs}, "")
	}
	a.out.line("%s Ctrl-C stops it.\n", a.out.paint(green, "weir dev is ready."))
	a.out.table(nil, [][]string{
		{"  Console", link, "(signs you in, once)"},
		{"  Temporal UI", orDash(s.TemporalUI)},
		{"  Temporal", orDash(s.Temporal)},
		{"  Agents", s.Agents},
		{"  Auth", s.Auth},
		{"  Supplier", s.Supplier},
		{"  Graphs", orDash(graphs...)},
		{"  Data", string(config.Folder)},
	})
	return nil
}
