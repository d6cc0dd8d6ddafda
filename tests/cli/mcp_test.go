package cli

import (
	"fmt"
	"slices"
	"testing"

	"github.com/weir/weir/internal/adapter/mcpclient/fakeserver"
)

func init() { fakeserver.Main() }

const removal = `
graph: removal
input: {integrity: trusted, schema: {type: object, properties: {id: {enum: [700000000000000123]}}}}
mcp:
  repo: {command: [%q, --root, %q]}
tools:
  remove:
    mcp: repo
    name: repo.delete
    check: 'args.id == 700000000000000123 && args.id != 700000000000000124 ? ask("sure?") : deny("another id")'
    audited: [id]
  die: {mcp: repo, accepts_untrusted: true}
nodes:
  remove: {tool: remove, input: {id: input.id}}
  die: {tool: die}
edges: [{from: remove, to: die}]
`

func TestALargeIDAndAServersLastWordsReachTheOperator(t *testing.T) {
	const id = "700000000000000123"
	u, root := newUser(t, "WEIR_MCP_STDERR=1"), t.TempDir()
	dev, _ := u.dev("-f", u.write("removal.yaml", fmt.Sprintf(removal, fakeserver.Command(root)[0], root)))
	u.weir(2, "start", "removal", "--input", `{"id":700000000000000100}`).says("must be one of [" + id + "]")
	u.weir(0, "start", "removal", "--input", `{"id":`+id+`}`, "--id", "r")
	held := u.pending("r")
	u.weir(0, "approvals").says(id)
	u.weir(0, "approvals", "--json").says(id)
	u.weir(0, "approve", held.ID)
	dev.awaits("mcp repo: dying words", 1)
	u.weir(0, "audit", "--json").says(id)
	if got := fakeserver.Calls(root); !slices.Equal(got, []string{`repo.delete {"id":` + id + `}`, "die {}"}) {
		t.Errorf("the server got %q", got)
	}
}
