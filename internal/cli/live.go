package cli

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/weir/weir/starter"
)

// livePatience is how long a step waits for the text before it, should the stream lack that step.
const livePatience = 5 * time.Second

// liveText prints the text that a run's agents stream. It takes turns with the
// follower that prints the steps, so that each text is in its place between them.
type liveText struct {
	log *printer

	// mu is held by whoever is printing.
	mu    sync.Mutex
	moved *sync.Cond
	// reached is the last step that the stream has told of, and printed the last that the follower has printed.
	reached, printed int
	stopped          bool
	// message is the one whose line is unfinished.
	message string
	// said is the text of the message printed last, which is saidIn.
	said, saidIn string
}

// showText prints a run's text while f follows it, until stop is called. It goes on
// after the event whose id is in last, and keeps that up to date. Stop returns the last message's text.
func (f *follower) showText(ctx context.Context, last *string) (stop func() string) {
	l := &liveText{log: f.log, printed: f.trail[f.id]}
	l.moved = sync.NewCond(&l.mu)
	decide := f.decide
	f.log.live, f.decide = l, func(ctx context.Context, a starter.Approval) error {
		l.mu.Lock() // No model writes into the question.
		defer l.mu.Unlock()
		l.endLine()
		return decide(ctx, a)
	}
	ctx, cancel := context.WithCancel(ctx)
	var reading sync.WaitGroup
	reading.Go(func() {
		defer l.stop()
		for e, err := range f.client.Events(ctx, f.id, *last) {
			if err != nil {
				return // The steps and the result are still shown.
			}
			l.mu.Lock()
			l.print(e)
			*last = e.ID
			l.mu.Unlock()
		}
	})
	return func() string {
		cancel()
		l.stop()
		reading.Wait()
		f.log.live = nil
		return l.said
	}
}

func (l *liveText) stop() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.endLine()
	l.stopped = true
	l.moved.Broadcast()
}

// yield waits for the text that comes before a step, and holds back the rest until resume is called.
func (l *liveText) yield(s step) (resume func()) {
	defer time.AfterFunc(livePatience, l.stop).Stop()
	l.mu.Lock()
	if s.Depth == 0 {
		for l.reached < s.Seq && !l.stopped {
			l.moved.Wait()
		}
		l.printed = s.Seq
		l.moved.Broadcast()
	}
	l.endLine()
	return l.mu.Unlock
}

func (l *liveText) print(e starter.Event) {
	switch e.Type {
	case starter.EventStep:
		l.endLine()
		l.reached = max(l.reached, e.Step.Seq)
		l.moved.Broadcast()
		for l.printed < e.Step.Seq && !l.stopped {
			l.moved.Wait()
		}
	case starter.EventWithdraw:
		l.said = ""
		l.endLine()
		l.log.line("  %s withdraws that text", e.Node)
	case starter.EventText:
		if l.saidIn != e.Message {
			l.said, l.saidIn = "", e.Message
		}
		l.said += e.Text
		// Each line has a margin, so that a model cannot write one that looks like Weir's own.
		for line := range strings.Lines(e.Text) {
			if l.message != e.Message {
				l.endLine()
				fmt.Fprint(l.log, safely("  %s ", l.log.paint(dim, e.Node+" >")))
				l.message = e.Message
			}
			words, ended := strings.CutSuffix(line, "\n")
			if fmt.Fprint(l.log, safely("%s", strings.TrimSuffix(words, "\r"))); ended {
				l.endLine()
			}
		}
	}
}

func (l *liveText) endLine() {
	if l.message != "" {
		fmt.Fprintln(l.log)
		l.message = ""
	}
}
