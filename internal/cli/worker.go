package cli

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/app/devstack"
	"github.com/weir/weir/internal/app/serve"
	"github.com/weir/weir/internal/demo/shipped"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/local"
	"github.com/weir/weir/security/token"
	"github.com/weir/weir/starter"
	"github.com/weir/weir/worker"
)

// A workerSetup is what weir worker was asked to host, and how.
type workerSetup struct {
	serve.Options
	names, files []string
	agents       shipped.Config
	config       worker.Config
}

func workerCommand(a *app) *cobra.Command {
	var s workerSetup
	cmd := &cobra.Command{
		Use:   "worker [GRAPH]... [-f FILE]...",
		Short: "Host graphs and serve their HTTP API, until stopped",
		Long: `Host shipped graphs, and graphs from YAML files, and serve their HTTP API, /healthz and /metrics.
SIGTERM lets the steps in flight finish. Settings come from the environment. A URL or secret
among the WEIR_ ones may instead be in a file, with _FILE added to its name:

  TEMPORAL_ADDRESS, TEMPORAL_...       the cluster; without it, the running weir dev
  WEIR_DATABASE_URL                    the store
  WEIR_AUTH_URL                        the auth service; without it, there is no HTTP API
  WEIR_CLIENT_ID, WEIR_CLIENT_SECRET   the one identity of all the graphs in this process
  WEIR_WEBHOOK_URL, WEIR_WEBHOOK_SECRET  where to announce approvals and stalls
  WEIR_WEBHOOK_EVENTS, WEIR_WEBHOOK_CAP  what else to announce, and how confidential it may be
  OPENAI_API_KEY, OPENAI_...           the model
  WEIR_MODEL_API, WEIR_MODEL_...       its API, reasoning effort, timeout and other options`,
		Example: `  weir worker -f issues.yaml
  weir worker booking --supplier http://supplier:8080 --peer search=http://search:8080`,
		RunE: observed(func(cmd *cobra.Command, args []string) error {
			if s.names = args; len(s.names)+len(s.files) == 0 {
				return usagef("name a shipped graph, or a file with -f")
			}
			server, err := a.open(cmd, s.Options)
			if err != nil {
				return err
			}
			defer server.Close()
			return s.run(cmd.Context(), server)
		}),
	}
	flags := cmd.Flags()
	s.Flags(flags, "127.0.0.1:8080")
	addFiles(cmd, &s.files)
	addLimitFlags(cmd, &s.config.Retention, &s.config.Limits)
	flags.StringToStringVar(&s.config.Peers, "peer", nil, "where another graph's HTTP API is, as `GRAPH=URL`")
	flags.StringVar(&s.config.InboxURL, "console", "", "the console's `URL`, for links in notifications")
	flags.DurationVar(&s.config.DrainTimeout, "drain", 2*time.Minute, "how long stopping waits for the steps in flight")
	flags.StringVar(&s.agents.SupplierURL, "supplier", "", "the supplier's `URL`, for booking and search")
	flags.StringVar(&s.agents.RepoDir, "repo", "", "the `FOLDER` that triage works in (default: a sample, in the data folder)")
	flags.BoolVar(&s.agents.SignedApprovals, "signed-approvals", false, "accept only decisions that the auth service has signed")
	return cmd
}

func (s *workerSetup) run(ctx context.Context, server *serve.Server) error {
	s.config.Logger = server.Logger
	if err := s.readSettings(ctx); err != nil {
		return usageError{err}
	}
	agents, err := s.shippedGraphs()
	if err != nil {
		return usageError{err}
	}
	defer closeAll(agents)
	own, err := load(ctx, s.files)
	if err != nil {
		return err
	}
	defer closeAll(own)
	graphs := slices.Concat(agents, own)
	if err := s.check(graphs); err != nil {
		return err
	}
	standIn := shipped.OfflineModel()
	if standIn != nil && len(agents) > 0 {
		server.Logger.WarnContext(ctx, "the shipped agents use the offline model, which only follows rules; set OPENAI_API_KEY for a real one")
	}

	if s.config.Client, err = serve.Await(ctx, server.Logger, starter.Dial); err != nil {
		return err
	}
	defer s.config.Client.Close()
	if err := sameVersion(ctx, s.config.Client, own); err != nil { // That is usual during a deploy.
		server.Logger.WarnContext(ctx, "steps may run under another version of a file", "error", err)
	}
	served := graphs
	if s.config.Verifier == nil {
		served = nil
		server.Logger.WarnContext(ctx, "the graphs have no HTTP API, since WEIR_AUTH_URL is not set")
	}
	api, err := devstack.API(s.config, served...)
	if err != nil {
		return err
	}

	var draining sync.WaitGroup
	defer draining.Wait()
	ctx, stopAll := context.WithCancel(ctx)
	defer stopAll()
	for i, g := range graphs {
		config := s.config
		if i < len(agents) {
			config.Model = standIn
		}
		stop, err := serve.Await(ctx, server.Logger, func(ctx context.Context) (func(), error) { return worker.Start(ctx, config, g) })
		if err != nil {
			return err
		}
		server.Logger.InfoContext(ctx, "hosting", "graph", g.Name())
		draining.Go(func() {
			<-ctx.Done()
			server.Logger.InfoContext(ctx, "draining", "graph", g.Name())
			stop()
		})
	}
	draining.Go(func() {
		watchFiles(ctx, s.files, own, func(file string) {
			server.Logger.WarnContext(ctx, "a file has changed; restart the worker to host the new version", "file", file)
		})
	})
	return server.Serve(ctx, api)
}

func (s *workerSetup) readSettings(ctx context.Context) error {
	for _, name := range slices.Sorted(maps.Keys(s.config.Peers)) {
		if err := checkURL("the address in --peer "+name, s.config.Peers[name]); err != nil {
			return err
		}
	}
	c, err := readCredentials()
	if err != nil {
		return err
	}
	if c.ClientID != "" || c.ClientSecret != "" {
		if c.ClientID == "" || c.ClientSecret == "" || c.AuthURL == "" {
			return errors.New("an identity needs all of WEIR_AUTH_URL, WEIR_CLIENT_ID and WEIR_CLIENT_SECRET")
		}
		s.config.Tokens = token.NewSource(c)
	}
	if s.config.Verifier, err = verifierFor(ctx, s.config.Logger); err != nil {
		return err
	}
	return devstack.ReadWebhook(&s.config)
}

// shippedGraphs builds the named graphs, and sees that their tools have what they need.
func (s *workerSetup) shippedGraphs() (graphs []graph.Any, err error) {
	s.agents.Tokens = s.config.Tokens
	for _, name := range s.names {
		switch client := shipped.ClientOf(name); {
		case client != "" && s.agents.Tokens == nil:
			err = usagef("%s calls the supplier: set WEIR_AUTH_URL, and WEIR_CLIENT_ID and WEIR_CLIENT_SECRET to those of %s", name, client)
		case client != "":
			err = checkURL("--supplier", s.agents.SupplierURL)
		case slices.Contains(shipped.Names(), name):
			s.agents.RepoDir, err = shipped.Repo(s.agents.RepoDir, local.FromEnv())
		}
		if err != nil {
			return nil, err
		}
		g, err := shipped.Graph(name, s.agents)
		if err != nil {
			return nil, err
		}
		graphs = append(graphs, g)
	}
	return graphs, nil
}

func (s *workerSetup) check(graphs []graph.Any) error {
	for i, g := range graphs {
		if named(graphs[:i], g.Name()) != nil {
			return usagef("two graphs are called %s", g.Name())
		}
		if s.agents.SignedApprovals && !spec.Of(g).Security.SignedApprovals {
			return usagef("%s accepts unsigned approvals: for --signed-approvals, set signed_approvals under its security", g.Name())
		}
	}
	return nil
}
