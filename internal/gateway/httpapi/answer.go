package httpapi

import (
	"net/http"

	"github.com/weir/weir/internal/text"
)

// WriteJSON answers with a body that no cache keeps.
func WriteJSON[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	data, _ := text.Marshal(body)      // Its parts were decoded from JSON.
	_, _ = w.Write(append(data, '\n')) //nolint:gosec // It is JSON that no browser may sniff. A failed write means that the client has gone.
}
