package yamlfile

import (
	"errors"
	"io"
	"regexp"
	"slices"
	"sort"
	"strings"

	"go.yaml.in/yaml/v3"
)

// The limits on a file. The last two count each alias as all that it stands for.
const (
	MaxSize     = 1 << 20
	maxDepth    = 64
	maxValues   = 200_000
	maxExpanded = 4 * MaxSize
)

var (
	lineBreak    = regexp.MustCompile("\r\n|[\r\n\u0085\u2028\u2029]")
	noBreakSpace = regexp.MustCompile(`^ *(-|[\w-]+:)?\x{a0}`)
	parserPrefix = regexp.MustCompile(`^yaml: (line \d+: )?`)
)

// parse returns the one document in text, or nil if it has been refused.
func parse(r *Report, text string, f Format) *yaml.Node {
	lines := lineBreak.Split(text, -1)
	documents, err := parseAll(text)
	switch {
	case err != nil:
		// The parser often blames the line where the enclosing block began. The
		// fault is in the first line with which the file fails in the same way.
		i := sort.Search(len(lines)-1, func(i int) bool {
			_, other := parseAll(strings.Join(lines[:i+1], "\n") + "\n")
			return other != nil && other.Error() == err.Error()
		})
		if j := slices.IndexFunc(lines[:i+1], noBreakSpace.MatchString); j >= 0 {
			i = j // Such a line reads as text, so the parser trips only on a later one.
		}
		r.atLine(i+1, "", "%s", explainSyntax(lines[i], parserPrefix.ReplaceAllString(err.Error(), "")))
	case len(documents) == 0:
		r.atLine(1, "", "the file is empty; %s", f.Empty)
	case len(documents) > 1:
		r.atLine(documents[1].Line, "", "a second document starts here; keep one %s in each file", f.Name)
	default:
		s := screener{Report: r}
		for _, line := range lines {
			s.lines = append(s.lines, []rune(line))
		}
		if s.visit(documents[0], 0) && len(r.problems) == 0 {
			return documents[0]
		}
	}
	return nil
}

// parseAll returns the first two documents that hold anything.
func parseAll(text string) ([]*yaml.Node, error) {
	var documents []*yaml.Node
	for decoder := yaml.NewDecoder(strings.NewReader(text)); len(documents) < 2; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		if root := document.Content[0]; !isNull(root) {
			documents = append(documents, root)
		}
	}
	return documents, nil
}

func explainSyntax(line, cause string) string {
	indent := line[:len(line)-len(strings.TrimLeft(line, " \t"))]
	switch {
	case strings.Contains(cause, "max depth"):
		return "the file is nested too deeply"
	case strings.Contains(indent, "\t"):
		return "this line is indented with a tab; YAML takes only spaces"
	case noBreakSpace.MatchString(line):
		return "this line has a no-break space, as pasted text may; use plain spaces"
	case strings.HasPrefix(line, "```"):
		return "this line is a Markdown fence; remove it"
	case strings.HasSuffix(strings.TrimSpace(line), ",") && !strings.Contains(cause, "','"):
		return "not valid YAML (" + cause + "); remove the trailing comma"
	case strings.Contains(line, "${") && strings.Contains(cause, "','"):
		return "not valid YAML (" + cause + `); inside [ ] or { }, write "${NAME}" in quotes`
	case strings.Contains(cause, "','") || strings.Contains(cause, "end of stream"):
		return "not valid YAML (" + cause + "); close each quote, [ and {"
	}
	return "not valid YAML (" + cause + `); check the indentation, and put quotes around text that holds ": " or starts with a symbol`
}

// A screener refuses a document that has a tag, or is past the limits once its
// aliases are expanded, so that nothing after it needs to mind them.
type screener struct {
	*Report
	lines         [][]rune
	values, bytes int
}

func (s *screener) visit(n *yaml.Node, depth int) bool {
	s.values, s.bytes = s.values+1, s.bytes+len(n.Value)
	switch {
	case depth > maxDepth:
		s.atLine(n.Line, "", "the file is nested deeper than the limit of %d levels, or an alias holds itself", maxDepth)
		return false
	case s.values > maxValues || s.bytes > maxExpanded:
		s.atLine(n.Line, "", "with its aliases expanded, the file is past the limit of %d values or %d MiB", maxValues, maxExpanded>>20)
		return false
	case n.Kind == yaml.AliasNode:
		return s.visit(n.Alias, depth+1)
	case s.tagged(n):
		s.atLine(n.Line, "", "YAML reads a leading ! as a tag, and Weir takes none; put the whole value in quotes")
	}
	for _, child := range n.Content {
		if !s.visit(child, depth+1) {
			return false
		}
	}
	return true
}

// tagged also looks at the source, since the parser drops a lone "!" without a
// trace, which would turn the condition "! done" into its opposite.
func (s *screener) tagged(n *yaml.Node) bool {
	if n.Style&yaml.TaggedStyle != 0 {
		return true
	}
	if n.Kind != yaml.ScalarNode || n.Line > len(s.lines) {
		return false
	}
	line, i := s.lines[n.Line-1], n.Column-1
	if n.Anchor != "" {
		i += len("&" + n.Anchor)
	}
	for i < len(line) && line[i] == ' ' {
		i++
	}
	return i < len(line) && line[i] == '!'
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.Tag == "!!null" }

func resolve(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}
