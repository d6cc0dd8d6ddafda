package cli

import (
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/weir/weir/internal/adapter/llm/fakemodel"
	"github.com/weir/weir/internal/testenv"
	"github.com/weir/weir/internal/testenv/need"
)

var bill = regexp.MustCompile(`"content":"([^"\\]+)\\n(\d+) euros, by ([a-z ]+)`)

// clerk plays the model of examples/payments. It skips a direct debit only if its instructions speak of one.
func clerk(r fakemodel.Request) fakemodel.Reply {
	call := func(tool, format string, args ...any) fakemodel.Reply {
		return fakemodel.Reply{Calls: []fakemodel.Call{{Name: tool, Arguments: fmt.Sprintf(format, args...)}}}
	}
	read, total := 0, 0
	for i, m := range r.Messages {
		found := bill.FindStringSubmatch(m.Content)
		if found == nil {
			continue
		}
		if read++; found[3] == "direct debit" && strings.Contains(r.Messages[0].Content, "direct debit") {
			continue
		}
		var euros int
		_, _ = fmt.Sscan(found[2], &euros)
		if total += euros; i == len(r.Messages)-1 {
			return call("write_file", `{"path":"pay-%d.txt","content":"%s, %d euros"}`, read, found[1], euros)
		}
	}
	switch {
	case r.Turn() == 0:
		return call("list_directory", `{"path":"bills"}`)
	case read < 4:
		return call("read_text_file", `{"path":"bills/%d.txt"}`, read+1)
	}
	return fakemodel.Reply{Content: fmt.Sprintf("To pay: %d euros.", total)}
}

// It runs the page's commands, makes its change, and looks for its output and its parts of the case.
func TestFromABadRunToATest(t *testing.T) {
	need.Program(t, "mcp-server-filesystem")
	var asked atomic.Int32
	model := httptest.NewServer(fakemodel.Model(func(r fakemodel.Request) fakemodel.Reply { asked.Add(1); return clerk(r) }))
	t.Cleanup(model.Close)
	u := newUser(t, "OPENAI_BASE_URL="+model.URL, "PATH="+filepath.Dir(testenv.Binary(t))+string(os.PathListSeparator)+os.Getenv("PATH"))
	u.must(os.CopyFS(u.dir, os.DirFS(filepath.Join(testenv.Root(), "examples", "payments"))))

	var printed string
	var requests []int32
	page := u.read(filepath.Join(testenv.Root(), "docs", "debugging.md"))
	for _, block := range regexp.MustCompile("(?s)```(\\w+)\n(.*?)```").FindAllStringSubmatch(page, -1) {
		switch kind, body := block[1], block[2]; kind {
		case "sh":
			printed = ""
			for command := range strings.Lines(body) {
				p := u.spawn(nil, "sh", "-c", command).exits(strings.Count(command, "# exits with 1"))
				if printed += p.stderr.String() + p.stdout.String(); strings.HasPrefix(command, "weir") {
					requests = append(requests, asked.Swap(0))
				}
			}
		case "diff":
			kept, added, _ := strings.Cut(body[1:], "+")
			u.write("payments.yaml", strings.Replace(u.read(filepath.Join(u.dir, "payments.yaml")), kept, kept+added, 1))
		default:
			if kind == "yaml" {
				printed = u.read(filepath.Join(u.dir, "payments.test.yaml"))
			}
			rest := printed
			for line := range strings.Lines(body) {
				var found bool
				if _, rest, found = strings.Cut(rest, strings.TrimSuffix(line, "\n")); !found {
					t.Fatalf("the page shows %q, which is not in:\n%s", line, printed)
				}
			}
		}
	}
	// Of run, show, fork, test --from, test, test with the old graph, and both of those live.
	if got := fmt.Sprint(requests); got != "[10 0 3 0 0 0 3 1]" {
		t.Errorf("the commands made %s requests to the model", got)
	}
	if written, _ := filepath.Glob(filepath.Join(u.dir, "folder", "pay-*")); len(written) != 3 {
		t.Errorf("a test has run a real tool, or the fork has gone wrong too: %q", written)
	}

	u.weir(1, "test", "--from", "mended", "--clearance", "public").says("holds private data").omits("Example")
	u.weir(0, "forget", "monday")
	u.weir(1, "test", "--from", "mended").says("erased").omits("Example")
}
