package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/app/serve"
	"github.com/weir/weir/internal/local"
	"github.com/weir/weir/security/authserver"
)

// authCommands is what the subcommands of weir auth share.
type authCommands struct {
	*app
	dir string
}

func authCommand(a *app) *cobra.Command {
	c := &authCommands{app: a}
	cmd := &cobra.Command{
		Use:   "auth",
		Short: "Run the auth service, and manage its keys and clients",
		Long:  "Run the auth service, and manage its keys and clients.\n\nA change applies at once to a service that is running on the same folder, as weir dev's is.",
		Example: `  weir auth keygen
  weir auth client add booking-agent --scope search:invoke
  weir auth serve`,
	}
	cmd.PersistentFlags().StringVar(&c.dir, "dir", "", "the service's `FOLDER` (default: auth, in the data folder)")
	client := &cobra.Command{Use: "client", Short: "Add and list the services and people that may get tokens", Example: "  weir auth client list"}
	client.AddCommand(c.addClient(), c.listClients())
	cmd.AddCommand(c.serve(), c.keygen(), c.rotate(), c.revoke(), c.printToken(), client, c.provider(), c.group())
	return cmd
}

// inFolder makes a RunE that has the service's folder.
func (c *authCommands) inFolder(run func(*cobra.Command, *authserver.Folder, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		folder, err := authserver.Open(cmp.Or(c.dir, local.FromEnv().Path("auth")))
		if err == nil {
			err = run(cmd, folder, args)
		}
		if errors.Is(err, authserver.ErrInvalid) {
			return usageError{err}
		}
		return err
	}
}

func (c *authCommands) serve() *cobra.Command {
	var options serve.Options
	var config authserver.Config
	cmd := &cobra.Command{
		Use: "serve", Args: cobra.NoArgs,
		Short:   "Issue tokens and grants until stopped",
		Example: "  weir auth serve --listen 0.0.0.0:8443 --tls-cert auth.crt --tls-key auth.key",
		RunE: c.inFolder(func(cmd *cobra.Command, folder *authserver.Folder, _ []string) error {
			server, err := c.open(cmd, options)
			if err != nil {
				return err
			}
			defer server.Close()
			config.Logger = server.Logger
			handler, err := authserver.NewHandler(folder, config)
			if err != nil {
				return err
			}
			return server.Serve(cmd.Context(), handler)
		}),
	}
	options.Flags(cmd.Flags(), "127.0.0.1:8081")
	cmd.Flags().StringVar(&config.URL, "url", "", "the `URL` at which clients reach it, for its metadata (default: that of each request)")
	cmd.Flags().StringVar(&config.API, "api", "", "the `URL` of the graphs' HTTP API, so that a client may ask for the resource URL/GRAPH")
	cmd.Flags().DurationVar(&config.TokenLifetime, "token-lifetime", 0, "how long tokens and grants last, from 1s to 1h (default 15m)")
	return cmd
}

func (c *authCommands) keygen() *cobra.Command {
	return &cobra.Command{
		Use: "keygen", Args: cobra.NoArgs,
		Short:   "Make the first signing key",
		Example: "  weir auth keygen",
		RunE: c.inFolder(func(_ *cobra.Command, folder *authserver.Folder, _ []string) error {
			kid, err := folder.GenerateKey()
			if err != nil {
				return err
			}
			return c.emit(map[string]string{"kid": kid}, func() { c.out.line("Made the key %s.", kid) })
		}),
	}
}

func (c *authCommands) rotate() *cobra.Command {
	return &cobra.Command{
		Use: "rotate", Args: cobra.NoArgs,
		Short:   "Replace the signing key, without refusing any valid token",
		Example: "  weir auth rotate",
		RunE: c.inFolder(func(_ *cobra.Command, folder *authserver.Folder, _ []string) error {
			kid, err := folder.Rotate()
			if err != nil {
				return err
			}
			return c.emit(map[string]string{"kid": kid}, func() {
				c.out.line("Published the key %s. It signs in a minute; the old key is withdrawn once its tokens have expired.", kid)
			})
		}),
	}
}

func (c *authCommands) revoke() *cobra.Command {
	var client, jti string
	cmd := &cobra.Command{
		Use: "revoke --client NAME | --token JTI", Args: cobra.NoArgs,
		Short:   "Revoke a client with all its tokens, or one token, grant or sign-in",
		Example: "  weir auth revoke --client booking-agent",
		RunE: c.inFolder(func(_ *cobra.Command, folder *authserver.Folder, _ []string) error {
			revoke := folder.RevokeToken
			if (client == "") == (jti == "") {
				return usagef("give either --client NAME or --token JTI")
			} else if client != "" {
				revoke = folder.RevokeClient
			}
			id := cmp.Or(client, jti)
			if err := revoke(id); err != nil {
				return err
			}
			return c.emit(map[string]string{"revoked": id}, func() { c.out.line("Revoked %s. Verifiers refuse it within 30 seconds.", id) })
		}),
	}
	cmd.Flags().StringVar(&client, "client", "", "the client's `NAME`")
	cmd.Flags().StringVar(&jti, "token", "", "the token's `JTI`, or a sign-in's reg, as the service logged it")
	return cmd
}

func (c *authCommands) addClient() *cobra.Command {
	var scopes, roles []string
	var clearance string
	cmd := &cobra.Command{
		Use: "add NAME --scope SCOPE...", Args: cobra.ExactArgs(1),
		Short: "Add a client, and print its secret this once",
		Example: `  weir auth client add shop --scope booking:invoke --clearance user_identity
  weir auth client add on-call --scope approvals:decide --clearance user_identity`,
		RunE: c.inFolder(func(_ *cobra.Command, folder *authserver.Folder, args []string) error {
			client := authserver.Client{ID: args[0], Roles: roles, Scopes: strings.Fields(strings.Join(scopes, " "))}
			if len(client.Scopes) == 0 {
				return usagef("give at least one --scope, such as search:invoke or approvals:decide")
			}
			if err := client.Clearance.UnmarshalText([]byte(clearance)); err != nil {
				return usagef("--clearance: %w", err)
			}
			secret, err := folder.AddClient(client)
			if err != nil {
				return err
			}
			return c.emit(struct {
				ID     string `json:"client_id"`
				Secret string `json:"client_secret"`
			}{client.ID, secret}, func() {
				c.log.line("Added %s. Keep its secret, which cannot be shown again:", client.ID)
				c.out.line("%s", secret)
			})
		}),
	}
	cmd.Flags().StringSliceVar(&scopes, "scope", nil, "a `SCOPE` that it may ask for; repeat it for more")
	cmd.Flags().StringSliceVar(&roles, "role", nil, "a `ROLE` in which it may decide; repeat it for more")
	cmd.Flags().StringVar(&clearance, "clearance", "public", "the highest `LEVEL` that it may read: public, private or user_identity")
	return cmd
}

func (c *authCommands) listClients() *cobra.Command {
	return &cobra.Command{
		Use: "list", Args: cobra.NoArgs,
		Short:   "List the clients",
		Example: "  weir auth client list --json",
		RunE: c.inFolder(func(_ *cobra.Command, folder *authserver.Folder, _ []string) error {
			clients, err := folder.Clients()
			if err != nil {
				return err
			}
			return c.emit(clients, func() {
				var rows [][]string
				for _, client := range clients {
					status := "active"
					if client.Revoked {
						status = "revoked"
					}
					rows = append(rows, []string{client.ID, status, fmt.Sprint(client.Clearance), strings.Join(client.Scopes, " "), strings.Join(client.Roles, " ")})
				}
				c.out.table([]string{"CLIENT", "STATUS", "CLEARANCE", "SCOPES", "ROLES"}, rows)
			})
		}),
	}
}
