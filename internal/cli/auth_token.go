package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weir/weir/security/token"
)

func (c *authCommands) printToken() *cobra.Command {
	var scopes []string
	cmd := &cobra.Command{
		Use: "token AUDIENCE", Args: cobra.ExactArgs(1),
		Short: "Print a token of yours, for a graph or for temporal",
		Example: `  weir auth token temporal --scope temporal:read
  curl -H "Authorization: Bearer $(weir auth token booking)" ...`,
		RunE: func(cmd *cobra.Command, args []string) error {
			source, err := approver(true)
			if errors.Is(err, errNoIdentity) {
				return usagef("a token needs weir login, or both WEIR_CLIENT_ID and WEIR_CLIENT_SECRET")
			} else if err != nil {
				return err
			}
			scopes = strings.Fields(strings.Join(scopes, " "))
			if err := checkScopes(cmd.Context(), source, scopes); err != nil {
				return err
			}
			raw, err := source.Token(cmd.Context(), args[0], scopes...)
			if err != nil {
				return err
			}
			return c.emit(map[string]string{"access_token": raw}, func() { c.out.line("%s", raw) })
		},
	}
	cmd.Flags().StringSliceVar(&scopes, "scope", nil, "a `SCOPE` to limit it to; repeat it for more (default: all that you have)")
	return cmd
}

// checkScopes fails if the user lacks a scope, which the auth service would just leave out of a person's token.
func checkScopes(ctx context.Context, source *token.Source, scopes []string) error {
	if len(scopes) == 0 {
		return nil
	}
	me, err := whoAmI(ctx, source)
	if err != nil {
		return err
	}
	for _, scope := range scopes {
		if !me.HasScope(scope) {
			return fmt.Errorf("%s does not have the scope %s, only %s", me.Subject, scope, orDash(me.Scopes...))
		}
	}
	return nil
}
