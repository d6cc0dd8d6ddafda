package temporalauth

import "net/http"

// AskForToken stands in front of the Temporal UI, which passes a bearer token on
// but cannot ask for one. It has the browser ask, as for a password. It checks
// no token: Temporal does.
//
// A browser also sends that password with a form from another site, and the UI skips
// its own check for those when it is given a token. So they are refused here.
func AskForToken(ui http.Handler) http.Handler {
	return http.NewCrossOriginProtection().Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "" {
			challenge(w)
			http.Error(w, "Give any name and, as the password, what weir auth token temporal prints.", http.StatusUnauthorized)
			return
		}
		if _, password, ok := r.BasicAuth(); ok {
			r = r.Clone(r.Context())
			r.Header.Set("Authorization", "Bearer "+password)
		}
		if r.Method == http.MethodGet {
			w = askAgain{w}
		}
		ui.ServeHTTP(w, r)
	}))
}

func challenge(w http.ResponseWriter) {
	w.Header().Set("WWW-Authenticate", `Basic realm="Temporal"`)
}

// askAgain makes the browser ask for another token when one cannot even read, as after it has expired.
type askAgain struct{ http.ResponseWriter }

func (w askAgain) WriteHeader(status int) {
	if status == http.StatusForbidden {
		challenge(w)
		status = http.StatusUnauthorized
	}
	w.ResponseWriter.WriteHeader(status)
}

// Unwrap lets [http.ResponseController] flush.
func (w askAgain) Unwrap() http.ResponseWriter { return w.ResponseWriter }
