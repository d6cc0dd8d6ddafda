package serve_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"go.temporal.io/api/serviceerror"

	"github.com/weir/weir/internal/app/serve"
)

var quiet = slog.New(slog.DiscardHandler)

func open(t *testing.T) *serve.Server {
	t.Parallel()
	s, err := serve.Options{Listen: "127.0.0.1:0"}.Open(t.Context(), quiet)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}

func TestStoppingAnswersAHeldRequest(t *testing.T) {
	s := open(t)
	ctx, stop := context.WithCancel(t.Context())
	served := make(chan error, 1)
	go func() {
		served <- s.Serve(ctx, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			stop()
			<-r.Context().Done()
			w.WriteHeader(http.StatusAccepted)
		}))
	}()
	resp, err := http.Get(s.URL)
	if err != nil {
		t.Fatal(err)
	}
	resp.Body.Close()
	if err := <-served; err != nil || resp.StatusCode != http.StatusAccepted {
		t.Errorf("got %s, and Serve returned %v", resp.Status, err)
	}
}

func TestSlowHeadersAreDropped(t *testing.T) {
	s := open(t)
	go func() { _ = s.Serve(t.Context(), http.NotFoundHandler()) }()
	conn, err := net.Dial("tcp", strings.TrimPrefix(s.URL, "http://"))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	fmt.Fprint(conn, "GET / HTTP/1.1\r\n")
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	if _, err := io.ReadAll(conn); err != nil {
		t.Errorf("the server kept the connection: %v", err)
	}
}

func TestAwaitWaitsOnlyForWhatMayComeUp(t *testing.T) {
	for cause, waits := range map[error]bool{
		&net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}:     true,
		&net.DNSError{Name: "postgres", IsNotFound: true}:       true,
		&pgconn.PgError{Code: "57P03", Message: "starting up"}:  true,
		serviceerror.NewUnavailable("not yet"):                  true,
		serviceerror.NewNamespaceNotFound("default"):            true,
		&pgconn.PgError{Code: "28P01", Message: "bad password"}: false,
		errors.New("set WEIR_DATABASE_URL"):                     false,
	} {
		synctest.Test(t, func(t *testing.T) {
			tries := 0
			_, err := serve.Await(t.Context(), quiet, func(context.Context) (int, error) {
				if tries++; tries < 10 {
					return 0, fmt.Errorf("connect: %w", cause)
				}
				return tries, nil
			})
			if (err == nil) != waits {
				t.Errorf("%v: got %v after %d tries", cause, err, tries)
			}
		})
	}
}
