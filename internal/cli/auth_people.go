package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/local"
	"github.com/weir/weir/security/authserver"
)

func (c *authCommands) provider() *cobra.Command {
	var p authserver.Provider
	set := &cobra.Command{
		Use: "set ISSUER --client-id ID", Args: cobra.ExactArgs(1),
		Short: "Let people sign in through an OpenID Connect provider",
		Long: `Let people sign in through an OpenID Connect provider.

Register a client there, with the redirect URIs INBOX/signin/callback and, for weir
login, http://127.0.0.1:8250/callback. Put its secret in WEIR_OIDC_CLIENT_SECRET.`,
		Example: "  WEIR_OIDC_CLIENT_SECRET_FILE=secret.txt weir auth provider set https://id.example.com --client-id weir",
		RunE: c.inFolder(func(_ *cobra.Command, folder *authserver.Folder, args []string) (err error) {
			if p.ClientSecret, err = local.Setting("WEIR_OIDC_CLIENT_SECRET"); err != nil {
				return usageError{err}
			} else if p.ClientID == "" || p.ClientSecret == "" {
				return usagef("give --client-id, and the client's secret in WEIR_OIDC_CLIENT_SECRET or WEIR_OIDC_CLIENT_SECRET_FILE")
			}
			p.Issuer = args[0]
			if err := folder.SetProvider(p); err != nil {
				return err
			}
			return c.emit(map[string]string{"issuer": p.Issuer}, func() {
				c.out.line("People sign in through %s. Say what their groups may do with weir auth group set.", p.Issuer)
			})
		}),
	}
	set.Flags().StringVar(&p.ClientID, "client-id", "", "the `ID` of the client that you registered there")
	set.Flags().StringSliceVar(&p.Scopes, "scope", nil, "a `SCOPE` to ask of it, beside openid (default: email, profile, groups and offline_access)")
	set.Flags().StringVar(&p.GroupsClaim, "groups-claim", "groups", "the `CLAIM` that lists a person's groups")

	cmd := &cobra.Command{Use: "provider", Short: "Set up single sign-on", Example: set.Example}
	cmd.AddCommand(set, &cobra.Command{
		Use: "remove", Args: cobra.NoArgs,
		Short:   "End every person's sign-in, and allow no more",
		Example: "  weir auth provider remove",
		RunE: c.inFolder(func(_ *cobra.Command, folder *authserver.Folder, _ []string) error {
			if err := folder.RemoveProvider(); err != nil {
				return err
			}
			return c.emit(map[string]string{"removed": "provider"}, func() { c.out.line("Nobody can sign in now. People's tokens end within five minutes.") })
		}),
	})
	return cmd
}

func (c *authCommands) group() *cobra.Command {
	var g authserver.Group
	var clearance string
	set := &cobra.Command{
		Use: "set NAME", Args: cobra.ExactArgs(1),
		Short:   "Say what the members of one of the provider's groups may do, in place of what they could",
		Example: "  weir auth group set finance-team --scope approvals:decide --role finance --clearance private",
		RunE: c.inFolder(func(_ *cobra.Command, folder *authserver.Folder, args []string) error {
			if err := g.Clearance.UnmarshalText([]byte(clearance)); err != nil {
				return usagef("--clearance: %w", err)
			}
			g.Name, g.Scopes = args[0], strings.Fields(strings.Join(g.Scopes, " "))
			if err := folder.SetGroup(g); err != nil {
				return err
			}
			return c.emit(g, func() { c.groupTable(g) })
		}),
	}
	set.Flags().StringSliceVar(&g.Scopes, "scope", nil, "a `SCOPE` that they have; repeat it for more")
	set.Flags().StringSliceVar(&g.Roles, "role", nil, "a `ROLE` in which they may decide; repeat it for more")
	set.Flags().StringVar(&clearance, "clearance", "public", "the highest `LEVEL` that they may read: public, private or user_identity")

	cmd := &cobra.Command{Use: "group", Short: "Give scopes, roles and clearance to those who sign in", Example: set.Example}
	cmd.AddCommand(set, &cobra.Command{
		Use: "list", Args: cobra.NoArgs,
		Short:   "List the groups",
		Example: "  weir auth group list --json",
		RunE: c.inFolder(func(_ *cobra.Command, folder *authserver.Folder, _ []string) error {
			groups, err := folder.Groups()
			if err != nil {
				return err
			}
			return c.emit(groups, func() { c.groupTable(groups...) })
		}),
	}, &cobra.Command{
		Use: "remove NAME", Args: cobra.ExactArgs(1),
		Short:   "Take away all that a group gives",
		Example: "  weir auth group remove finance-team",
		RunE: c.inFolder(func(_ *cobra.Command, folder *authserver.Folder, args []string) error {
			if err := folder.RemoveGroup(args[0]); err != nil {
				return err
			}
			return c.emit(map[string]string{"removed": args[0]}, func() { c.out.line("Removed %s. Its members lose what it gave within five minutes.", args[0]) })
		}),
	})
	return cmd
}

func (c *authCommands) groupTable(groups ...authserver.Group) {
	var rows [][]string
	for _, g := range groups {
		rows = append(rows, []string{g.Name, g.Clearance.String(), orDash(g.Scopes...), orDash(g.Roles...)})
	}
	c.out.table([]string{"GROUP", "CLEARANCE", "SCOPES", "ROLES"}, rows)
}
