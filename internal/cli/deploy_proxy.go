package cli

import (
	"context"
	"io"
	"log/slog"
	"net"
	"net/http/httputil"
	"net/url"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/adapter/temporalauth"
	"github.com/weir/weir/internal/app/serve"
)

func temporalProxyCommand(a *app) *cobra.Command {
	var options serve.Options
	var ui, frontend, listen string
	cmd := &cobra.Command{
		Use: "temporal-proxy --temporal HOST:PORT --ui URL", Args: cobra.NoArgs,
		Short: "Be the only way in to a Temporal server that asks for tokens, and to its UI",
		Long: `Be the only way in to a Temporal server that asks for tokens, and to its UI.

It passes on the one port of Temporal's that checks tokens, so that the others can
stay on a closed network. For the UI, it has the browser ask for a token.`,
		Example: "  weir deploy temporal-proxy --temporal temporal:7233 --ui http://temporal-ui:8080",
		RunE: func(cmd *cobra.Command, _ []string) error {
			target, err := url.Parse(ui)
			if err != nil || checkURL("--ui", ui) != nil || frontend == "" {
				return usagef("give --temporal HOST:PORT, and --ui as an http:// or https:// URL")
			}
			clients, err := new(net.ListenConfig).Listen(cmd.Context(), "tcp", listen)
			if err != nil {
				return usagef("%w; choose another address with --listen-temporal", err)
			}
			defer clients.Close()
			server, err := a.open(cmd, options)
			if err != nil {
				return err
			}
			defer server.Close()
			server.Logger.InfoContext(cmd.Context(), "forwarding", "from", clients.Addr().String(), "to", frontend)
			go func() {
				for conn, err := clients.Accept(); err == nil; conn, err = clients.Accept() {
					go forward(cmd.Context(), server.Logger, conn, frontend)
				}
				server.Close() // The process ends, rather than serve half.
			}()
			return server.Serve(cmd.Context(), temporalauth.AskForToken(httputil.NewSingleHostReverseProxy(target)))
		},
	}
	options.Flags(cmd.Flags(), "127.0.0.1:8233")
	cmd.Flags().StringVar(&listen, "listen-temporal", "127.0.0.1:7233", "the `HOST:PORT` for Temporal's clients")
	cmd.Flags().StringVar(&frontend, "temporal", "", "the `HOST:PORT` of Temporal's frontend")
	cmd.Flags().StringVar(&ui, "ui", "", "the `URL` of the Temporal UI")
	return cmd
}

// forward copies both ways between a connection and an address, until either side ends.
func forward(ctx context.Context, logger *slog.Logger, from net.Conn, address string) {
	defer from.Close()
	to, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		logger.WarnContext(ctx, "Temporal cannot be reached", "error", err)
		return
	}
	go func() {
		defer to.Close()
		_, _ = io.Copy(to, from)
	}()
	_, _ = io.Copy(from, to)
}
