package cli

import (
	"cmp"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/text"
	"github.com/weir/weir/starter"
)

// takes requires the named arguments. A name in brackets may be left out.
func takes(names ...string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) > len(names) {
			return usagef("%q is one argument too many; quote a value that has spaces", args[len(names)])
		}
		for i, name := range names {
			if i >= len(args) && !strings.HasPrefix(name, "[") {
				return usagef("%s is missing", name)
			} else if i < len(args) && args[i] == "" { // A script's unset variable must not mean "all".
				return usagef("%s is empty", strings.Trim(name, "[]"))
			}
		}
		return nil
	}
}

// first returns the argument of a command that takes at most one.
func first(args []string) string { return cmp.Or(args...) }

// readArgument returns a flag's value or, if that is @FILE, what the file holds.
func readArgument(flag, value string, limit int64) ([]byte, error) {
	if path, ok := strings.CutPrefix(value, "@"); ok {
		data, err := readFile(path, limit)
		if err != nil {
			return nil, usagef("%s: %w", flag, err)
		}
		return data, nil
	}
	if strings.HasSuffix(value, ".json") {
		return nil, usagef("%s takes JSON; to read a file, write %s", flag, shell(flag, "@"+value))
	}
	return []byte(value), nil
}

// readFile reads a text file or, for "-", standard input.
func readFile(path string, limit int64) ([]byte, error) {
	if path == "-" {
		return text.Read(os.Stdin, limit)
	}
	return text.ReadFile(path, limit)
}

// parseSince reads an age, a date or a time. Without a zone, those are local.
func parseSince(s string, now time.Time) (time.Time, error) {
	if age, ok := text.ParseDuration(s); ok {
		return now.Add(-age), nil
	}
	for _, layout := range []string{time.RFC3339, time.DateTime, "2006-01-02T15:04:05", time.DateOnly} {
		if t, err := time.ParseInLocation(layout, s, now.Location()); err == nil {
			return t, nil
		}
	}
	return time.Time{}, usagef("--since %q is not an age (90m, 24h, 7d), a date (2030-01-31) or a time (2030-01-31T09:00:00Z)", s)
}

// paging is the --limit and --offset of a list.
type paging struct {
	cmd           *cobra.Command
	limit, offset uint32
}

func addPaging(cmd *cobra.Command) *paging {
	p := &paging{cmd: cmd}
	cmd.Flags().Uint32Var(&p.limit, "limit", 50, "list at most this many; 0 means all, which is the default with --json")
	cmd.Flags().Uint32Var(&p.offset, "offset", 0, "skip this many")
	return p
}

// request asks for one more than is to be shown, by which [cut] knows that there are more.
func (p *paging) request(a *app) starter.Page {
	if p.limit == 0 || a.json && !p.cmd.Flags().Changed("limit") {
		return starter.Page{Offset: int(p.offset)}
	}
	return starter.Page{Offset: int(p.offset), Limit: int(p.limit) + 1}
}

func cut[T any](list []T, requested starter.Page) (_ []T, more bool) {
	if requested.Limit == 0 || len(list) < requested.Limit {
		return list, false
	}
	return list[:requested.Limit-1], true
}

func (p *paging) sayMore(a *app, more bool) {
	if more {
		a.log.line("\nThere are more: add --offset %d for the next ones, or --limit 0 for all.", int(p.offset)+int(p.limit))
	}
}
