package yamlgraph

import (
	_ "embed"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/template"

	"github.com/weir/weir/internal/adapter/mcpclient"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/text"
)

const (
	// serverName is what a new graph calls its server.
	serverName = "server"
	// maxOffered leaves room for the built-in tools under OpenAI's limit of 128.
	maxOffered = 120
	// A comment quotes so many characters of a server's, in lines of about so many.
	maxQuoted, lineWidth = 300, 100
)

//go:embed draft.yaml.tmpl
var draftSource string

var draftTemplate = template.Must(template.New("").Funcs(template.FuncMap{
	"scalar": scalar, "quoted": quoted, "join": strings.Join,
	"verbatim": func(s string) string { return scalar(strings.ReplaceAll(s, "${", "$${")) },
}).Parse(draftSource))

// A draft is what [Init] writes a graph from.
type draft struct {
	Name    string
	Server  Server
	Tools   []draftTool
	LeftOut []string

	taken map[string]bool
}

type draftTool struct {
	// Key is the graph's name for it. Name, Signature and Description are the server's text.
	Key, Name, Signature, Description string
	Hints                             mcpclient.Hints
}

var foreignToNames = regexp.MustCompile(`[^A-Za-z0-9_-]+`)

func (d *draft) add(name, description string, input *spec.Schema, hints mcpclient.Hints) {
	if d.taken == nil {
		d.taken = map[string]bool{spec.InspectTool: true, spec.QuarantineTool: true}
	}
	stem := fmt.Sprintf("%.64s", foreignToNames.ReplaceAllString(name, "_"))
	if !spec.ValidName(stem) {
		stem = fmt.Sprintf("tool_%.59s", stem)
	}
	key := stem
	for i := 2; d.taken[key]; i++ {
		key = fmt.Sprintf("%.58s_%d", stem, i)
	}
	d.taken[key] = true

	arguments := slices.Clone(input.Required())
	for _, field := range input.Fields() {
		if !slices.Contains(input.Required(), field) {
			arguments = append(arguments, field+"?")
		}
	}
	d.Tools = append(d.Tools, draftTool{key, name, name + "(" + strings.Join(arguments, ", ") + ")", description, hints})
}

// Offered returns the tools that the agent gets.
func (d *draft) Offered() []draftTool { return d.Tools[:min(len(d.Tools), maxOffered)] }

func (d *draft) text() string {
	var out strings.Builder
	if err := draftTemplate.Execute(&out, d); err != nil {
		panic(err) // The template is fixed, and none of its functions can fail.
	}
	return out.String()
}

var (
	plainScalar = regexp.MustCompile(`^[A-Za-z][\w./-]*$`)
	keyword     = regexp.MustCompile(`(?i)^(null|true|false|yes|no|on|off|y|n)$`)
)

// scalar returns YAML that is read as the text s. Go's escapes are all YAML's too.
func scalar(s string) string {
	if plainScalar.MatchString(s) && !keyword.MatchString(s) {
		return s
	}
	return strconv.QuoteToASCII(s)
}

// quoted returns a server's text as comment lines that can pass for nothing else.
func quoted(s string) string {
	s = strings.Join(strings.Fields(s), " ")
	if start := fmt.Sprintf("%.*s", maxQuoted, s); start != s {
		s = start + "…"
	}
	var out strings.Builder
	width := lineWidth
	for word := range strings.FieldsSeq(text.Visible(s)) {
		if width += 1 + len(word); width > lineWidth {
			out.WriteString("\n  # >")
			width = 1 + len(word)
		}
		out.WriteString(" " + word)
	}
	return out.String()
}
