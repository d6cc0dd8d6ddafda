// Package cli is the weir command. root.go lists its commands.
package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	_ "time/tzdata" // A check may name a time zone, and a small image has none.

	"go.temporal.io/sdk/worker"
)

// Main runs the command line of this process, and exits.
func Main() {
	// Otherwise the first worker hashes the whole executable, which delays every start.
	worker.SetBinaryChecksum("weir " + readVersions().Version)
	// A run that waits in memory costs some 60 kB. One that has left it is read back when it is needed.
	worker.SetStickyWorkflowCacheSize(2000)
	a := &app{out: newPrinter(os.Stdout), log: newPrinter(os.Stderr)}
	os.Exit(a.execute(a.untilSignal(), os.Args[1:]))
}

// untilSignal returns a context that ends at the first Ctrl-C or SIGTERM. The
// second ends the process, which loses nothing that a crash would not.
func (a *app) untilSignal() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	// A reader that goes away, as head does, must not cut steps short.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	go func() {
		<-signals
		cancel()
		<-signals
		a.log.line("weir: stopped without waiting for the steps in flight")
		os.Exit(exitFailed)
	}()
	return ctx
}
