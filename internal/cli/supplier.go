package cli

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/app/serve"
	"github.com/weir/weir/internal/demo/supplier"
	"github.com/weir/weir/internal/local"
)

func supplierCommand(a *app) *cobra.Command {
	var options serve.Options
	var catalog string
	cmd := &cobra.Command{
		Use: "supplier", Args: cobra.NoArgs,
		Short:   "Run the sample supplier of hotels and flights",
		Long:    "Run the sample supplier of hotels and flights.\n\nIt accepts the tokens of WEIR_AUTH_URL, and keeps what it sells in supplier.db, in the data folder.",
		Example: "  WEIR_AUTH_URL=http://127.0.0.1:8081 weir supplier",
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, folder := cmd.Context(), local.FromEnv()
			server, err := a.open(cmd, options)
			if err != nil {
				return err
			}
			defer server.Close()
			verifier, err := verifierFor(ctx, server.Logger)
			if err != nil {
				return err
			} else if verifier == nil {
				return usagef("set WEIR_AUTH_URL to the auth service whose tokens the supplier accepts")
			}
			if err := os.MkdirAll(string(folder), 0o700); err != nil {
				return err
			}
			shop, err := supplier.Open(ctx, supplier.Config{Path: folder.Path("supplier.db"), CatalogFile: catalog, Logger: server.Logger})
			if err != nil {
				return err
			}
			defer shop.Close()
			return server.Serve(ctx, shop.Handler(verifier))
		},
	}
	options.Flags(cmd.Flags(), "127.0.0.1:8082")
	cmd.Flags().StringVar(&catalog, "catalog", "", "a JSON `FILE` that replaces the built-in catalogue")
	return cmd
}
