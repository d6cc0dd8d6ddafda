package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/starter"
)

// typed gives the lines of standard input. Reading starts at the first question, so
// that a run in the background is not stopped for it before.
var typed = sync.OnceValue(func() <-chan string {
	lines := make(chan string)
	go func() {
		defer close(lines)
		var source io.Reader = os.Stdin
		if !isTerminal(os.Stdin) { // A file may start with a byte order mark.
			source = transform.NewReader(source, unicode.BOMOverride(transform.Nop))
		}
		in := bufio.NewScanner(source)
		for in.Buffer(nil, spec.MaxInput); in.Scan(); {
			lines <- in.Text()
		}
		if typingError = in.Err(); errors.Is(typingError, bufio.ErrTooLong) {
			typingError = usagef("a line of standard input is over the limit of %d bytes", spec.MaxInput)
		}
	}()
	return lines
})

// typingError says why the lines of typed ended early. Read it only once they have.
var typingError error

// ask shows an approval, and returns once it is decided, here or anywhere else.
func (f *follower) ask(ctx context.Context, approval starter.Approval) error {
	if err := f.log.approval(approval); err != nil {
		return err
	}
	if !isTerminal(os.Stdin) {
		f.log.line("There is no terminal to ask, so this call is denied. To decide later, use weir dev and weir start.")
		return f.answer(ctx, approval, unasked(noTerminal))
	}
	at, _ := endpoints()
	if err := f.log.howToDecide(approval, at); err != nil {
		return err
	}
	f.log.line("  To say why   answer n, and after it a reason for the agent")

	// What was typed before the question appeared is no answer to it.
	question, asked := time.After(150*time.Millisecond), false
	prompt := func() { fmt.Fprint(f.log, f.log.paint(bold, "Approve "+approval.Tool+"? [y/n] ")) }
	poll := time.NewTicker(200 * time.Millisecond)
	defer poll.Stop()
	for {
		select {
		case <-question:
			asked = true
			prompt()
		case line, open := <-typed():
			first, reason, _ := strings.Cut(strings.TrimSpace(line), " ")
			switch word := strings.ToLower(first); {
			case !open:
				f.log.line("\nThe terminal's input has ended, so this call is denied.")
				return f.answer(ctx, approval, unasked(inputEnded))
			case !asked:
			case (word == "y" || word == "yes") && reason == "": // A yes cannot carry a condition.
				return f.answer(ctx, approval, decision{approve: true, by: username()})
			case slices.Contains([]string{"n", "no"}, strings.TrimRight(word, ",:")):
				return f.answer(ctx, approval, decision{by: username(), reason: strings.TrimSpace(reason)})
			default:
				prompt()
			}
		case <-poll.C:
			now, err := f.client.Approval(ctx, approval.ID)
			if err != nil {
				return err
			}
			if now.Status != string(wire.Pending) {
				f.log.line("\n%s\n", decided(now))
				return nil
			}
			if gone(f.temporal) {
				f.log.line("")
				return errStopped
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// unattended stands in the audit log for who decided, when nobody could be asked.
const unattended = "weir run"

// The notes of such a denial. If it had to be signed, the log names the signer, and only these tell it from a person's.
const (
	noTerminal = "no terminal to ask"
	inputEnded = "the terminal's input ended"
)

// unasked is the denial that the command gives when nobody can answer.
func unasked(why string) decision { return decision{by: unattended, note: why, automatic: true} }

// answer sends a decision. That another came first is no failure.
func (f *follower) answer(ctx context.Context, approval starter.Approval, d decision) error {
	err := decide(ctx, f.client, approval, d)
	leftToOthers := errors.Is(err, starter.ErrNotApprover) && !d.automatic
	if leftToOthers || errors.Is(err, starter.ErrAlreadyDecided) || errors.Is(err, starter.ErrExpired) || errors.Is(err, starter.ErrUnconfirmed) {
		f.log.line("Your answer has not applied: %s.", err)
		err = nil
	}
	if err != nil && gone(f.temporal) {
		return errStopped
	}
	f.log.line("")
	return err
}

// decided says what became of an approval.
func decided(a starter.Approval) string {
	switch {
	case a.Status == string(wire.Pending) && len(a.ApprovedBy) > 0:
		return fmt.Sprintf("Approval %s of %s: approved by %d of the %d people that it needs.", a.ID, a.Tool, len(a.ApprovedBy), a.Needs)
	case a.By == "":
		return fmt.Sprintf("Approval %s of %s: %s.", a.ID, a.Tool, a.Status)
	case a.Verified:
		return fmt.Sprintf("Approval %s of %s: %s by %s.", a.ID, a.Tool, a.Status, a.By)
	}
	return fmt.Sprintf("Approval %s of %s: %s by %s (unverified).", a.ID, a.Tool, a.Status, a.By)
}
