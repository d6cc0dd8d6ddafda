package console

import (
	"testing"
	"time"

	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/security"
	"github.com/weir/weir/worker"
)

func TestARefusedCopyHidesNoPage(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	g := w.booking(plain)
	w.host(worker.Config{}, g)
	a := w.waiting(w.start(g))
	first := must(w.client.Run(t.Context(), a.Run))
	copied := &wire.Run{ID: a.Run, Key: "copy", Graph: g.Name(), Status: wire.Failed, Started: time.Now(), Failure: &wire.Failure{Message: "a refused copy"}}
	if err := store.Of(w.client).Record(t.Context(), copied.Key, &wire.Journal{Run: copied}); err != nil {
		t.Fatal(err)
	}
	alice := w.approver("alice", security.UserIdentity)
	wantAll(t, "the id's page", alice.send("/runs/"+a.Run, nil).text, "/approvals/"+a.ID, `href="/runs/copy"`)
	wantAll(t, "the copy's page", alice.send("/runs/copy", nil).text, "a refused copy", `href="/runs/`+first.Key+`"`)
}
