package cli

import (
	"errors"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/text"
	"github.com/weir/weir/worker"
)

// addLimitFlags adds the flags that bound what is kept, and what a caller may start.
func addLimitFlags(cmd *cobra.Command, retention *time.Duration, limits *worker.CallerLimits) {
	cmd.Flags().Func("retention", "erase a run's content this `AGE` after it has ended, such as 30d; the audit log stays (default: never)", func(s string) error {
		age, ok := text.ParseDuration(s)
		if *retention = age; !ok || age == 0 {
			return errors.New("give an age above zero, such as 90m, 24h or 30d")
		}
		return nil
	})
	limit := func(into *int, name, usage string) {
		cmd.Flags().Func(name, usage+" (default: no limit)", func(s string) (err error) {
			if *into, err = strconv.Atoi(s); err != nil || *into < 1 {
				return errors.New("give a whole number above zero")
			}
			return nil
		})
	}
	limit(&limits.StartsPerMinute, "max-starts-per-minute", "let each HTTP caller start `N` runs of a graph in a minute")
	limit(&limits.OpenRuns, "max-open-runs", "let each HTTP caller have `N` open runs of a graph")
}
