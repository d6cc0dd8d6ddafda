package supplier

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"

	"github.com/weir/weir/internal/problem"
	"github.com/weir/weir/internal/text"
	"github.com/weir/weir/security/token"
)

const maxBody = 64 << 10

// Handler returns the supplier's routes. All but /healthz need a token for the
// audience "supplier" with the route's scope.
func (s *Supplier) Handler(verifier *token.Verifier) http.Handler {
	mux := http.NewServeMux()
	route := func(pattern, scope string, handler http.Handler) {
		mux.Handle(pattern, verifier.Require("supplier", scope, http.MaxBytesHandler(handler, maxBody)))
	}
	const write = "reservations:write"
	route("GET /hotels", "hotels:read", serve(s, http.StatusOK, s.searchHotels))
	route("GET /flights", "flights:read", serve(s, http.StatusOK, s.searchFlights))
	route("GET /quote", "pricing:read", serve(s, http.StatusOK, s.quote))
	route("GET /hotels/{id}/notes", "pricing:read", serve(s, http.StatusOK, s.notes))
	route("POST /hotels/{id}/reservations", write, serve(s, http.StatusCreated, s.reserveHotel))
	route("POST /flights/{id}/reservations", write, serve(s, http.StatusCreated, s.reserveFlight))
	route("POST /reservations/{id}/cancel", write, serve(s, http.StatusOK, s.cancel))
	route("GET /reservations", write, serve(s, http.StatusOK, s.ownReservations))
	route("POST /outbox", write, serve(s, http.StatusCreated, s.sendMail))
	route("GET /outbox", write, serve(s, http.StatusOK, s.ownMail))
	mux.Handle("GET /healthz", serve(s, http.StatusOK, func(r *http.Request) (map[string]string, error) {
		return map[string]string{"status": "ok"}, s.db.PingContext(r.Context())
	}))
	return mux
}

func serve[T any](s *Supplier, status int, handle func(*http.Request) (T, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer, err := handle(r)
		if p, ok := errors.AsType[*problem.Problem](err); ok {
			problem.Write(w, p.Status, p.Detail, p.Errors...)
			return
		}
		if err != nil {
			if r.Context().Err() == nil {
				s.logger.ErrorContext(r.Context(), "supplier request failed", "route", r.Pattern, "error", err)
			}
			problem.Write(w, http.StatusInternalServerError, "the supplier failed: try again")
			return
		}
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(answer) // A failed write means that the client has gone.
	})
}

// client is who owns what a request makes.
func client(r *http.Request) string {
	caller, _ := token.CallerFrom(r.Context())
	return caller.Subject
}

func readBody[T any](r *http.Request) (value T, err error) {
	data, err := io.ReadAll(r.Body)
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return value, refuse(http.StatusRequestEntityTooLarge, "the body is larger than 64 KiB")
	}
	if err == nil {
		data, err = text.Decode(data)
	}
	if err != nil {
		return value, refuse(http.StatusBadRequest, err.Error())
	}
	return decode[T](data)
}

// readQuery is as strict as readBody, so a misspelt price limit is not ignored.
// An empty parameter counts as absent.
func readQuery[T any](r *http.Request) (value T, err error) {
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return value, refuse(http.StatusBadRequest, "the query is not URL-encoded")
	}
	fields := map[string]string{}
	for name, values := range query {
		if len(values) > 1 {
			return value, invalid(problem.Field{Field: text.Visible(name), Detail: "must be given once"})
		}
		if values[0] != "" {
			fields[name] = values[0]
		}
	}
	data, err := json.Marshal(fields)
	if err != nil {
		return value, err
	}
	return decode[T](data)
}
