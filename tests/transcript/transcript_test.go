package transcript

import (
	"archive/zip"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/adapter/llm/fakemodel"
	"github.com/weir/weir/security"
	"github.com/weir/weir/starter"
)

func find(t *testing.T, all starter.Transcript, tool, event string) starter.TranscriptStep {
	t.Helper()
	i := slices.IndexFunc(all.Steps, func(s starter.TranscriptStep) bool { return s.Tool == tool && s.Event == event })
	if i < 0 {
		t.Fatalf("no step of %q is %s: %+v", tool, event, all.Steps)
	}
	return all.Steps[i]
}

func failing(name, words string, options ...graph.ToolOption) *graph.ToolDef {
	return graph.Tool(name, "Fails.", func(context.Context, query) (string, error) { return "", graph.Permanent(errors.New(words)) }, options...)
}

func TestATranscriptSaysWhatHappenedAndWhy(t *testing.T) {
	w := newWorld(t, script(call("web", `{"text":"news"}`), call("note", `{"text":"VAR"}`), call("kb", `{"text":"refunds"}`),
		call("inspect_variable", `{"variable_id":"VAR"}`), call("pay", `{"text":"all of it"}`), done))
	id := w.run(build(agent(tool("web", "a page"), tool("note", "noted", trusted, graph.UntrustedArguments("text")),
		failing("kb", "kb index missing"), tool("pay", "paid", graph.Tighten(security.Block)))), `"hello"`)
	all := w.transcript(id, security.UserIdentity)

	for what, pair := range map[string][2]string{
		"the input":                 {string(all.Input.Value), `"hello"`},
		"a result":                  {string(find(t, all, "web", "done").Result.Value), `"a page"`},
		"a variable, filled in":     {string(find(t, all, "note", "done").Arguments["text"].Value), `"a page"`},
		"a tool's own words":        {string(find(t, all, "kb", "failed").Error.Value), `"kb index missing"`},
		"a refused call's argument": {string(find(t, all, "pay", "refused").Arguments["text"].Value), `"all of it"`},
	} {
		if pair[0] != pair[1] {
			t.Errorf("%s is %s, want %s", what, pair[0], pair[1])
		}
	}
	turns := slices.DeleteFunc(slices.Clone(all.Steps), func(s starter.TranscriptStep) bool { return len(s.Requests) == 0 })
	if len(turns) != 6 || all.Lacks != nil {
		t.Fatalf("it has %d turns, and lacks %v", len(turns), all.Lacks)
	}
	for i, s := range turns {
		r := s.Requests[0]
		if s.Turn != i+1 || r.Model != "main" || s.Took <= 0 || len(r.Shown) != 1 || r.Reply == nil || (len(r.Rose) > 0) != (s.Turn == 5) {
			t.Errorf("turn %d is %+v", i+1, s)
		}
	}
	wantAll(t, turns[0].Requests[0].Instructions, "Help the customer.")
	wantAll(t, strings.Join(turns[4].Requests[0].Rose, ""), "the context became untrusted: it came from kb")
	second := turns[1].Requests[0]
	if wantNone(t, second.Shown[0].Text, "a page"); len(second.Hidden) != 1 {
		t.Errorf("the hidden values are %v", second.Hidden)
	}
	for id, hidden := range second.Hidden {
		wantAll(t, second.Shown[0].Text+string(hidden.Value), id, "a page")
	}
}

// secrets enter the run of [secretRun], each in its own way. The last is a person's identity.
var secrets = []string{"SECRET-hidden", "SECRET-error", "SECRET-bound", "SECRET-shown", "SECRET-reply", "SECRET-identity"}

func secretRun(t *testing.T) (*world, string) {
	type input struct {
		Question string `json:"question"`
		Account  string `json:"account" weir:"private"`
	}
	private, open := graph.Returns(security.Trusted, security.Private), graph.Cap(security.UserIdentity)
	w := newWorld(t, script(call("inbox", `{"text":"a public query"}`), call("quarantined_llm", `{"prompt":"Sum up.","variable_ids":["VAR"]}`),
		call("broken", `{"text":"x"}`), call("lookup", `{}`), call("passport", `{"text":"SECRET-reply"}`), fakemodel.Reply{Content: "SECRET-reply"}))
	g := must(graph.New[input, string]("desk", graph.Input(security.Trusted), agent(graph.With("question", "input.question"), graph.ModelCap(security.Private),
		tool("inbox", "SECRET-hidden", graph.Returns(security.Untrusted, security.Private)), failing("broken", "SECRET-error", private),
		tool("lookup", "SECRET-shown", private, open, graph.Bind("text", "input.account")),
		tool("passport", "SECRET-identity", graph.Returns(security.Trusted, security.UserIdentity), open))))
	return w, w.run(g, `{"question":"a public question","account":"SECRET-bound"}`)
}

func TestAReaderGetsNothingAboveTheirClearance(t *testing.T) {
	w, id := secretRun(t)
	wantAll(t, w.seen(id, security.UserIdentity), secrets...)
	wantAll(t, w.seen(id, security.Private), secrets[:5]...)
	wantNone(t, w.seen(id, security.Private), "SECRET-identity")
	wantAll(t, w.seen(id, security.Public), "a public question", "a public query", `"withheld":true`, "the context became private")
	wantNone(t, w.seen(id, security.Public), "SECRET")

	last := find(t, w.transcript(id, security.Public), "", "done")
	if _, err := w.client.RequestBodies(t.Context(), id, last.Seq, security.Public); !errors.Is(err, starter.ErrWithheld) {
		t.Errorf("the bytes of a private request: %v", err)
	}
}

func TestForgetLeavesNoContent(t *testing.T) {
	w, id := secretRun(t)
	onDisk := func() (all string) {
		for _, file := range must(filepath.Glob(filepath.Join(w.dir, "weir.db*"))) {
			if !strings.HasSuffix(file, "-shm") {
				all += string(must(os.ReadFile(file)))
			}
		}
		return all
	}
	content := append([]string{"a public question", "a public query", "Help the customer."}, secrets...)
	wantAll(t, onDisk(), content...)
	before := must(w.client.RunCost(t.Context(), id))
	if err := w.client.Forget(t.Context(), id); err != nil {
		t.Fatal(err)
	}
	wantAll(t, w.seen(id, security.UserIdentity), "has been erased", `"tool":"lookup"`)
	wantNone(t, w.seen(id, security.UserIdentity), content...)
	wantNone(t, onDisk(), content...)
	if after := must(w.client.RunCost(t.Context(), id)); len(after.Models) == 0 || !slices.Equal(after.Models, before.Models) {
		t.Errorf("the cost was %v, and is %v", before, after)
	}
}

func TestRunsOfTheFirstReleaseSayWhatTheyLack(t *testing.T) {
	archive := must(zip.OpenReader("../release/testdata/ac4cab8/data.zip"))
	defer archive.Close()
	w := &world{t: t, dir: t.TempDir()}
	for _, name := range []string{"weir.db", "weir.db-wal"} {
		if err := os.WriteFile(filepath.Join(w.dir, name), must(fs.ReadFile(archive, name)), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	w.client = must(starter.New(t.Context(), starter.Config{DatabaseURL: filepath.Join(w.dir, "weir.db")}))
	defer w.client.Close()

	var placed, unplaced, withheld int
	runs := must(w.client.Runs(t.Context(), starter.Filter{}))
	for _, run := range runs {
		all := w.transcript(run.ID, security.UserIdentity)
		if len(all.Steps) > 0 {
			wantAll(t, strings.Join(all.Lacks, " "), "The first release", "no bytes of requests")
		}
		unplaced += len(all.Unplaced)
		for _, s := range all.Steps {
			if placed += len(s.Requests); len(s.Requests) > 0 && (s.Turn == 0 || s.Requests[0].Reply == nil) {
				t.Errorf("step %d of %s is %+v", s.Seq, run.ID, s)
			}
			if _, err := w.client.RequestBodies(t.Context(), run.ID, s.Seq, security.UserIdentity); !errors.Is(err, starter.ErrNotFound) {
				t.Errorf("the bytes of step %d of %s: %v", s.Seq, run.ID, err)
			}
		}
		if run.Label.Confidentiality() != security.Public {
			withheld += strings.Count(w.seen(run.ID, security.Public), `"withheld":true`)
			wantNone(t, w.seen(run.ID, security.Public), `"shown"`, `"reply"`, `"hidden"`)
		}
	}
	cost := must(w.client.GraphCost(t.Context(), "", time.Time{}))
	t.Logf("%d runs, with %d turns at their steps and %d apart; %v", len(runs), placed, unplaced, cost.Models)
	if placed == 0 || withheld == 0 || len(cost.Models) != 1 || cost.Models[0].Input != 5931 || cost.Models[0].Priced {
		t.Errorf("%d turns were placed and %d withheld, and the cost is %+v", placed, withheld, cost)
	}
}
