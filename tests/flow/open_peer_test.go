package flow_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/weir/weir/activities"
	"github.com/weir/weir/graph"
	"github.com/weir/weir/internal/adapter/llm/fakemodel"
	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/inproc"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/security"
	"github.com/weir/weir/security/token"
)

func TestAMadeUpArgumentTakesItsLabelToAnotherGraph(t *testing.T) {
	type request struct{ body, labels string }
	got := make(chan request, 1)
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if !strings.HasSuffix(r.URL.Path, "/invoke") {
			fmt.Fprint(w, `{"access_token":"t","token_type":"Bearer","expires_in":300}`)
			return
		}
		body, _ := io.ReadAll(r.Body)
		got <- request{string(body), r.Header.Get(wire.LabelsHeader)}
		w.WriteHeader(http.StatusUnprocessableEntity)
	}))
	defer web.Close()
	page := graph.Tool("page", "", func(context.Context, struct{}) (string, error) { return "a stranger's text", nil })
	g, err := graph.New[struct{}, string]("g", graph.Input(security.Trusted),
		graph.Agent("agent", "Do it.", page, graph.Peer[map[string]string, string]("other", "", graph.AcceptsUntrusted())))
	if err != nil {
		t.Fatal(err)
	}
	db, err := store.Open(t.Context(), store.Memory)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = db.Close() }()
	model := fakemodel.Model(func(r fakemodel.Request) fakemodel.Reply {
		switch r.Turn() {
		case 0:
			return fakemodel.Reply{Calls: []fakemodel.Call{{Name: "page", Arguments: `{}`}}}
		case 1:
			return fakemodel.Reply{Calls: []fakemodel.Call{{Name: "other", Arguments: `{"note":"` + regexp.MustCompile(`\[var_\w+\]`).FindString(r.Messages[len(r.Messages)-1].Content) + `"}`}}}
		}
		return fakemodel.Reply{Content: "done"}
	})
	err = inproc.Start(activities.Env{
		Graph: spec.Of(g), Store: db, Model: model.Spec(), Peers: map[string]string{"other": web.URL},
		Tokens: token.NewSource(token.Credentials{AuthURL: web.URL, ClientID: "g", ClientSecret: "s"}),
	}, []byte(`{}`)).Settle(t.Context())
	if err != nil || len(got) == 0 {
		t.Fatalf("the other graph was not called: %v", err)
	}
	r := <-got
	var labels wire.Labels
	if err := json.Unmarshal([]byte(r.labels), &labels); err != nil || r.body != `{"note":"a stranger's text"}` || labels.Context.Integrity() != security.Untrusted {
		t.Errorf("it got %s, labelled %s", r.body, r.labels)
	}
}
