package cli

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/internal/text"
	"github.com/weir/weir/starter"
)

// maxSuggested is how many runs or approvals are considered for completion.
const maxSuggested = 1000

// completer completes a command's one argument. The client is nil if there is
// none to be had, and an error only means fewer suggestions.
func completer(list func(ctx context.Context, c *starter.Client, offer func(word, about string))) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, prefix string) (words []cobra.Completion, _ cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), 3*time.Second)
		defer cancel()
		c, err := starter.Dial(ctx)
		if err == nil {
			defer c.Close()
		}
		list(ctx, c, func(word, about string) {
			// Anyone who may start a run chooses its id, and a shell may expand what it is offered.
			if strings.HasPrefix(word, prefix) && plainWord.MatchString(word) {
				words = append(words, cobra.CompletionWithDesc(word, text.Visible(about)))
			}
		})
		return words, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
	}
}

var completeGraphs = completer(func(ctx context.Context, c *starter.Client, offer func(word, about string)) {
	for _, name := range graphNames(ctx, c) {
		offer(name, "")
	}
})

var (
	completeAnyRun  = completeRuns(func(starter.Status) bool { return true })
	completeOpenRun = completeRuns(func(s starter.Status) bool { return !s.Closed() })
)

func completeRuns(wanted func(starter.Status) bool) cobra.CompletionFunc {
	return completer(func(ctx context.Context, c *starter.Client, offer func(word, about string)) {
		if c == nil {
			return
		}
		runs, _ := c.Runs(ctx, starter.Filter{Page: starter.Page{Limit: maxSuggested}})
		for _, r := range runs {
			if wanted(r.Status) {
				offer(r.ID, r.Graph+", "+string(r.Status))
			}
		}
	})
}

// completeApprovals completes any number of ids, each once.
func completeApprovals(cmd *cobra.Command, given []string, prefix string) ([]cobra.Completion, cobra.ShellCompDirective) {
	return completer(func(ctx context.Context, c *starter.Client, offer func(word, about string)) {
		if c == nil {
			return
		}
		pending, _ := store.Of(c).Pending(ctx, "", store.Page{Limit: maxSuggested})
		for _, a := range pending {
			if !slices.Contains(given, a.Doc.ID) {
				offer(a.Doc.ID, a.Doc.Tool+" in "+a.Doc.Graph)
			}
		}
	})(cmd, nil, prefix)
}
