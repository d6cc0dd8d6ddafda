package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"log/slog"
	"os"
	"strings"
	"syscall"
	"testing"

	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"

	"github.com/weir/weir/internal/local"
	"github.com/weir/weir/internal/testenv"
)

func (u *user) temporal(at local.Endpoints) client.Client {
	c, err := client.DialContext(u.Context(), client.Options{HostPort: at.Temporal, Logger: slog.New(slog.DiscardHandler)})
	u.must(err)
	u.Cleanup(c.Close)
	return c
}

// The Temporal UI's form starts a workflow with the same id, type, queue and input.
func TestStartWorkflowLikeThisOneHidesNothing(t *testing.T) {
	u, payments := newTipper(t)
	_, at := u.dev("-f", u.write("tip.yaml", tip("allow()")))
	u.weir(0, "run", "tip", "--input", "{}", "--id", "lunch")
	temporal := u.temporal(at)
	started, err := temporal.GetWorkflowHistory(u.Context(), "lunch", "", false, enums.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT).Next()
	u.must(err)
	again := func(input []byte) (key string, err error) {
		copied, err := temporal.ExecuteWorkflow(u.Context(), client.StartWorkflowOptions{ID: "lunch", TaskQueue: "tip"}, "tip", json.RawMessage(input))
		u.must(err)
		return copied.GetRunID(), copied.Get(u.Context(), nil)
	}
	first := started.GetWorkflowExecutionStartedEventAttributes()
	refused, err := again(first.GetInput().GetPayloads()[0].GetData())
	if err == nil || !strings.Contains(err.Error(), "serves only the run that it was made for") {
		t.Errorf("the copy ended with %v", err)
	}
	u.weir(0, "show", "lunch", "--wait").says("waiter", "weir show "+refused)
	u.weir(1, "show", refused, "--wait").says("Like This One", "weir show "+first.GetFirstExecutionRunId()).omits("waiter")

	audited := func(id string) int { return len(decode[[]record](u.weir(0, "audit", id, "--json"))) }
	second, err := again([]byte("{}"))
	u.must(err)
	u.weir(0, "show", "lunch").says("weir show " + first.GetFirstExecutionRunId())
	u.weir(0, "show", first.GetFirstExecutionRunId(), "--wait").says("waiter", "weir show "+second)
	if audited("lunch") != 2 || audited(second) != 1 || payments() != 2 {
		t.Errorf("%d audit records, %d of the second run, and %d payments", audited("lunch"), audited(second), payments())
	}
}

func TestARunThatTemporalEndsOrLacksOffersNoApproval(t *testing.T) {
	u, payments := newTipper(t)
	file := u.write("tip.yaml", tip(`ask("a tip")`))
	dev, at := u.dev("-f", file)
	held := map[string]string{}
	for _, id := range []string{"terminated", "abandoned", "restored"} {
		u.weir(0, "start", "tip", "--input", "{}", "--id", id)
		held[id] = u.pending(id).ID
	}
	// Neither list opens a run.
	listed := func(status string, runs, approvals int) {
		u.eventually("runs that are "+status, func() bool {
			return len(decode[[]run](u.weir(0, "runs", "--status", status, "--json"))) == runs && len(decode[[]approval](u.weir(0, "approvals", "--json"))) == approvals
		})
	}
	u.must(u.temporal(at).TerminateWorkflow(u.Context(), "terminated", "", "by hand"))
	listed("failed", 1, 2)
	u.weir(1, "cancel", "restored", "--abandon").says("only a run that Temporal does not have")

	dev.signal(syscall.SIGTERM).exits(0)
	u.must(os.Rename(u.data.Path("temporal"), u.data.Path("right copy")))
	dev, _ = u.dev()
	listed("stalled", 2, 0)
	for _, command := range [][]string{{"approve", held["restored"]}, {"cancel", "restored"}, {"resume", "restored"}, {"show", "restored", "--wait"}} {
		u.weir(1, command...).says("Temporal does not have this run", "--abandon")
	}
	u.weir(0, "forget", "--older-than", "0s").says("1 run")
	u.weir(0, "cancel", "abandoned", "--abandon")
	u.weir(0, "forget", "abandoned")

	dev.signal(syscall.SIGTERM).exits(0)
	u.must(errors.Join(os.RemoveAll(u.data.Path("temporal")), os.Rename(u.data.Path("right copy"), u.data.Path("temporal"))))
	u.dev("-f", file)
	listed("waiting", 1, 1)
	u.weir(0, "approve", held["restored"])
	u.weir(0, "show", "restored", "--wait")
	if payments() != 1 {
		t.Errorf("%d payments, want 1", payments())
	}
}

func TestRetentionErasesContentAndHistoryAndKeepsTheAuditLog(t *testing.T) {
	u := newUser(t)
	u.weir(2, "dev", "--retention", "0").says("above zero")
	dev, _ := u.dev()
	for _, id := range []string{"ended", "open"} {
		u.weir(0, "start", "booking", "--input", "@"+example("porto"), "--id", id)
	}
	u.weir(0, "approve", u.pending("ended").ID)
	u.weir(0, "show", "ended", "--wait").omits("erased")
	held, audit := u.pending("open"), u.weir(0, "audit", "ended", "--json").stdout.String()
	dev.signal(syscall.SIGTERM).exits(0)

	_, at := u.dev("--retention", "1s")
	temporal := u.temporal(at)
	u.eventually("the content and the history to go", func() bool {
		_, err := temporal.DescribeWorkflowExecution(u.Context(), "ended", "")
		_, deleted := errors.AsType[*serviceerror.NotFound](err)
		return deleted && strings.Contains(u.weir(0, "show", "ended", "--wait").String(), "erased")
	})
	if after := u.weir(0, "audit", "ended", "--json").stdout.String(); after != audit {
		t.Errorf("the audit log changed from %s to %s", audit, after)
	}
	u.weir(0, "approvals", "open").says("Marta Quintela")
	u.weir(0, "approve", held.ID)
}

func TestAnIDThatCannotWorkIsRefusedAtOnce(t *testing.T) {
	u := newUser(t)
	for _, id := range []string{"..", ".", "viagem-é"} {
		u.weir(2, "run", "search", "--input", "@"+example("search"), "--id", id).says("--id").omits("rpc")
	}
}

// The machine that runs the tests has zones of its own, so running a check would show nothing.
func TestTheBinaryCarriesTimeZones(t *testing.T) {
	t.Parallel()
	binary, err := os.ReadFile(testenv.Binary(t))
	if err != nil || !bytes.Contains(binary, []byte("Europe/LisbonTZif")) {
		t.Errorf("it has no data for Europe/Lisbon: %v", err)
	}
}
