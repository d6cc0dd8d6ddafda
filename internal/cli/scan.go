package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weir/weir/security/guard"
)

const maxScanned = 256 << 20

// A finding is a passage of a file. Its line counts from 1.
type finding struct {
	Line int    `json:"line"`
	Rule string `json:"rule"`
	Text string `json:"text"`
}

func scanCommand(a *app) *cobra.Command {
	var byLine bool
	cmd := &cobra.Command{
		Use:   "scan FILE",
		Short: "Look for injected instructions in a text file",
		Long: `Look for injected instructions in a text file, or with - in standard input.

The file is one text, in which each rule reports its first eight matches. With
--lines, each line is a text of its own. Findings do not change the exit status.
The scanner is a heuristic: that it finds nothing proves nothing.`,
		Example: `  weir scan issue.md
  weir scan --lines reviews.txt --json`,
		Args: takes("FILE"),
		RunE: func(_ *cobra.Command, args []string) error {
			data, err := readFile(args[0], maxScanned)
			if err != nil {
				return usageError{err}
			}
			findings := scanText(string(data), byLine)
			return a.emit(findings, func() {
				for _, f := range findings {
					a.out.line("%s:%d: %s: %s", args[0], f.Line, a.out.paint(red, f.Rule), f.Text)
				}
				a.log.line("%s.", count(len(findings), "finding"))
			})
		},
	}
	cmd.Flags().BoolVar(&byLine, "lines", false, "scan each line by itself")
	return cmd
}

func scanText(content string, byLine bool) (findings []finding) {
	texts := slices.Values([]string{content})
	if byLine {
		texts = strings.Lines(content)
	}
	line := 1
	for text := range texts {
		counted := 0
		for _, f := range guard.Scan(text) {
			line, counted = line+strings.Count(text[counted:f.Start], "\n"), f.Start
			findings = append(findings, finding{line, f.Rule, text[f.Start:f.End]})
		}
		line += strings.Count(text[counted:], "\n")
	}
	return findings
}
