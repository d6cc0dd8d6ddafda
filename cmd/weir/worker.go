package main

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/graph/yamlgraph"
	"github.com/weir/weir/internal/local"
	"github.com/weir/weir/internal/model"
	"github.com/weir/weir/internal/offline"
	"github.com/weir/weir/internal/serve"
	"github.com/weir/weir/internal/shipped"
	"github.com/weir/weir/internal/spec"
	"github.com/weir/weir/internal/telemetry"
	"github.com/weir/weir/security/token"
	"github.com/weir/weir/starter"
	"github.com/weir/weir/worker"
)

func init() { commands = append(commands, workerCommand) }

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
		Use: "worker [GRAPH]... [-f FILE]...", GroupID: groupDeploy,
		Short: "Host graphs and serve their HTTP door, until stopped",
		Long: `Host shipped graphs, and graphs from YAML files, and serve their HTTP door, /healthz and /metrics.
SIGTERM lets the steps in flight finish. Settings come from the environment; each WEIR_ one may
instead name a file, with _FILE added:

  TEMPORAL_ADDRESS, TEMPORAL_...       the cluster; without it, the running weir dev
  WEIR_DATABASE_URL                    the store
  WEIR_AUTH_URL                        the auth service; without it, there is no door
  WEIR_CLIENT_ID, WEIR_CLIENT_SECRET   the one identity of all the graphs in this process
  WEIR_WEBHOOK_URL, WEIR_WEBHOOK_SECRET  where to announce approvals and stalls
  OPENAI_API_KEY, OPENAI_...           the model`,
		Example: `  weir worker -f issues.yaml
  weir worker booking --supplier http://supplier:8080 --peer search=http://search:8080`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if s.names = args; len(s.names)+len(s.files) == 0 {
				return usagef("name a shipped graph, or a file with -f")
			}
			server, err := a.open(cmd, s.Options)
			if err != nil {
				return err
			}
			defer server.Close()
			return s.run(cmd.Context(), server)
		},
	}
	flags := cmd.Flags()
	s.Flags(flags, "127.0.0.1:8080")
	flags.StringArrayVarP(&s.files, "file", "f", nil, "host the graph in this YAML `FILE`")
	flags.StringToStringVar(&s.config.Peers, "peer", nil, "where another graph's door is, as `GRAPH=URL`")
	flags.StringVar(&s.config.InboxURL, "console", "", "the console's `URL`, for links in notifications")
	flags.DurationVar(&s.config.DrainTimeout, "drain", 2*time.Minute, "how long stopping waits for the steps in flight")
	flags.StringVar(&s.agents.SupplierURL, "supplier", "", "the supplier's `URL`, for booking and search")
	flags.StringVar(&s.agents.RepoDir, "repo", "", "the `FOLDER` that triage works in (default: a sample, in the data folder)")
	flags.BoolVar(&s.agents.SignedApprovals, "signed-approvals", false, "accept only decisions that the auth service has signed")
	return cmd
}

func (s *workerSetup) run(ctx context.Context, server *serve.Server) error {
	// What the steps use must outlast ctx, whose end only starts the drain.
	lasting, release := context.WithCancel(context.WithoutCancel(ctx))
	defer release()
	s.config.Logger = server.Logger
	if err := s.readSettings(lasting); err != nil {
		return usageError{err}
	}
	flush, err := telemetry.Setup(lasting)
	if err != nil {
		return usageError{err}
	}
	defer func() {
		ctx, cancel := context.WithTimeout(lasting, 5*time.Second)
		defer cancel()
		_ = flush(ctx) // A collector that is down does not fail the drain.
	}()
	graphs, err := s.build(lasting)
	for _, g := range graphs {
		defer g.Close()
	}
	if err != nil {
		return usageError{err}
	}
	fallback, err := s.offlineModel(lasting)
	if err != nil {
		return err
	}

	if s.config.Client, err = serve.Await(ctx, server.Logger, starter.Dial); err != nil {
		return err
	}
	defer s.config.Client.Close()
	served := graphs
	if s.config.Verifier == nil {
		served = nil
		server.Logger.WarnContext(ctx, "the graphs have no HTTP door, since WEIR_AUTH_URL is not set")
	}
	door, err := worker.Handler(s.config, served...)
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.Handle("/", door)
	mux.Handle("GET /metrics", telemetry.Metrics())

	var draining sync.WaitGroup
	defer draining.Wait()
	ctx, stopAll := context.WithCancel(ctx)
	defer stopAll()
	for i, g := range graphs {
		config := s.config
		if i < len(s.names) {
			config.Model = fallback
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
	return server.Serve(ctx, mux)
}

func (s *workerSetup) readSettings(ctx context.Context) error {
	for _, name := range slices.Sorted(maps.Keys(s.config.Peers)) {
		if err := checkURL("the address in --peer "+name, s.config.Peers[name]); err != nil {
			return err
		}
	}
	address, err := authURL()
	id, idErr := local.Setting("WEIR_CLIENT_ID")
	secret, secretErr := local.Setting("WEIR_CLIENT_SECRET")
	if err := errors.Join(err, idErr, secretErr); err != nil {
		return err
	}
	if id != "" || secret != "" {
		if id == "" || secret == "" || address == "" {
			return errors.New("an identity needs all of WEIR_AUTH_URL, WEIR_CLIENT_ID and WEIR_CLIENT_SECRET")
		}
		s.config.Tokens = token.NewSource(token.Credentials{AuthURL: address, ClientID: id, ClientSecret: secret})
	}
	if s.config.Verifier, err = verifierFor(ctx, s.config.Logger); err != nil {
		return err
	}
	s.config.Notify, err = worker.WebhookFromEnv()
	return err
}

// build returns the shipped graphs, then those in files. The caller closes them, also after an error.
func (s *workerSetup) build(ctx context.Context) (graphs []graph.Any, err error) {
	s.agents.Tokens = s.config.Tokens
	for _, name := range s.names {
		if err := s.prepare(name); err != nil {
			return graphs, err
		}
		g, err := shipped.Graph(name, s.agents)
		if err != nil {
			return graphs, err
		}
		graphs = append(graphs, g)
	}
	for _, file := range s.files {
		g, err := yamlgraph.Load(ctx, file)
		if err != nil {
			return graphs, err
		}
		if graphs = append(graphs, g); s.agents.SignedApprovals && !spec.Of(g).Security.SignedApprovals {
			return graphs, usagef("%s accepts unsigned approvals: for --signed-approvals, set signed_approvals under its security", file)
		}
	}
	seen := map[string]bool{}
	for _, g := range graphs {
		if seen[g.Name()] {
			return graphs, usagef("two graphs are called %s", g.Name())
		}
		seen[g.Name()] = true
	}
	return graphs, nil
}

// prepare sees that a shipped graph has what its tools need.
func (s *workerSetup) prepare(name string) error {
	switch client := shipped.ClientOf(name); {
	case client != "" && s.agents.Tokens == nil:
		return usagef("%s calls the supplier: set WEIR_AUTH_URL, and WEIR_CLIENT_ID and WEIR_CLIENT_SECRET to those of %s", name, client)
	case client != "":
		return checkURL("--supplier", s.agents.SupplierURL)
	case !slices.Contains(shipped.Names(), name):
		return nil // Building it says which there are.
	case s.agents.RepoDir == "":
		s.agents.RepoDir = local.FromEnv().Path("repo")
		return shipped.SampleRepo(s.agents.RepoDir)
	}
	_, err := os.Stat(s.agents.RepoDir)
	return err
}

// offlineModel serves the offline model until ctx ends, if there are shipped
// graphs and no model is set. Otherwise it returns nil.
func (s *workerSetup) offlineModel(ctx context.Context) (*graph.Model, error) {
	if _, set := model.FromEnv(); set || len(s.names) == 0 {
		return nil, nil
	}
	server, err := serve.Options{Listen: "127.0.0.1:0"}.Open(ctx, s.config.Logger.With("service", "offline model"))
	if err != nil {
		return nil, err
	}
	go func() { _ = server.Serve(ctx, offline.Model) }() // Should it fail, the runs say that their model cannot be reached.
	s.config.Logger.WarnContext(ctx, "the shipped agents use the offline model, which only follows rules; set OPENAI_API_KEY for a real one")
	return &graph.Model{Name: "offline", BaseURL: server.URL + "/v1"}, nil
}
