package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/engine/spec"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/store"
	"github.com/weir/weir/starter"
)

func chatCommand(a *app) *cobra.Command {
	c := &chat{foreground: foreground{app: a, trail: trail{}, chatting: true}}
	var steps bool
	cmd := &cobra.Command{
		Use:   "chat GRAPH [-f FILE]... [--thread NAME]",
		Short: "Talk to a graph in the terminal, one message on each line",
		Long: `Talk to a graph in the terminal. Each line is the next message of one thread.
Questions and approvals are asked in line, and Ctrl-D ends the chat.

The graph's input must be a string, or an object whose one required field is a
string. Like weir run, it uses a running weir dev, or else starts the same.`,
		Example: `  weir chat travel
  weir chat -f tutor.yaml --thread spanish`,
		Args:              takes("[GRAPH]"),
		ValidArgsFunction: completeGraphs,
		RunE: observed(func(cmd *cobra.Command, args []string) (err error) {
			ctx := cmd.Context()
			if a.json {
				return usagef("a chat has no JSON: use weir run --thread NAME --json for each message")
			}
			if c.thread = cmp.Or(c.thread, "chat-"+wire.NewID()); wire.CheckID(c.thread) != nil {
				return usagef("--thread must be printable ASCII, and more than dots, slashes and spaces")
			}
			if err := c.find(ctx, first(args)); err != nil {
				return err
			}
			if _, err := spec.Of(c.graph).InputOfText(""); err != nil {
				return usagef("%w, so send its messages with weir run --thread NAME --input JSON", err)
			}
			a.log.noSteps = !steps
			return c.host(ctx, c.converse)
		}),
	}
	addFiles(cmd, &c.files)
	cmd.Flags().StringVar(&c.thread, "thread", "", "go on with the thread of this `NAME`, or begin it (default: a new one)")
	cmd.Flags().BoolVar(&steps, "steps", false, "show each step with its label, as weir run does")
	addStackFlags(cmd, &c.config)
	return cmd
}

// A chat is a weir run for each line that is typed, all in one thread.
type chat struct {
	foreground
	greeted bool
	// failed counts the messages that were refused, or did not complete.
	failed int
}

// converse follows one message after another, until the input ends or a message cannot.
func (c *chat) converse(ctx context.Context, s session) error {
	if !c.greeted {
		c.greeted = true
		c.sayIfOffline(c.app)
		c.log.line("Thread %s of %s. Ctrl-D ends the chat.", c.log.paint(bold, c.thread), c.graph.Name())
	}
	for {
		// After a takeover, the message in hand comes first.
		if !c.started && c.input == nil {
			if more, err := c.next(ctx, s.client); err != nil {
				return err
			} else if !more {
				return c.leave()
			}
		}
		err := c.attend(ctx, s)
		r, unread := readReport(context.WithoutCancel(ctx), s.client, c.id)
		if err != nil || unread != nil || !r.Status.Closed() {
			if c.started && !errors.Is(err, errStopped) {
				c.sayHowToGoOn()
			}
			return cmp.Or(err, unread)
		}
		if err := c.reply(r.Run); err != nil {
			return err
		}
		c.id, c.input, c.tried, c.started, c.trail, c.lastEvent = "", nil, false, false, trail{}, ""
	}
}

// next takes up a message that an earlier chat left open, which would hold up
// any other, or else reads one. It reports whether there is one.
func (c *chat) next(ctx context.Context, client *starter.Client) (bool, error) {
	thread, err := store.Of(client).Thread(ctx, c.graph.Name(), "", c.thread)
	if errors.Is(err, store.ErrNotFound) {
		return c.read(ctx)
	} else if err != nil {
		return false, err
	}
	open, err := store.Of(client).OpenMessages(ctx, thread.Key, store.Page{Limit: 1})
	if err != nil {
		return false, err
	} else if len(open) == 0 {
		return c.read(ctx)
	}
	c.id, c.started = open[0].ID, true
	c.log.line("\nAn earlier message has not ended: %s.", c.id)
	return true, nil
}

// read makes the input from the next line that the graph accepts, and reports whether there was one.
func (c *chat) read(ctx context.Context) (bool, error) {
	for {
		if isTerminal(os.Stdin) {
			c.log.line("")
		}
		c.log.prompt()
		select {
		case <-ctx.Done():
			return false, nil // Between messages, Ctrl-C interrupts nothing.
		case line, open := <-typed():
			if !open {
				return false, typingError
			}
			var err error
			if c.input, err = c.inputOf(line); err != nil {
				c.failed++
				c.log.line("That message was not sent: %s", err)
			} else if c.input != nil {
				return true, nil
			}
		}
	}
}

// inputOf returns the graph's input for a line, or nil for a blank one.
func (c *chat) inputOf(line string) (json.RawMessage, error) {
	if line = strings.TrimSpace(line); line == "" {
		return nil, nil
	} else if !utf8.ValidString(line) {
		return nil, errors.New("it is not UTF-8 text")
	}
	input, err := spec.Of(c.graph).InputOfText(line)
	if err == nil {
		_, _, err = spec.Of(c.graph).Accept(input)
	}
	if err != nil {
		return nil, err
	}
	return input, nil
}

// reply prints how a message ended, unless that has just been streamed to the same screen.
func (c *chat) reply(r starter.Run) error {
	var said string
	if r.Status != starter.Completed {
		c.failed++
		c.log.line("Run %s %s.", r.ID, c.log.status(r.Status))
	}
	if r.Status != starter.Completed || json.Unmarshal(r.Output, &said) != nil {
		return c.log.result(r, c.out)
	}
	var margin styled
	if isTerminal(os.Stdout) {
		if strings.TrimSpace(said) == strings.TrimSpace(c.streamed) && isTerminal(os.Stderr) {
			return nil
		}
		margin = safely("  %s ", c.out.paint(dim, r.Graph+" >")) // So that no line can pass for Weir's own.
	}
	for line := range strings.Lines(said) {
		c.out.line("%s%s", margin, strings.TrimRight(line, "\r\n"))
	}
	return nil
}

// leave ends the chat. To a script, a message that failed is a failure; a person has seen it.
func (c *chat) leave() error {
	c.sayHowToGoOn()
	if c.failed > 0 && !isTerminal(os.Stdin) {
		return fmt.Errorf("%s did not complete", count(c.failed, "message"))
	}
	return nil
}

func (c *chat) sayHowToGoOn() {
	c.log.line("\nTo go on: %s", c.withSameFlags("weir", "chat", c.graph.Name(), "--thread", c.thread))
}
