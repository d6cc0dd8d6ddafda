package release

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/weir/weir/internal/testenv"
)

const checkout = "../.."

// A surface is a set of facts that users may rely on, such as "flag weir run --input".
// Each is so small that an addition to Weir only adds facts.
type surface map[string]bool

func (s surface) add(words ...string) { s[strings.Join(words, " ")] = true }

func readSurface(t *testing.T, src source) surface {
	s := surface{}
	s.addCommand(t, "weir")
	var schema jsonschema.Schema
	check(t, json.Unmarshal(must(os.ReadFile(filepath.Join(checkout, "graph/yamlgraph/graph.schema.json")))(t), &schema))
	s.addYAML("", &schema)
	s.addRoutes(src)
	s.addOutputs(src)
	s.addExposedTypes(src)
	return s
}

func TestNothingReleasedIsGoneOrChanged(t *testing.T) {
	src := loadSource(t)
	today := readSurface(t, src)
	for _, release := range releases(t) {
		for _, change := range src.breakingChanges(t, filepath.Join(release, "api.zip")) {
			t.Errorf("changed since %s: %s", filepath.Base(release), change)
		}
		for line := range strings.Lines(string(must(os.ReadFile(filepath.Join(release, "surface.txt")))(t))) {
			if fact := strings.TrimSpace(line); !today[fact] {
				t.Errorf("gone or changed since %s: %s", filepath.Base(release), fact)
			}
		}
	}
}

// TestPinSurface records what [TestNothingReleasedIsGoneOrChanged] compares with.
func TestPinSurface(t *testing.T) {
	if *update == "" {
		t.Skip("opt-in: give -update RELEASE")
	}
	release, src := filepath.Join("testdata", *update), loadSource(t)
	check(t, os.MkdirAll(release, 0o750))
	add(t, filepath.Join(release, "api.zip"), src.exportAPI(t))
	add(t, filepath.Join(release, "surface.txt"), []byte(strings.Join(slices.Sorted(maps.Keys(readSurface(t, src))), "\n")+"\n"))
}

var (
	helpCommand = regexp.MustCompile(`^  ([a-z][\w-]*) +[A-Z]`)
	helpFlag    = regexp.MustCompile(`^  (?:(-\w),|   ) (--[\w-]+)( \S+)? `)
	helpDefault = regexp.MustCompile(`\(default ([^()]+)\)$`)
)

// addCommand adds a command, its flags and its subcommands, as the binary's help shows them.
func (s surface) addCommand(t *testing.T, command string) {
	s.add("command", command)
	args := append(strings.Fields(command)[1:], "--help")
	help := must(exec.CommandContext(t.Context(), testenv.Binary(t), args...).Output())(t)
	_, usage, _ := strings.Cut(string(help), "\nUsage:\n")
	heading := "Usage:"
	for line := range strings.SplitSeq(usage, "\n") {
		flag, sub := helpFlag.FindStringSubmatch(line), helpCommand.FindStringSubmatch(line)
		switch {
		case line != "" && line[0] != ' ':
			heading = line
		case heading == "Usage:" || heading == "Examples:":
		case flag != nil:
			s.add("flag", command, flag[2], map[bool]string{true: "is a switch", false: "takes a value"}[flag[3] == ""])
			if flag[1] != "" {
				s.add("flag", command, flag[2], "is also", flag[1])
			}
			if value := helpDefault.FindStringSubmatch(line); value != nil {
				s.add("flag", command, flag[2], "defaults to", value[1])
			}
		case sub != nil:
			s.addCommand(t, command+" "+sub[1])
		}
	}
}

// addYAML adds the keys of a graph's file. The tests of yamlgraph keep the schema true to the decoder.
func (s surface) addYAML(path string, schema *jsonschema.Schema) {
	if schema == nil {
		return
	}
	for _, kind := range append(schema.Types, schema.Type) {
		if kind != "" && path != "" {
			s.add("yaml", path, "takes", kind)
		}
	}
	for _, value := range schema.Enum {
		s.add("yaml", path, "may be", fmt.Sprint(value))
	}
	for key, part := range schema.Properties {
		if !slices.Contains(schema.Required, key) {
			s.add("yaml", path+"."+key, "is optional")
		}
		s.addYAML(path+"."+key, part)
	}
	for _, form := range slices.Concat(schema.AnyOf, schema.OneOf) {
		s.addYAML(path, form)
	}
	s.addYAML(path+"[]", schema.Items)
	s.addYAML(path+".*", schema.AdditionalProperties)
}
