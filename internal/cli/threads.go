package cli

import (
	"context"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/weir/weir/starter"
)

func threadsCommand(a *app) *cobra.Command {
	var graph string
	cmd := &cobra.Command{
		Use:   "threads [THREAD]",
		Short: "List threads, or the messages of one",
		Long: `List threads, the last used first, or the messages of one, in order.

A thread is given by its name or, if several graphs or callers use that name, by its key.`,
		Example: `  weir threads --graph travel
  weir threads lisbon`,
		Args: takes("[THREAD]"),
	}
	page := addPaging(cmd)
	cmd.RunE = withClient(func(ctx context.Context, c *starter.Client, args []string) error {
		if len(args) == 0 {
			return a.listThreads(ctx, c, graph, page)
		} else if graph != "" {
			return usagef("give either a thread or --graph")
		}
		return a.showThread(ctx, c, args[0], page)
	})
	cmd.Flags().StringVar(&graph, "graph", "", "only threads of this graph")
	_ = cmd.RegisterFlagCompletionFunc("graph", completeGraphs)
	return cmd
}

func (a *app) listThreads(ctx context.Context, c *starter.Client, graph string, page *paging) error {
	threads, err := c.Threads(ctx, graph, page.request(a))
	if err != nil {
		return err
	}
	threads, more := cut(threads, page.request(a))
	defer page.sayMore(a, more)
	return a.emit(threads, func() {
		var rows [][]string
		for _, t := range threads {
			rows = append(rows, []string{t.Name, t.Graph, orDash(t.Caller), strconv.Itoa(t.Messages), when(t.Updated), t.Key})
		}
		if rows == nil {
			a.log.line("No threads.")
			return
		}
		a.out.table([]string{"THREAD", "GRAPH", "CALLER", "MESSAGES", "LAST USED", "KEY"}, rows)
	})
}

func (a *app) showThread(ctx context.Context, c *starter.Client, name string, page *paging) error {
	t, err := c.Thread(ctx, name)
	if err != nil {
		return err
	}
	messages, err := c.Messages(ctx, t, page.request(a))
	if err != nil {
		return err
	}
	messages, more := cut(messages, page.request(a))
	defer page.sayMore(a, more)
	whole := struct {
		Thread   starter.Thread    `json:"thread"`
		Messages []starter.Message `json:"messages"`
	}{t, messages}
	return a.emit(whole, func() {
		a.out.line("Thread   %s\nGraph    %s\nCaller   %s\nKey      %s", t.Name, t.Graph, orDash(t.Caller), t.Key)
		for _, m := range messages {
			status := a.out.status(m.Run.Status)
			if m.Run.Queued {
				status = a.out.paint(dim, "queued")
			}
			a.out.line("\n%d. %s  %s  %s\n   > %s", m.Seq, m.Run.ID, status, a.out.label(m.Run.Label), string(m.Input))
			if m.Run.Error != nil {
				a.out.line("   %s", m.Run.Error.Message)
			} else if m.Run.Output != nil {
				a.out.line("   < %s", string(m.Run.Output))
			}
		}
	})
}
