package store

import (
	"errors"
	"strings"
	"sync"
	"testing"
	"time"
)

func TestProcessesTakeTurnsAtASession(t *testing.T) {
	onBoth(t, func(t *testing.T, location string) {
		ctx, stores := t.Context(), [2]*Store{}
		for i := range stores {
			stores[i] = must(Open(ctx, location))
			defer stores[i].Close()
		}
		s := stores[0]
		ok(t, s.OpenSession(ctx, "old", "", time.Now().Add(-time.Second)))
		_, err := s.Session(ctx, "old")
		missing(t, "an expired session", err)

		ok(t, s.OpenSession(ctx, "id", "", time.Now().Add(time.Hour)))
		var all sync.WaitGroup
		for i := range 6 {
			all.Go(func() {
				ok(t, stores[i%2].ChangeSession(ctx, "id", func(sealed string) (string, error) {
					time.Sleep(10 * time.Millisecond) // Long enough for another to overlap, if it could.
					return sealed + "x", nil
				}))
			})
		}
		all.Wait()
		refused := errors.New("refused")
		if err := s.ChangeSession(ctx, "id", func(string) (string, error) { return "", refused }); !errors.Is(err, refused) {
			t.Errorf("a change that failed gave %v", err)
		}
		equal(t, "the session", must(s.Session(ctx, "id")), strings.Repeat("x", 6))

		ok(t, stores[1].CloseSession(ctx, "id"))
		missing(t, "changing a closed session", s.ChangeSession(ctx, "id", nil))
	})
}
