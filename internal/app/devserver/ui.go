package devserver

import (
	"errors"
	"io/fs"
	"log/slog"
	"net/http"
	"net/url"
	"time"

	"github.com/labstack/echo/v4"
	"github.com/labstack/echo/v4/middleware"
	"github.com/temporalio/ui-server/v2/server/config"
	"github.com/temporalio/ui-server/v2/server/route"
	"github.com/temporalio/ui-server/v2/ui"

	"github.com/weir/weir/internal/adapter/temporalauth"
)

func (s *Server) startUI(port int) error {
	errorLog := slog.NewLogLogger(s.log.to.Handler(), slog.LevelWarn)
	router, err := uiRouter(s.Address)
	if err != nil {
		return err
	}
	router.Logger.SetOutput(errorLog.Writer())
	l, err := listen(port)
	if err != nil {
		return err
	}
	s.UIURL = "http://" + l.Addr().String()
	var pages http.Handler = router
	if s.keys != nil {
		pages = temporalauth.AskForToken(router)
	}
	s.ui = &http.Server{Handler: ownPagesOnly(pages), ReadHeaderTimeout: 10 * time.Second, ErrorLog: errorLog}
	go func() {
		if err := s.ui.Serve(l); !errors.Is(err, http.ErrServerClosed) {
			s.log.to.Error("The Temporal UI stopped", "error", err)
		}
	}()
	return nil
}

// uiRouter mounts the UI's routes itself. The UI's own server opens a port that
// no check of the Host header can be put in front of.
func uiRouter(temporalAddress string) (*echo.Echo, error) {
	cfg, err := config.NewConfigProviderWithRefresh(&config.Config{
		TemporalGRPCAddress: temporalAddress,
		DefaultNamespace:    namespace,
		EnableUI:            true,
		// Fetching news would send the cluster's id to Temporal's makers.
		DisableNewsFetch: true,
		// A reset would run activities again and apply old approvals anew.
		WorkflowResetDisabled: true,
	})
	if err != nil {
		return nil, err
	}
	assets, err := ui.Assets()
	if err != nil {
		return nil, err
	}
	if assets, err = fs.Sub(assets, "local"); err != nil {
		return nil, err
	}
	e := echo.New()
	e.Use(middleware.Secure())
	route.SetRenderRoute(e, "/")
	return e, errors.Join(route.SetAPIRoutes(e, cfg, nil), route.SetUIRoutes(e, "", assets, cfg))
}

// ownPagesOnly keeps other web pages in the user's browser away from the UI,
// which can read runs and approve their calls.
func ownPagesOnly(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// A page whose DNS name was rebound to loopback counts as same-origin,
		// but still sends that name. Any port will do, so that tunnels work.
		host := (&url.URL{Host: r.Host}).Hostname()
		switch {
		case host != loopback && host != "localhost" && host != "::1":
			http.Error(w, "The Temporal UI answers only as localhost or "+loopback+".", http.StatusForbidden)
		case fromOtherOrigin(r):
			http.Error(w, "The Temporal UI takes no requests from other sites.", http.StatusForbidden)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func fromOtherOrigin(r *http.Request) bool {
	if origin := r.Header.Get("Origin"); origin != "" {
		return origin != "http://"+r.Host
	}
	switch r.Header.Get("Sec-Fetch-Site") {
	case "", "none", "same-origin":
		return false
	}
	followedLink := r.Method == http.MethodGet && r.Header.Get("Sec-Fetch-Dest") == "document"
	return !followedLink
}
