package yamlgraph

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/yamlfile"
)

// wantProblems wants one line of err for each pattern.
func wantProblems(t *testing.T, err error, patterns ...string) {
	t.Helper()
	lines := strings.Split(fmt.Sprint(err), "\n")
	for i, pattern := range patterns {
		if len(lines) != len(patterns) || !regexp.MustCompile(pattern).MatchString(lines[i]) {
			t.Errorf("got\n%.2000v\nwant\n%s", err, strings.Join(patterns, "\n"))
			return
		}
	}
}

const small = `graph: g
input:
  integrity: trusted
mcp:
  s: {command: [s]}
tools:
  t:
    mcp: s
    idempotent: true
nodes:
  a:
    tool: t
    literals: {v: 1}
  b:
    agent:
      instructions: Résume ça.
      tools: [t]
    input: {x: a}
edges:
  - from: a
    to: b
    if: a.ok
`

func TestEachFaultIsNamedOnceOnItsLine(t *testing.T) {
	for _, c := range [][3]string{
		{small, "", `g.yaml:1: the file is empty`},
		{small, "# nothing\n---\n", `:1: the file is empty`},
		{small, "just text", `:1: expected keys with values`},
		{small, small + "---\n" + small, `:24: a second document`},
		{"graph: g", "graph: my graph", `:1: graph: the name "my graph" must be`},
		{small, "```yaml\n" + small + "```\n", `:1: .*Markdown fence`},
		{"graph: g", "graph:\u00a0g", `:1: .*no-break space`},
		{"graph: g\n", "", `:1: graph: it is required`},
		{"graph: g", "graph: g\ngraph: h", `:2: duplicate key "graph", first on line 1`},
		{"graph: g", "graph: g\n\"\\e[2J\": 1", `:2: \\x1b\[2J: unknown key`},
		{"graph: g", "graph: g\nsecurity: {block_on_violation: true}", `:2: .*write on_violation: block`},
		{"graph: g", "graph: g\nsecurity: {approval_expiry: 3 days}", `:2: .*not a duration`},
		{"graph: g", "graph: g\nlimits: {turns: 0}", `:2: limits.turns: .*at least 1`},
		{"graph: g", "graph: g\nlimits: {cost: 0}", `:2: limits.cost: .*more than 0`},
		{"graph: g", "graph: g\noutput: c", `:2: output: there is no node "c"`},
		{"input:\n  integrity: trusted\n", "", `:1: input: it is required; write input: \{integrity: trusted\}`},
		{"graph: g", "graph: g\nmodels: {local: {name: m}}", `:2: models.local: no agent names it.*write model: local`},
		{"tools: [t]\n    input: {x: a}", "model: m\nmodels: {m: {name: m, base_url: 'localhost:11434'}}", `:18: models.m: the base URL must start with http`},
		{"tools: [t]\n    input: {x: a}", "model: m\nmodels: {m: {name: m, api_key: $OPENAI_API_KEY}}", `:18: models.m.api_key: a variable needs braces`},
		{"command: [s]", "url: 'https://s.example', headers: {Authorization: Bearer $TOKEN}", `:5: .*a variable needs braces`},
		{"[s]", "[s], args: [-y]", `:5: mcp.s.args: arguments follow the program`},
		{"integrity: trusted", "integrety: trusted", `:3: .*did you mean "integrity"`},
		{"integrity: trusted", "integrity: yes", `:3: .*use one of trusted, untrusted`},
		{"integrity: trusted", "integrity: trusted,", `:3: .*trailing comma`},
		{"trusted", "trusted\n  schema: {type: object, requried: [a]}", `:4: .*did you mean "required"`}, //nolint:misspell // That is the mistake under test.
		{"trusted", "trusted\n  schema:\n    properties:\n      a: {type: strng}", `:6: .*did you mean "string"`},
		{"trusted", "trusted\n  schema: {required: a}", `:4: input.schema: it is not a JSON Schema`},
		{"trusted", "trusted\n  labels: {a: {integrity: trusted}}", `:4: .*does nothing`},
		{"trusted", "trusted\n  scan: ['a[0]']", `:4: .*not a path`},
		{"[s]", "s --flag", `:5: mcp.s.command: it must be a list`},
		{"[s]", "[s], url: x", `:5: .*either a command or a url`},
		{"[s]", "[s, ${DIR}]", `:5: .*write "\$\{NAME\}" in quotes`},
		{"[s]", `[s, "${DIR:-x}"]`, `:5: .*with no default`},
		{"[s]}", "[s]},", `:5: .*trailing comma`},
		{"mcp: s", "mcp: z", `:8: .*no "z" under mcp`},
		{"mcp: s", "graph: other", `:7: tools.t.schema: it is required`},
		{"    idempotent", "\tidempotent", `:9: .*tab`},
		{"    idempotent", "   idempotent", `:9: .*indentation`},
		{"idempotent: true", "idempotent: maybe", `:9: .*true or false`},
		{"idempotent: true", "check:", `:9: .*no value`},
		{"idempotent: true", "check: args.v < 5", `:9: .*must give allow\(\)`},
		{"idempotent: true", "check: 'inpt.v ? allow() : allow()'", `:9: .*no "inpt" to read`},
		{"idempotent: true", "attempts: 3", `:7: .*only an idempotent tool`},
		{"idempotent: true", "compensate: {name: u, input: {a: input.a}}", `:9: .*only args and result`},
		{"tool: t", "tool: tt", `:12: .*did you mean "t"`},
		{"tool: t", "tool: t\n    call: t2", `:11: .*exactly one of`},
		{"{v: 1}", "{v: 007}", `:13: .*text or a number`},
		{"{v: 1}", "{v: '${HOME}'}", `:13: .*works only under mcp`},
		{"Résume ça.", "Use ${HOME}.", `:16: .*write \$\$\{`},
		{"Résume ça.", "Do this: now", `:16: .*put quotes around`},
		{"Résume ça.", "R\xe9sume", `line 16 is not UTF-8`},
		{"Résume ça.", `"Go`, `:16: .*close each quote`},
		{"tools: [t]", "quarantine_chat_client: m", `:17: .*write quarantine_model`},
		{"tools: [t]", "model: m", `:17: .*no "m" under models`},
		{"{x: a}", "{x: Hello there}", `:18: .*a constant goes under literals`},
		{"{x: a}", "{x: b}", `:18: .*does not come before`},
		{"to: b", "to: b\n    on_error: true", `:20: .*neither if nor loop`},
		{"a.ok", "!a.ok", `:22: .*put the whole value in quotes`},
		{"a.ok", "! a.ok", `:22: .*put the whole value in quotes`},
		{"a.ok", "&c ! a.ok", `:22: .*put the whole value in quotes`},
		{"a.ok", "''", `:22: .*not valid CEL`},
		{"a.ok", "a.n = 1", `:22: .*not valid CEL at character 5`},
		{"a.ok", "inpt.ok", `:22: .*did you mean "input"`},
		{"a.ok", "size(a)", `:22: .*true or false`},
		{"a.ok", "a.s.matches('(')", `:22: .*not valid CEL`},
		{"a.ok", "b == ''", `:2\d: .*b does not come before`},
	} {
		t.Run(c[2], func(t *testing.T) {
			_, err := try(t, strings.Replace(small, c[0], c[1], 1), Offline())
			wantProblems(t, err, c[2])
		})
	}
}

func TestFaultsComeTogether(t *testing.T) {
	source := strings.NewReplacer("idempotent", "idempotant", "[t]", "[u]", "a.ok", "a.ok &&", "[s]", `[s, "${WEIR_UNSET}"]`).Replace(small)
	_, err := try(t, source)
	wantProblems(t, err, `:5: .*WEIR_UNSET is not set`, `:9: .*"idempotent"`, `:17: .*no tool "u"`, `:22: .*not valid CEL`)
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	read := func(source string) string {
		g := spec.Of(load(t, source, Offline()))
		g.FileDigest = "" // It stands for the text, and not for what that means.
		return string(must(json.Marshal(g)))
	}
	want := read(small)
	utf16 := "\xff\xfe"
	for _, r := range small {
		utf16 += string([]byte{byte(r), byte(r >> 8)})
	}
	for name, source := range map[string]string{
		"BOM":            "\ufeff" + small,
		"UTF-16":         utf16,
		"CRLF":           strings.ReplaceAll(small, "\n", "\r\n"),
		"blank lines":    strings.ReplaceAll(small, "\n", "  \n\n"),
		"markers":        "---\n" + small + "---\n",
		"yes":            strings.Replace(small, "true", "Yes", 1),
		"trailing comma": strings.Replace(small, "[t]", "[t,]", 1),
		"merge":          strings.Replace(small, "mcp: s", "<<: {mcp: s, idempotent: false}", 1),
	} {
		if got := read(source); got != want {
			t.Errorf("%s gave\n%s\nwant\n%s", name, got, want)
		}
	}
	for literal, want := range map[string]string{
		"2026-03-01": `"2026-03-01"`, "no": `"no"`, "True": "true", "1.10": "1.10", "'5'": `"5"`, "~": "null", "12:30": `"12:30"`,
		"12345678901234567890123": "12345678901234567890123", "[é, {1: a}]": `["é",{"1":"a"}]`,
	} {
		g := spec.Of(load(t, strings.Replace(small, "{v: 1}", "{v: "+literal+"}", 1), Offline()))
		if got := string(g.Node("a").Inputs["v"].Literal); got != want {
			t.Errorf("%s was read as %s, want %s", literal, got, want)
		}
	}
}

func TestBombsAreRefused(t *testing.T) {
	laughs := "a0: &a0 [x, x]\n"
	for i := 1; i < 25; i++ {
		laughs += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d, *a%[2]d]\n", i, i-1)
	}
	for source, want := range map[string]string{
		strings.Repeat("# padding\n", 110_000): "larger than the limit",
		"a: " + strings.Repeat("[", 500_000):   "nested too deeply",
		strings.Repeat("- ", 100) + "x":        "limit of 64 levels",
		"a: &a [*a]":                           "alias holds itself",
		laughs:                                 "past the limit",
		small + "    x: &x {<<: *x}":           "alias holds itself",
		"a: &a " + strings.Repeat("x", 900_000) + "\nb: [*a, *a, *a, *a, *a]":     "past the limit",
		strings.Replace(small, "a.ok", strings.Repeat("a.ok || ", 600)+"true", 1): "size exceeds limit",
	} {
		_, err := try(t, source, Offline())
		wantProblems(t, err, want)
	}
	var unknown strings.Builder
	for i := range 50_000 {
		fmt.Fprintf(&unknown, "key%d: 1\n", i)
	}
	if _, err := try(t, small+unknown.String(), Offline()); strings.Count(fmt.Sprint(err), "\n") != yamlfile.MaxProblems {
		t.Errorf("50,000 faults gave %.500v", err)
	}
}

func TestNoEditPanics(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	words := regexp.MustCompile(`[\w.]+|\{[^{}]*\}|\[[^][]*\]`).FindAllStringIndex(everything, -1)
	others := []string{"", "~", "[]", "{}", "[~]", "x", "-1", "''", "{a: ~}", "*args", "error", "item", "{type: array}"}
	located := regexp.MustCompile(`^.*g\.yaml:\d+: `)
	for range 500 {
		at := words[random.IntN(len(words))]
		source := everything[:at[0]] + others[random.IntN(len(others))] + everything[at[1]:]
		if _, err := try(t, source, Offline()); err != nil && !located.MatchString(err.Error()) {
			t.Fatalf("%v\nin\n%s", err, source)
		}
	}
}
