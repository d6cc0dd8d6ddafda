package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/user"
	"slices"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/security/token"
	"github.com/weir/weir/starter"
)

func approvalsCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "approvals [RUN]",
		Short: "List the calls that wait for a decision, with their arguments and why",
		Example: `  weir approvals
  weir approvals trip-1 --json`,
		Args:              takes("[RUN]"),
		ValidArgsFunction: completeOpenRun,
	}
	page := addPaging(cmd)
	cmd.RunE = withClient(func(ctx context.Context, c *starter.Client, args []string) error {
		requested := page.request(a)
		approvals, err := c.Approvals(ctx, first(args), requested)
		if err != nil {
			return err
		}
		approvals, more := cut(approvals, requested)
		defer page.sayMore(a, more)
		if a.json {
			return a.out.json(approvals, "  ")
		}
		if len(approvals) == 0 {
			a.log.line("No call is waiting for a decision.")
		}
		return a.out.approvals(approvals)
	})
	return cmd
}

func (p *printer) approvals(approvals []starter.Approval) error {
	at, _ := endpoints()
	for _, approval := range approvals {
		if err := errors.Join(p.approval(approval), p.howToDecide(approval, at)); err != nil {
			return err
		}
	}
	return nil
}

func decideCommand(approve bool, verb, short string) func(*app) *cobra.Command {
	return func(a *app) *cobra.Command {
		var by, note, reason string
		cmd := &cobra.Command{
			Use:   verb + " ID...",
			Short: short,
			Long: short + `. Each ID is an approval's, as weir approvals lists it.

Given several, it shows each and decides it on its own, with the same note. If
one ID is unknown, none is decided.

After weir login, or with WEIR_CLIENT_ID and WEIR_CLIENT_SECRET set, the auth
service signs the decision, and the audit log has your name as verified.`,
			Example: "  weir " + verb + ` ID --note "asked the guest"` + "\n  weir " + verb + " ID1 ID2 ID3",
			Args: func(cmd *cobra.Command, args []string) error {
				return takes(slices.Repeat([]string{"ID"}, max(1, len(args)))...)(cmd, args)
			},
			ValidArgsFunction: completeApprovals,
			RunE: withClient(func(ctx context.Context, c *starter.Client, ids []string) error {
				return a.decideAll(ctx, c, ids, decision{approve: approve, by: cmp.Or(by, username()), note: note, reason: reason})
			}),
		}
		cmd.Flags().StringVar(&note, "note", "", "a remark for the audit log; it also stays in Temporal's history")
		cmd.Flags().StringVar(&by, "by", "", "who decides, unless the decision is signed (default: your user name)")
		if !approve {
			cmd.Example += "\n" + `  weir deny ID --reason "at most 40 euros"`
			cmd.Flags().StringVar(&reason, "reason", "", "tells the agent why, so that it can try something else; it stays out of history")
		}
		return cmd
	}
}

// decideAll sends the same decision to each approval. One that fails does not stop the rest.
func (a *app) decideAll(ctx context.Context, c *starter.Client, ids []string, d decision) error {
	var approvals []starter.Approval
	for i, id := range ids {
		if slices.Contains(ids[:i], id) {
			continue
		}
		approval, err := c.Approval(ctx, id)
		if err != nil {
			return err
		}
		approvals = append(approvals, approval)
	}
	if len(approvals) == 1 {
		err := a.decideOne(ctx, c, approvals[0], d)
		if err == nil && !a.json {
			a.log.line("To follow the run: %s", shell("weir", "show", approvals[0].Run, "--wait"))
		}
		return err
	}
	var failures []error
	for _, approval := range approvals {
		if !a.json {
			if err := a.out.approval(approval); err != nil {
				return err
			}
		}
		if err := a.decideOne(ctx, c, approval, d); err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", approval.ID, err))
		}
	}
	if len(failures) > 0 {
		return fmt.Errorf("the decision is confirmed for %d of %d approvals, and not for:\n%w", len(approvals)-len(failures), len(approvals), errors.Join(failures...))
	}
	return nil
}

// decideOne sends a decision, and prints what became of the approval.
func (a *app) decideOne(ctx context.Context, c *starter.Client, approval starter.Approval, d decision) error {
	if approval.Status == string(wire.Pending) {
		a.sayIfUnhosted(ctx, c, approval.Graph, "the decision")
	}
	if err := decide(ctx, c, approval, d); err != nil {
		return err
	}
	approval, err := c.Approval(ctx, approval.ID)
	if err != nil {
		return err
	}
	return a.emit(approval, func() { a.out.line("%s", decided(approval)) })
}

type decision struct {
	approve  bool
	by, note string
	// reason is for the agent whose call is denied.
	reason string
	// automatic says that no person made it, so it is signed only if the graph demands that.
	automatic bool
}

// decide sends a decision, with a grant if there is an approver to get one as.
func decide(ctx context.Context, c *starter.Client, approval starter.Approval, d decision) error {
	options := []starter.DecideOption{starter.By(d.by), starter.Note(d.note)}
	sign := approval.Status == string(wire.Pending) && (approval.Signed || !d.automatic)
	if _, _, err := c.Temporal(); err == nil && sign { // Otherwise the client has the better message.
		source, err := approver(approval.Signed)
		if err != nil {
			return err
		}
		if source != nil {
			grant, err := source.Grant(ctx, token.Decision{Run: approval.Run, Approval: approval.ID, Approve: d.approve})
			if err != nil {
				return fmt.Errorf("nothing was decided, since the auth service gave no grant (an approver needs the scope %s): %w", token.ScopeDecide, err)
			}
			options = append(options, starter.Grant(grant))
		}
	}
	if d.approve {
		return c.Approve(ctx, approval.ID, options...)
	}
	return c.Deny(ctx, approval.ID, append(options, starter.Reason(d.reason))...)
}

func username() string {
	if u, err := user.Current(); err == nil {
		return u.Username
	}
	return "weir"
}
