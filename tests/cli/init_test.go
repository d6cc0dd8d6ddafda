package cli

import (
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir/weir/internal/adapter/llm/fakemodel"
	"github.com/weir/weir/internal/testenv"
	"github.com/weir/weir/internal/testenv/need"
)

func TestFromAnEmptyFolderToARunInThreeCommands(t *testing.T) {
	need.Program(t, "mcp-server-filesystem")
	u := newUser(t)
	provider := httptest.NewServer(fakemodel.Model(func(r fakemodel.Request) fakemodel.Reply {
		if r.Turn() == 0 {
			return fakemodel.Reply{Calls: []fakemodel.Call{{Name: "list_directory", Arguments: `{"path":"."}`}}}
		}
		return fakemodel.Reply{Content: "There are: " + strings.Join(r.Variables(), "")}
	}))
	defer provider.Close()
	run := []string{"run", "-f", "assistant.yaml", "--input", `{"task": "List the files."}`}

	u.weir(0, "init", "mcp-server-filesystem", ".").says("Wrote assistant.yaml, assistant.lock.json, graph.schema.json", "set OPENAI_API_KEY")
	u.weir(0, "check", "-f", "assistant.yaml", "--details").says("assistant > write_file: may ask").says("search_files, write_file (untrusted/private): may ask").omits("Warning")
	u.with("OPENAI_BASE_URL="+provider.URL, "OPENAI_MODEL=scripted").weir(0, run...).says("[FILE] assistant.lock.json", "untrusted/private")

	u.weir(1, run...).says("set OPENAI_API_KEY, or OPENAI_BASE_URL and OPENAI_MODEL")
	u.weir(2, "init", "mcp-server-filesystem", ".").says("overwrites nothing")
	in := func(name string) string { return u.read(filepath.Join(u.dir, name)) }
	if u.weir(0, "schema").stdout.String() != in("graph.schema.json") {
		t.Error("weir schema and weir init give different schemas")
	}

	u.write("assistant.lock.json", strings.Replace(in("assistant.lock.json"), "Get a detailed listing", "Get a listing", 1))
	u.weir(2, run...).says(`has changed "list_directory"`, `- description: "Get a listing`, `+ description: "Get a detailed listing`)
	u.weir(0, "lock", "-f", "assistant.yaml").says("server.list_directory has changed")
	u.weir(0, "lock", "-f", "assistant.yaml").says("as they were pinned")
	u.write("assistant.yaml", strings.ReplaceAll(in("assistant.yaml"), "write_file", "write_fil"))
	u.with("PATH=").weir(2, "check", "-f", "assistant.yaml").says(`did you mean "write_file"?`)
}

func TestInitRefusesWhatItCannotUse(t *testing.T) {
	u := newUser(t)
	for want, args := range map[string][]string{
		"write --name":          {"mygraph"},
		"separate words":        {"npx -y server"},
		"must be a letter":      {"--name", "../x"},
		"put flags before it":   {"https://shop.invalid/mcp", "--name", "x"},
		"in single quotes":      {"--header", "Authorization: Bearer s3cret", "https://shop.invalid/mcp"},
		"export it first":       {"--env", "TOKEN=s3cret", "true"},
		"a server with a URL":   {"--header", "A: b", "true"},
		"a name, a colon and a": {"--header", "s3cret", "https://shop.invalid/mcp"},
	} {
		u.weir(2, append([]string{"init"}, args...)...).says(want).omits("s3cret")
	}
	u.weir(1, "init", "--env", "TOKEN", "true").says("TOKEN is not set")
	u.weir(1, "init", "true").says("did not answer in MCP")
	if left, _ := os.ReadDir(u.dir); len(left) > 0 {
		t.Errorf("it left %v", left)
	}
}

func TestExpressionsRunOnTemporal(t *testing.T) {
	need.Program(t, "mcp-server-filesystem")
	u := newUser(t)
	provider := httptest.NewServer(fakemodel.Model(func(r fakemodel.Request) fakemodel.Reply {
		title, _, _ := strings.Cut(fakemodel.Unfence(r.Messages[len(r.Messages)-1].Content), "\n")
		return fakemodel.Reply{Content: "About: " + title}
	}))
	defer provider.Close()
	file := filepath.Join(testenv.Root(), "examples", "summaries", "summaries.yaml")
	u.with("OPENAI_BASE_URL="+provider.URL, "OPENAI_MODEL=scripted").weir(0, "run", "-f", file, "--input", `{"pattern": "**/*.txt"}`).
		says(`"count": 2`, "boiler.txt", "About: Boiler service", "About: Garden rota")
}
