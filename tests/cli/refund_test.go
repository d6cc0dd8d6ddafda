package cli

import (
	"net"
	"net/http"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/weir/weir/internal/testenv"
	"github.com/weir/weir/internal/testenv/need"
)

// The first block of the page starts the servers, as this test does. It runs the others as they stand, and kills
// the worker while an approver is asked, and again while the caller is.
func TestTheManualsRefundNeedsOnlyATokenAndCurl(t *testing.T) {
	bash := need.Program(t, "bash")
	need.Program(t, "curl")
	need.Program(t, "jq")
	u := newUser(t)
	program := filepath.Join(u.dir, "refunds")
	if out, err := exec.CommandContext(t.Context(), "go", "build", "-ldflags=-s -w", "-o", program, "../../examples/refunds").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	u.must(err)
	u.must(free.Close())
	_, at := u.dev()
	api := "http://" + free.Addr().String()
	u = u.with("WEIR_AUTH_URL="+at.Auth, "API="+api, "WEIR="+testenv.Binary(t))
	host := func() *process {
		p := u.spawn(nil, program, "-listen", free.Addr().String())
		u.eventually("the HTTP API", func() bool {
			resp, err := http.Get(api + "/healthz")
			return err == nil && resp.Body.Close() == nil && resp.StatusCode == http.StatusOK
		})
		return p
	}

	// A sample is commands and, in the block after them, what they print.
	page := u.read(filepath.Join(testenv.Root(), "docs", "applications.md"))
	samples := regexp.MustCompile("(?s)```sh\n([^`]*)```(?:\n\n```json\n([^`]*)```)?").FindAllStringSubmatch(page, -1)[1:]
	worker, paid := host(), []string{}
	u.write("variables", "")
	for _, sample := range samples {
		if strings.Contains(sample[1], "/decision") || strings.Contains(sample[1], "/confirm") {
			worker.signal(syscall.SIGKILL).exits(-1)
			paid, worker = append(paid, worker.stdout.String()), host()
		}
		script := `set -euo pipefail; weir() { "$WEIR" "$@"; }; . ./variables` + "\n" + sample[1] + `declare -p TOKEN RUN ID >variables 2>/dev/null || true`
		got := u.spawn(nil, bash, "-c", script).exits(0).stdout.String()
		if strings.Join(strings.Fields(got), "") != strings.Join(strings.Fields(sample[2]), "") {
			t.Fatalf("%sprints\n%s\nand the manual says\n%s", sample[1], got, sample[2])
		}
	}
	worker.says(`paying 2900 cents for "kettle"`)
	paid = append(paid, worker.stdout.String())
	if len(paid) != 3 || paid[0] != "" || !strings.Contains(paid[1], `paying 8900 cents for "sofa"`) || strings.Count(paid[1]+paid[2], "paying") != 2 {
		t.Errorf("the workers printed, in turn, %q", paid)
	}

	id := strings.TrimSpace(u.weir(0, "start", "refunds", "--input", `{"order": "lamp", "cents": 1}`, "--tag", "customer:7").stdout.String())
	u.weir(0, "runs", "--tag", "customer:7").says(id)
	u.weir(0, "runs", "--tag", "customer:42").omits("refunds-")
	u.weir(0, "show", id).says("Tags     customer:7")
	u.weir(1, "forget", "--tag", "customer:7").says("nothing was erased")
	u.weir(0, "approve", u.pending(id).ID)
	u.weir(0, "show", id, "--wait")
	u.weir(0, "forget", "--tag", "customer:7").says(id)
}
