package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/starter"
)

func answerCommand(a *app) *cobra.Command {
	var question string
	cmd := &cobra.Command{
		Use:               "answer RUN TEXT",
		Short:             "Answer a question that a run's agent has asked",
		Example:           `  weir answer trip-1 "the one by the river"`,
		Args:              takes("RUN", "TEXT"),
		ValidArgsFunction: completeRuns(func(s starter.Status) bool { return s == starter.Waiting }),
		RunE: withClient(func(ctx context.Context, c *starter.Client, args []string) error {
			if err := c.Answer(ctx, args[0], question, args[1]); err != nil {
				return err
			}
			return a.acknowledge(ctx, c, args[0], "Answered %s.")
		}),
	}
	cmd.Flags().StringVar(&question, "question", "", "the `ID` of the question that is meant, if there are several")
	return cmd
}

func eventCommand(a *app) *cobra.Command {
	var id, value string
	cmd := &cobra.Command{
		Use:               "event RUN NAME",
		Short:             "Send a run an event that it waits for, or will",
		Example:           `  weir event order-7 paid --value '{"cents": 900}' --id payment-41`,
		Args:              takes("RUN", "NAME"),
		ValidArgsFunction: completeOpenRun,
		RunE: withClient(func(ctx context.Context, c *starter.Client, args []string) error {
			data, err := readArgument("--value", value, spec.MaxInput)
			if err != nil {
				return err
			}
			if err := c.SendEvent(ctx, args[0], args[1], id, data); err != nil {
				return err
			}
			return a.acknowledge(ctx, c, args[0], "Sent the event to %s.")
		}),
	}
	cmd.Flags().StringVar(&value, "value", "null", "the event's `JSON` (or @FILE)")
	cmd.Flags().StringVar(&id, "id", "", "the sender's `ID` for the event, by which a repeat counts once")
	return cmd
}

// wait says what a step waits for, and how to give it.
func (p *printer) wait(w starter.Wait) {
	switch spec.WaitKind(w.For) {
	case spec.ForAnswer:
		p.question(w)
		p.line("  To answer, until %s: %s", when(w.Until), shell("weir", "answer", w.Run, "--question", w.ID, "TEXT"))
	case spec.ForEvent:
		p.line("\n%s waits for an event until %s: %s", w.Node, when(w.Until), shell("weir", "event", w.Run, w.Event, "--value", "JSON"))
	case spec.ForTime:
		p.line("\n%s sleeps until %s.", w.Node, when(w.Until))
	}
}

func (p *printer) question(w starter.Wait) {
	p.line("\n%s asks (%s): %s", w.Node, p.label(w.Label), p.paint(bold, w.Question))
}

// prompt asks for a line, if there is somebody to type one.
func (p *printer) prompt() {
	if isTerminal(os.Stdin) {
		fmt.Fprint(p, p.paint(bold, "> "))
	}
}

// attendTo asks a question at the terminal, and returns once it is answered, here
// or anywhere else. Of any other wait, and with no terminal, it only tells.
func (f *follower) attendTo(ctx context.Context, w starter.Wait) error {
	if w.For != string(spec.ForAnswer) || f.quiet || !isTerminal(os.Stdin) && !f.takesPipedAnswers {
		f.log.wait(w)
		return nil
	}
	f.log.question(w)
	f.log.prompt()
	for {
		select {
		case line, open := <-typed():
			if !open && f.takesPipedAnswers {
				return cmp.Or(typingError, errors.New("the input ended before the question was answered"))
			} else if !open {
				f.log.wait(w)
				return nil
			} else if strings.TrimSpace(line) == "" { // A blank line is no answer, as it is no message.
				f.log.prompt()
				continue
			}
			if err := f.client.Answer(ctx, w.Run, w.ID, line); !errors.Is(err, starter.ErrState) && !errors.Is(err, starter.ErrUnconfirmed) {
				return err
			}
			return nil
		case <-time.After(idlePoll):
			waits, err := f.client.Waits(ctx, w.Run)
			if err != nil || gone(f.temporal) || !slices.ContainsFunc(waits, func(open starter.Wait) bool { return open.ID == w.ID }) {
				f.log.line("")
				return err
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
