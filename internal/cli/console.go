package cli

import (
	"cmp"
	"io"
	"net"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/app/console"
	"github.com/weir/weir/internal/app/serve"
	"github.com/weir/weir/internal/local"
	"github.com/weir/weir/starter"
)

func consoleCommand(a *app) *cobra.Command {
	var options serve.Options
	var address string
	cmd := &cobra.Command{
		Use: "console", Args: cobra.NoArgs,
		Short: "Serve the approval inbox",
		Long: "Serve the approval inbox.\n\nApprovers sign in with the auth service at WEIR_AUTH_URL, and need the scope approvals:decide.\n" +
			"Runs link to the Temporal UI at WEIR_TEMPORAL_UI_URL.",
		Example: "  WEIR_AUTH_URL=https://auth.example.com weir console --listen 0.0.0.0:8234 --url https://inbox.example.com",
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx := cmd.Context()
			if host, _, err := net.SplitHostPort(options.Listen); err == nil && address == "" && (host == "" || net.ParseIP(host).IsUnspecified()) {
				return usagef("to listen on every address, give --url: the one that approvers will open")
			}
			auth, err := authURL()
			if err != nil {
				return err
			} else if auth == "" {
				return usagef("set WEIR_AUTH_URL to the auth service that knows the approvers")
			}
			temporalUI, err := local.Setting("WEIR_TEMPORAL_UI_URL")
			if err != nil {
				return usageError{err}
			}
			server, err := a.open(cmd, options)
			if err != nil {
				return err
			}
			defer server.Close()
			config := console.Config{AuthURL: auth, URL: cmp.Or(address, server.URL), TemporalUI: temporalUI, Logger: server.Logger}
			if config.TemporalUI == "" && !local.Outside() {
				endpoints, _ := local.FromEnv().Running()
				config.TemporalUI = endpoints.TemporalUI
			}
			if config.Verifier, err = verifierFor(ctx, server.Logger); err != nil {
				return err
			}
			if config.Client, err = serve.Await(ctx, server.Logger, starter.Dial); err != nil {
				return err
			}
			defer config.Client.Close()
			inbox, err := console.New(config)
			if err != nil {
				return usageError{err}
			}
			// A probe comes under any Host, which the inbox would refuse.
			mux := http.NewServeMux()
			mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
			mux.Handle("/", inbox)
			return server.Serve(ctx, mux)
		},
	}
	options.Flags(cmd.Flags(), "127.0.0.1:8234")
	cmd.Flags().StringVar(&address, "url", "", "the `URL` that approvers open, and the only one answered (default: where it listens)")
	return cmd
}
