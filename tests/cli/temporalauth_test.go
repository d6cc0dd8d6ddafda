package cli

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/weir/weir/internal/testenv/need"
)

func TestTemporalAsksForAToken(t *testing.T) {
	stock := need.Program(t, "temporal")
	u := newUser(t)
	_, at := u.dev("--temporal-auth")
	token := func(args ...string) string {
		return strings.TrimSpace(u.weir(0, append([]string{"auth", "token"}, args...)...).stdout.String())
	}
	reader, writer := token("temporal", "--scope", "temporal:read"), token("temporal", "--scope", "temporal:write")
	secret := u.weir(0, "auth", "client", "add", "other", "--scope", "temporal:elsewhere:write").stdout.String()
	elsewhere := u.with("WEIR_CLIENT_ID=other", "WEIR_CLIENT_SECRET="+strings.TrimSpace(secret)).weir(0, "auth", "token", "temporal").stdout.String()
	temporal := func(token string, args ...string) *process {
		return u.with("TEMPORAL_ADDRESS="+at.Temporal, "TEMPORAL_TLS=false", "TEMPORAL_API_KEY="+strings.TrimSpace(token)).spawn(nil, stock, args...)
	}

	u.weir(0, "start", "booking", "--id", "trip", "--input", "@"+example("porto"))
	held := u.pending("trip")
	describe := []string{"workflow", "describe", "--workflow-id", "trip"}
	approve := []string{"workflow", "signal", "--workflow-id", "trip", "--name", "approval", "--input", `{"id": "` + held.ID + `", "approve": true, "by": "me"}`}
	// The last has the scopes, but is for an agent, who could otherwise replay it.
	for _, refused := range []string{"", "no.such.token", elsewhere, token("search")} {
		temporal(refused, describe...).exits(1).says("unauthorized")
		temporal(refused, approve...).exits(1).says("unauthorized")
	}
	temporal(reader, describe...).exits(0).says("booking")
	temporal(reader, approve...).exits(1).says("unauthorized")

	for password, want := range map[string]int{"": http.StatusUnauthorized, "expired": http.StatusUnauthorized, reader: http.StatusOK} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, at.TemporalUI+"/api/v1/namespaces/default/workflows/trip", nil)
		u.must(err)
		if password != "" {
			request.SetBasicAuth("me", password)
		}
		answer, err := http.DefaultClient.Do(request)
		u.must(err)
		body, err := io.ReadAll(answer.Body)
		u.must(err)
		u.must(answer.Body.Close())
		asks, shows := answer.Header.Get("WWW-Authenticate") != "", strings.Contains(string(body), "booking")
		if answer.StatusCode != want || asks == shows {
			t.Errorf("the UI answers the password %.10q with %s, %v: %.200s", password, answer.Status, answer.Header, body)
		}
	}
	// Weir's own commands take a token in the same way, when they are not told of the data folder.
	outside := u.with("TEMPORAL_ADDRESS="+at.Temporal, "TEMPORAL_TLS=false", "WEIR_DATABASE_URL="+u.data.Store())
	outside.weir(1, "approve", held.ID).says("unauthorized", "TEMPORAL_API_KEY")
	outside.with("TEMPORAL_API_KEY="+reader).weir(1, "approve", held.ID).says("unauthorized")
	outside.with("TEMPORAL_API_KEY="+writer).weir(0, "start", "search", "--input", "@"+example("search"))
	if again := u.pending("trip"); again.ID != held.ID {
		t.Fatal("a refused signal decided the approval")
	}
	u.wantReservations(0)

	temporal(writer, approve...).exits(0)
	u.weir(0, "show", "trip", "--wait")
	u.wantReservations(1)

	// Temporal's own services have no token, and still run schedules.
	temporal(writer, "schedule", "create", "--schedule-id", "tick", "--interval", "1s", "--remaining-actions", "1", "--task-queue", "none", "--type", "Tick").exits(0)
	u.eventually("the schedule to start a workflow", func() bool {
		return strings.Contains(temporal(reader, "workflow", "list").exits(0).stdout.String(), "Tick")
	})
}
