package store

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/security"
)

func said(message, text string, level security.Confidentiality) []wire.StreamEvent {
	return []wire.StreamEvent{{Type: wire.StreamText, Label: security.NewLabel(security.Trusted, level), Message: message, Text: new(security.Text(text, security.Taint{}))}}
}

func runAt(status wire.Status, version int) *wire.Journal {
	return &wire.Journal{Run: &wire.Run{ID: "id", Key: "r", Status: status, Version: version, Started: noon, Updated: noon}}
}

// followed reads a stream to its end, as one line for each event.
func followed(t *testing.T, s *Store, after string) (lines []string) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for e, err := range s.Follow(ctx, "r", must(wire.ParseStreamID(after))) {
		if err != nil {
			t.Error(err)
		}
		line := fmt.Sprint(e.ID, " ", e.Type, " ", e.Message, e.Call, e.Status, e.Node)
		if e.Text != nil {
			line += " " + e.Text.String()
		}
		lines = append(lines, line)
	}
	return lines
}

func TestStreamResumesAfterAnyEvent(t *testing.T) {
	onBoth(t, func(t *testing.T, location string) {
		s, ctx := open(t, location), t.Context()
		step := &wire.Journal{Steps: []wire.Step{{Seq: 1, Node: "input"}}}
		for range 2 { // A repeated write adds nothing.
			ok(t, s.Record(ctx, "r", step))
			ok(t, s.StreamCall(ctx, "r", wire.StreamEvent{Type: wire.StreamCall, Call: "c"}))
			ok(t, s.Record(ctx, "r", runAt(wire.Waiting, 1)))
		}
		ok(t, s.BeginTurn(ctx, "r", "turn", "a"))
		ok(t, s.StreamTurn(ctx, "r", "turn", "a", said("a", "lost", security.Private)))
		ok(t, s.BeginTurn(ctx, "r", "turn", "b"))
		if err := s.StreamTurn(ctx, "r", "turn", "a", said("a", "late", security.Private)); !errors.Is(err, ErrSuperseded) {
			t.Errorf("an attempt that was taken over wrote with the error %v", err)
		}
		ok(t, s.BeginTurn(ctx, "r", "turn", "c")) // The attempt before wrote nothing to withdraw.
		ok(t, s.StreamTurn(ctx, "r", "turn", "c", said("c", "a\x00b", security.UserIdentity)))
		ok(t, s.StreamTurn(ctx, "r", "turn", "c", said("c", "two", security.Public)))
		ok(t, s.Record(ctx, "r", runAt(wire.Cancelled, 2)))
		ok(t, s.StreamTurn(ctx, "r", "turn", "c", said("c", "after the end", security.Public)))

		want := []string{"1 step input", "2 call c", "3 status waiting", "3.1 text a lost", "3.2 withdraw a", "3.2.1 text c a\x00b", "4 text c two", "end end cancelled"}
		equal(t, "the stream", followed(t, s, ""), want)
		for i, line := range want {
			id, _, _ := strings.Cut(line, " ")
			equal(t, "after "+id, fmt.Sprint(followed(t, s, id)), fmt.Sprint(want[i+1:]))
		}

		ok(t, s.Forget(ctx, must(s.Closed(ctx, "", time.Now()))))
		equal(t, "once forgotten", followed(t, s, ""), want[len(want)-1:])
	})
}

func TestReaderInAnotherProcessMissesNothingOfParallelWriters(t *testing.T) {
	onBoth(t, func(t *testing.T, location string) {
		const writers, each = 4, 60 // More than a page in all.
		stores, reader := []*Store{open(t, location), open(t, location)}, open(t, location)
		live := make(chan []string)
		go func() { live <- followed(t, reader, "") }()
		var wg sync.WaitGroup
		for w := range writers {
			wg.Go(func() {
				s, turn := stores[w%2], fmt.Sprint("turn", w)
				err := s.BeginTurn(t.Context(), "r", turn, turn)
				for i := range each {
					err = errors.Join(err, s.StreamTurn(t.Context(), "r", turn, turn, said(turn, fmt.Sprint(i), security.Confidentiality(i%3))))
				}
				if err != nil {
					t.Error(err)
				}
			})
		}
		wg.Wait()
		ok(t, stores[0].Record(t.Context(), "r", runAt(wire.Completed, 1)))
		got := <-live
		equal(t, "the number of events", len(got), writers*each+1)
		equal(t, "what was read as it happened", got, followed(t, reader, ""))
	})
}
