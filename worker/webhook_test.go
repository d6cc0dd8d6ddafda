package worker

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/testsuite"
)

func TestAWebhookIsLeftAloneWhenItAsks(t *testing.T) {
	for _, c := range []struct {
		status      int
		header      string
		requests    int32
		final       bool
		least, most time.Duration
	}{
		{status: 500, requests: 2},
		{status: 503, header: "soon", requests: 2},
		{status: 410, requests: 1, final: true},
		{status: 429, header: "1800", requests: 1, least: 20 * time.Minute, most: 30 * time.Minute},
		{status: 503, header: time.Now().Add(30 * time.Minute).UTC().Format(http.TimeFormat), requests: 1, least: 20 * time.Minute, most: 30 * time.Minute},
		{status: 429, header: strings.Repeat("9", 30), requests: 1, least: 50 * time.Minute, most: time.Hour},
	} {
		var requests atomic.Int32
		receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			requests.Add(1)
			w.Header().Set("Retry-After", c.header)
			w.WriteHeader(c.status)
		}))
		defer receiver.Close()
		notify, err := Webhook(receiver.URL, strings.Repeat("A", 32))
		if err != nil {
			t.Fatal(err)
		}
		config := Config{Notify: notify, Logger: slog.New(slog.DiscardHandler)}
		var suite testsuite.WorkflowTestSuite
		suite.SetLogger(config.Logger)
		env := suite.NewTestActivityEnvironment()
		deliver := func(ctx context.Context, n Notice) error { return config.deliver(ctx, nil, n) }
		env.RegisterActivity(deliver)
		for _, id := range []string{"first", "second"} {
			_, err := env.ExecuteActivity(deliver, Notice{ID: id})
			told, ok := errors.AsType[*temporal.ApplicationError](err)
			if !ok || told.NonRetryable() != c.final || told.NextRetryDelay() < c.least || told.NextRetryDelay() > c.most {
				t.Errorf("%+v: for the %s notice Temporal is told %#v", c, id, told)
			}
		}
		if requests.Load() != c.requests {
			t.Errorf("%+v: the receiver got %d requests", c, requests.Load())
		}
	}
}
