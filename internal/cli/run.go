package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/app/devstack"
	"github.com/weir/weir/internal/engine/wire"
	"github.com/weir/weir/internal/local"
	"github.com/weir/weir/starter"
	"github.com/weir/weir/worker"
)

func runCommand(a *app) *cobra.Command {
	f := &foreground{app: a, trail: trail{}}
	cmd := &cobra.Command{
		Use:   "run GRAPH --input JSON|@FILE [-f FILE]...",
		Short: "Run a graph in the foreground, and ask about approvals in the terminal",
		Long: `Run a graph in the foreground, and ask about approvals in the terminal.

It uses a running weir dev, or else starts the same for its own duration. With no
terminal to ask, it denies. Steps go to standard error, and the result to
standard output. After Ctrl-C or a stall, the run is kept.`,
		Example: `  weir run booking --input @examples/lisbon.json
  weir run -f issues.yaml --input '{"task": "Triage issue 1"}'`,
		RunE: observed(func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			if err := f.resolve(ctx, first(args)); err != nil {
				return err
			}
			return f.host(ctx, f.attend)
		}),
	}
	f.addFlags(cmd)
	addStackFlags(cmd, &f.config)
	return cmd
}

// foreground is one weir run.
type foreground struct {
	*app
	request
	config devstack.Config
	// tried says that a start was sent, and started that it is known to have arrived.
	tried, started bool
	trail          trail
	lastEvent      string
	// chatting says that the run is a message of weir chat, and streamed is the last text that it showed.
	chatting bool
	streamed string
}

// A session is a client, and what this process runs for it.
type session struct {
	client *starter.Client
	// temporal is the address of the local stack's Temporal, if that is another process's.
	temporal string
	// own says that the stack ends with this process, and borrowed that it ends with another weir run.
	own, borrowed bool
	close         func() error
}

// host has a stack running while attend does, and calls attend again if it has to take one over.
func (f *foreground) host(ctx context.Context, attend func(context.Context, session) error) (err error) {
	if f.config.Graphs, err = load(ctx, f.files); err != nil {
		return err
	}
	defer closeAll(f.config.Graphs)
	f.config.Transient = true
	for {
		s, err := f.attach(ctx)
		if err != nil {
			return asUsage(err)
		}
		err = attend(ctx, s)
		if takeOver := err != nil && s.borrowed && (errors.Is(err, errStopped) || gone(s.temporal)) && ctx.Err() == nil; !takeOver {
			return errors.Join(f.conclude(ctx, s, err), s.close())
		}
		_ = s.close() // Its server has gone.
	}
}

// attach uses the stack that is running, or starts one.
func (f *foreground) attach(ctx context.Context) (session, error) {
	config := f.withDefaults(f.config, slog.LevelError) // The steps say what the warnings would.
	for waited := 0; ; waited++ {
		if at, running := endpoints(); running {
			s, err := f.join(ctx, config, at)
			if _, running := endpoints(); err == nil || running {
				return s, err
			}
		}
		s, err := devstack.Start(ctx, config)
		if err == nil {
			return session{client: s.Client, own: true, close: func() error { return f.drain(ctx, s) }}, nil
		} else if !errors.Is(err, local.ErrLocked) {
			return session{}, err
		}
		if waited == 10 { // Each attempt has waited a moment for the lock.
			f.log.line("Waiting for another weir on %s to finish starting or stopping.", config.Folder)
		}
	}
}

// join connects to a running stack or an outside Temporal, and hosts the files' graphs there.
func (f *foreground) join(ctx context.Context, config devstack.Config, at local.Endpoints) (session, error) {
	if config.CatalogFile != "" || config.RepoDir != "" || config.SignedApprovals {
		return session{}, usagef("--catalog, --repo and --signed-approvals cannot change workers that run elsewhere: give them to weir dev, or stop it")
	}
	c, err := starter.Dial(ctx)
	if err != nil {
		return session{}, err
	}
	s := session{client: c, temporal: at.Temporal, borrowed: at.Transient, close: c.Close}
	// Hosting a second version would also change the policy of other people's runs.
	switch err = sameVersion(ctx, c, config.Graphs); {
	case err != nil || len(config.Graphs) == 0:
	case at.Auth != "":
		var guest *devstack.Stack
		if guest, err = devstack.Join(ctx, config, at, c); err == nil {
			s.close = func() error { return errors.Join(f.drain(ctx, guest), c.Close()) }
		}
	default:
		host := worker.Config{Client: c, Logger: config.Logger}
		if host.Verifier, err = verifierFor(ctx, host.Logger); err == nil {
			var stop func()
			stop, err = worker.Start(ctx, host, config.Graphs...)
			s.close = func() error { stop(); return c.Close() }
		}
	}
	if err != nil {
		return session{}, errors.Join(err, c.Close())
	}
	return s, nil
}

// attend starts the run, unless it has been, and follows it until it ends or stalls.
func (f *foreground) attend(ctx context.Context, s session) error {
	if !f.started {
		// A Ctrl-C must not leave it unknown whether the run has started.
		starting, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
		defer cancel()
		// The id is fixed first, so that a start repeated after a takeover is the same run.
		f.id = cmp.Or(f.id, f.graph.Name()+"-"+wire.NewID())
		_, err := f.start(starting, s.client)
		if exists := errors.Is(err, starter.ErrExists); err != nil && (!exists || !f.tried) {
			f.tried = !exists
			return err
		}
		f.started = true
		if !f.chatting {
			f.sayIfOffline(f.app)
		}
		f.sayIfUnhosted(ctx, s.client, f.graph.Name(), "the run")
		if !f.log.noSteps {
			f.log.line("Run %s of %s", f.log.paint(bold, f.id), f.graph.Name())
		}
	}
	follower := newFollower(f.app, s.client, f.id)
	follower.temporal, follower.trail, follower.decide = s.temporal, f.trail, follower.ask
	follower.takesPipedAnswers = f.chatting
	stop := follower.showText(ctx, &f.lastEvent)
	defer func() { f.streamed = stop() }()
	return follower.follow(ctx)
}

// conclude says how the run ended or, if it has not, how to go on.
func (f *foreground) conclude(ctx context.Context, s session, cause error) error {
	if !f.started {
		return cause
	}
	r, err := readReport(context.WithoutCancel(ctx), s.client, f.id)
	if err != nil {
		return errors.Join(cause, err)
	}
	if r.Status.Closed() {
		f.log.line("Run %s %s, with the label %s.", r.ID, f.log.status(r.Status), f.log.label(r.Label))
	} else {
		f.log.stalls(r.family)
		f.log.line("\nThe run is kept.")
		if s.own || len(f.files) > 0 || errors.Is(cause, errStopped) {
			f.log.line("  It goes on under   %s", f.hostCommand(s))
		}
		f.log.line("  To follow it       %s", shell("weir", "show", r.ID, "--wait"))
		f.log.line("  To cancel it       %s", shell("weir", "cancel", r.ID))
	}
	if f.json {
		err = f.out.json(r, "  ")
	} else {
		err = f.log.result(r.Run, f.out)
	}
	if cause != nil && !r.Status.Closed() {
		return fmt.Errorf("run %s has not ended: %w", r.ID, cause)
	}
	return errors.Join(err, r.failure())
}

// hostCommand returns the command that hosts the run when this one has ended.
func (f *foreground) hostCommand(s session) styled {
	words := []string{"weir", "dev"}
	if _, running := endpoints(); running && !s.own && !s.borrowed {
		words[1] = "worker"
	}
	return f.withSameFlags(words...)
}

// withSameFlags returns a command with the files and the stack's flags that this one was given.
func (f *foreground) withSameFlags(words ...string) styled {
	for _, file := range f.files {
		words = append(words, "-f", file)
	}
	if f.config.CatalogFile != "" {
		words = append(words, "--catalog", f.config.CatalogFile)
	}
	if f.config.RepoDir != "" {
		words = append(words, "--repo", f.config.RepoDir)
	}
	if f.config.SignedApprovals {
		words = append(words, "--signed-approvals")
	}
	return shell(words...)
}
