package devserver

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"go.temporal.io/server/common/log/tag"
)

var errFatal = errors.New("the Temporal server cannot go on")

// logger passes the Temporal server's log to slog.
type logger struct {
	to *slog.Logger
	// closing mutes the log: services that stop in turn report each other's absence as errors.
	closing context.Context
}

func (l *logger) Debug(msg string, tags ...tag.Tag)  { l.log(slog.LevelDebug, msg, tags) }
func (l *logger) Info(msg string, tags ...tag.Tag)   { l.log(slog.LevelInfo, msg, tags) }
func (l *logger) Warn(msg string, tags ...tag.Tag)   { l.log(slog.LevelWarn, msg, tags) }
func (l *logger) Error(msg string, tags ...tag.Tag)  { l.log(slog.LevelError, msg, tags) }
func (l *logger) DPanic(msg string, tags ...tag.Tag) { l.log(slog.LevelError, msg, tags) }
func (l *logger) Panic(msg string, tags ...tag.Tag)  { panic(fmt.Sprint(msg, " ", attrs(tags))) }

// Fatal panics where Temporal's own logger would exit, so that Start can return
// the cause and a later failure is not silent.
func (l *logger) Fatal(msg string, tags ...tag.Tag) {
	if l.closing.Err() == nil {
		panic(fmt.Errorf("%w: %s %v", errFatal, msg, attrs(tags)))
	}
}

// recoverFatal, deferred, turns the panic of Fatal into an error.
func recoverFatal(err *error) {
	r := recover()
	if fatal, ok := r.(error); ok && errors.Is(fatal, errFatal) {
		*err = fatal
	} else if r != nil {
		panic(r)
	}
}

func (l *logger) log(level slog.Level, msg string, tags []tag.Tag) {
	if ctx := context.Background(); l.to.Enabled(ctx, level) && l.closing.Err() == nil {
		l.to.LogAttrs(ctx, level, msg, attrs(tags)...)
	}
}

func attrs(tags []tag.Tag) []slog.Attr {
	out := make([]slog.Attr, len(tags))
	for i, t := range tags {
		out[i] = slog.Any(t.Key(), t.Value())
	}
	return out
}
