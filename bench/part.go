package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/pprof"

	sdkworker "go.temporal.io/sdk/worker"

	"github.com/weir/weir/internal/app/devserver"
)

// partVariable makes this command play a part, which it holds as JSON.
const partVariable = "WEIR_BENCH_PART"

// A part is played by a process of its own, so that its memory and processor time can be measured alone.
type part struct {
	// With Temporal, Store and Model, it is a worker of Weir's and of the plain loop.
	Temporal, Store, Model string
	// With these it is Temporal's server, on that PostgreSQL.
	Postgres, Dir string
	// Profile is where its CPU profile goes, if anywhere.
	Profile string
}

// A player is a process that plays a part. Only a server has an address.
type player struct {
	pid     int
	address string
}

// startPart returns once the part is ready. It is played until the lab closes.
func (l *lab) startPart(ctx context.Context, p part) (player, error) {
	self, err := os.Executable()
	if err != nil {
		return player{}, err
	}
	if *cpuProfile != "" {
		p.Profile = fmt.Sprint(*cpuProfile, ".", len(l.cleanups))
	}
	encoded, _ := json.Marshal(p) // Strings always encode.
	cmd := exec.CommandContext(ctx, self)
	cmd.Env, cmd.Stderr = append(os.Environ(), partVariable+"="+string(encoded)), os.Stderr
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		return player{}, err
	}
	l.later(func() { _, _ = in.Close(), cmd.Wait() })
	ready := bufio.NewScanner(out)
	if !ready.Scan() {
		return player{}, errors.New("a process of the benchmark ended before it was ready")
	}
	return player{cmd.Process.Pid, ready.Text()}, nil
}

// playPart prints a line when it is ready, and ends when its input does.
func playPart(ctx context.Context) (err error) {
	var p part
	if err := json.Unmarshal([]byte(os.Getenv(partVariable)), &p); err != nil {
		return err
	}
	l := &lab{modelURL: p.Model}
	defer l.close()
	if p.Postgres != "" {
		err = l.serveTemporal(ctx, p)
	} else {
		err = l.work(ctx, p)
	}
	if err == nil && p.Profile != "" {
		err = startProfile(p.Profile)
		defer pprof.StopCPUProfile()
	}
	if err != nil {
		return err
	}
	fmt.Println(l.address)
	_, err = io.Copy(io.Discard, os.Stdin)
	return err
}

func (l *lab) serveTemporal(ctx context.Context, p part) error {
	databases, err := temporalDatabases(ctx, p.Postgres)
	if err != nil {
		return err
	}
	s, err := devserver.Start(ctx, devserver.Config{Dir: filepath.Join(p.Dir, "unused"), NoUI: true, Databases: databases})
	if err == nil {
		l.address = s.Address
	}
	return err
}

func (l *lab) work(ctx context.Context, p part) error {
	sdkworker.SetStickyWorkflowCacheSize(2000) // As the weir command does.
	if err := l.connect(ctx, p.Temporal, p.Store); err != nil {
		return err
	}
	held, err := gated()
	if err != nil {
		return err
	}
	_, agentErr := l.agent(ctx)
	_, plainErr := l.plain(l.temporal)
	return errors.Join(agentErr, plainErr, l.host(ctx, held))
}

// connect points the lab at a server and a store.
func (l *lab) connect(ctx context.Context, address, store string) error {
	temporal, err := dial(address)
	if err != nil {
		return err
	}
	l.later(temporal.Close)
	weir, err := openWeir(ctx, temporal, store)
	if err == nil {
		l.temporal, l.weir = temporal, weir
		l.later(func() { _ = weir.Close() })
	}
	return err
}
