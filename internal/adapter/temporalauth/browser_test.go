package temporalauth

import (
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestOnlyTheUIsOwnPagesCanActWithTheBrowsersToken(t *testing.T) {
	for site, want := range map[string]string{"same-origin": "Bearer the-token", "same-site": "", "cross-site": ""} {
		var got string
		ui := http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { got = r.Header.Get("Authorization") })
		signal := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/api/v1/namespaces/default/workflows/trip/signal/approval", nil)
		signal.SetBasicAuth("me", "the-token")
		signal.Header.Set("Sec-Fetch-Site", site)
		if AskForToken(ui).ServeHTTP(httptest.NewRecorder(), signal); got != want {
			t.Errorf("from a %s page, the UI was sent %q, want %q", site, got, want)
		}
	}
}
