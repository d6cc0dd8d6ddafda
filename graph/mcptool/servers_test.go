package mcptool_test

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"errors"
	"image"
	"image/png"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/graph/mcptool"
	"github.com/weir/weir/internal/adapter/llm/fakemodel"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/testenv/need"
	"github.com/weir/weir/weirtest"
)

// A realCall is made by a step of a graph. Its result must hold want.
type realCall struct{ tool, args, want string }

// realServers are installed by .ci/install. DIR stands for a folder of the test's own, and PORT for
// a port on which it listens. Those with no calls need an account. No call leaves this machine.
var realServers = []struct {
	command string
	env     map[string]string
	tools   int
	calls   []realCall
}{
	{"mcp-server-filesystem DIR", nil, 14, []realCall{
		{"write_file", `{"path":"DIR/a.txt","content":"likes tea"}`, `{"content":"Successfully`},
		{"read_text_file", `{"path":"DIR/a.txt","head":null}`, `{"content":"likes tea"}`},
		{"read_media_file", `{"path":"DIR/dot.png"}`, `{"content":[{"type":"image","mimeType":"image/png","data":"iVBOR`},
	}},
	{"mcp-server-memory", map[string]string{"MEMORY_FILE_PATH": "DIR/memory.jsonl"}, 9, []realCall{
		{"create_entities", `{"entities":[{"name":"Ana","entityType":"person","observations":["likes tea"]}]}`, `{"entities":[`},
		{"search_nodes", `{"query":"tea"}`, `"name":"Ana"`},
	}},
	{"mcp-server-memory-bank", map[string]string{"MEMORY_BANK_ROOT": "DIR"}, 5, []realCall{
		{"memory_bank_write", `{"projectName":"p","fileName":"a.md","content":"likes tea"}`, "a.md"},
		{"memory_bank_read", `{"projectName":"p","fileName":"a.md"}`, "likes tea"},
	}},
	{"calc-mcp", nil, 21, []realCall{{"base", `{"value":"700000000000000123","from":10,"to":16}`, "9b6e64a8ec6007b"}}},
	// It prints a line on its standard output as it starts.
	{"time-mcp", nil, 6, []realCall{{"days_in_month", `{"date":"2028-02-01"}`, "29"}}},
	// It is on mark3labs/mcp-go.
	{"excel-mcp-server", nil, 6, []realCall{
		{"excel_write_to_sheet", `{"fileAbsolutePath":"DIR/a.xlsx","sheetName":"S","newSheet":true,"range":"A1:B1","values":[["tea",7]]}`, "tea"},
		{"excel_read_sheet", `{"fileAbsolutePath":"DIR/a.xlsx","sheetName":"S"}`, "tea"},
	}},
	// It is on the official Go SDK. Its other tools need a cluster.
	{"kubernetes-mcp-server --kubeconfig DIR/kubeconfig", nil, 20, []realCall{{"configuration_view", `{"minified":true}`, "current-context: local"}}},
	{"notion-mcp-server", map[string]string{"BASE_URL": "http://127.0.0.1:PORT"}, 24, nil},
	{"email-mcp stdio", map[string]string{
		"MCP_EMAIL_ADDRESS": "ana@example.com", "MCP_EMAIL_PASSWORD": "unused", "MCP_EMAIL_IMAP_HOST": "127.0.0.1", "MCP_EMAIL_IMAP_PORT": "PORT",
		"MCP_EMAIL_SMTP_HOST": "127.0.0.1", "MCP_EMAIL_SMTP_PORT": "PORT",
	}, 49, []realCall{{"list_accounts", `{}`, "ana@example.com"}}},
}

const kubeconfig = `current-context: local
contexts: [{name: local, context: {cluster: local}}]
clusters: [{name: local, cluster: {server: "http://127.0.0.1:PORT"}}]
`

func TestRealServers(t *testing.T) {
	for _, server := range realServers {
		program, _, _ := strings.Cut(server.command, " ")
		t.Run(program, func(t *testing.T) {
			need.Program(t, program)
			t.Parallel()
			dir := must(filepath.EvalSymlinks(t.TempDir()))
			var dot bytes.Buffer
			_ = png.Encode(&dot, image.NewGray(image.Rect(0, 0, 2, 2)))
			if err := os.WriteFile(filepath.Join(dir, "dot.png"), dot.Bytes(), 0o600); err != nil {
				t.Fatal(err)
			}
			emptyWorkbook(t, filepath.Join(dir, "a.xlsx"))
			service := httptest.NewServer(http.NotFoundHandler())
			defer service.Close()
			_, port, _ := net.SplitHostPort(service.Listener.Addr().String())
			fill := strings.NewReplacer("DIR", dir, "PORT", port).Replace
			if err := os.WriteFile(filepath.Join(dir, "kubeconfig"), []byte(fill(kubeconfig)), 0o600); err != nil {
				t.Fatal(err)
			}

			config := mcptool.Config{Dir: dir, Env: map[string]string{"HOME": dir}}
			for word := range strings.FieldsSeq(server.command) {
				config.Command = append(config.Command, fill(word))
			}
			for name, value := range server.env {
				config.Env[name] = fill(value)
			}
			s := connect(t, config)
			var tools []graph.AgentOption
			for _, name := range mcptool.Client(s).Names() {
				tools = append(tools, s.Tool(name, graph.AcceptsUntrusted()))
			}
			g := must(build(graph.Agent("agent", "Use the tools.", tools...)))
			for name, tool := range spec.Of(g).Tools {
				for _, line := range tool.Input.Unenforced() {
					if t.Log(name, line); !strings.Contains(line, "lookahead") {
						t.Errorf("%s does not enforce more than a pattern: %s", name, line)
					}
				}
				for _, references := range []bool{false, true} {
					if err := fakemodel.CheckParameters(tool.Input.ForModel(nil, references)); err != nil {
						t.Errorf("%s: %v", name, err)
					}
				}
			}
			if len(tools) != server.tools {
				t.Errorf("it has %d tools, want %d", len(tools), server.tools)
			}

			for _, c := range server.calls {
				var options []graph.NodeOption
				for name, value := range must(decode[map[string]json.RawMessage](fill(c.args))) {
					options = append(options, graph.Literal(name, value))
				}
				if r := step(t, s.Tool(c.tool), options...); !strings.Contains(string(r.Output), c.want) {
					t.Errorf("%s gave %.300s %s, want %s", c.tool, r.Output, r.Error, c.want)
				}
			}
			if r := weirtest.Run(t, g, none{}, weirtest.Script()).WantCompleted(); strings.Count(r.Requests[0], `"parameters":`) < len(tools) {
				t.Errorf("the model was offered %.300s", r.Requests[0])
			}
		})
	}
}

func decode[T any](data string) (v T, err error) {
	err = json.Unmarshal([]byte(data), &v)
	return v, err
}

func emptyWorkbook(t *testing.T, path string) {
	const schemas = "http://schemas.openxmlformats.org/"
	var data bytes.Buffer
	archive := zip.NewWriter(&data)
	for name, content := range map[string]string{
		"[Content_Types].xml": `<Types xmlns="` + schemas + `package/2006/content-types"/>`,
		"_rels/.rels": `<Relationships xmlns="` + schemas + `package/2006/relationships"><Relationship Id="rId1" Type="` +
			schemas + `officeDocument/2006/relationships/officeDocument" Target="xl/workbook.xml"/></Relationships>`,
		"xl/workbook.xml": `<workbook xmlns="` + schemas + `spreadsheetml/2006/main"><sheets/></workbook>`,
	} {
		must(must(archive.Create(name)).Write([]byte(content)))
	}
	if err := errors.Join(archive.Close(), os.WriteFile(path, data.Bytes(), 0o600)); err != nil {
		t.Fatal(err)
	}
}
