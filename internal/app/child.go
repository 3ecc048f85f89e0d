package app

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"admit/internal/loop"
	"admit/internal/notify/callback"
)

// ChildCommand is the hidden command with which `admit serve` runs its worker. In a process of its
// own, the drain does not queue behind a flood of requests for a core, a descriptor or a connection to Redis.
const ChildCommand = "child-worker"

// reportEvery is how often the child tells its counts, if they have changed.
const reportEvery = 250 * time.Millisecond

// child supervises the worker of a front end.
type child struct {
	// command returns a call that has not been started.
	command func() *exec.Cmd

	mu sync.Mutex
	// past sums the counts of workers that have ended, and latest has those of the one that runs.
	past, latest callback.Stats
}

// superviseWorker returns once the first turns have been given.
func (f *frontEnd) superviseWorker(ctx context.Context, redisURL string, memory int64) error {
	program, err := os.Executable()
	if err != nil {
		return fmt.Errorf("find this program, to run its worker: %w", err)
	}
	c := &child{command: func() *exec.Cmd {
		cmd := exec.Command(program, ChildCommand, "--memory-limit", fmt.Sprint(memory), "--stop-timeout", f.flags.StopTimeout.String(),
			"--log-level", f.flags.LogLevel.String(), "--log-format", f.flags.LogFormat)
		cmd.Env = append(os.Environ(), "ADMIT_REDIS="+redisURL, CallbackSecretVariable+"="+f.secrets.CallbackSecret)
		cmd.Stderr, cmd.SysProcAttr = os.Stderr, &syscall.SysProcAttr{Setpgid: true} // a terminal's Ctrl-C is for the parent
		return cmd
	}}
	f.callbackStats = c.stats
	started, ended := make(chan struct{}, 1), make(chan error, 1)
	f.start(working, func(ctx context.Context) error {
		for pauses := loop.NewRestarts(); ; {
			err := c.run(ctx, started)
			if ctx.Err() != nil {
				return nil
			}
			select {
			case ended <- err:
			default:
			}
			f.log.Error("the worker has ended, and is started again", "error", err)
			if !pauses.Sleep(ctx) {
				return nil
			}
		}
	})
	select {
	case <-started:
		return nil
	case err := <-ended:
		return fmt.Errorf("the worker did not start: %w", err)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// run starts one worker and waits for its end, which it asks for when ctx ends.
func (c *child) run(ctx context.Context, reported chan<- struct{}) error {
	cmd := c.command()
	_, inputErr := cmd.StdinPipe() // it closes if this process dies
	reports, outputErr := cmd.StdoutPipe()
	if err := errors.Join(inputErr, outputErr); err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = cmd.Process.Signal(syscall.SIGTERM) })() // it may have gone already
	var stats callback.Stats
	for decoder := json.NewDecoder(reports); decoder.Decode(&stats) == nil; loop.Nudge(reported) {
		c.mu.Lock()
		c.latest = stats
		c.mu.Unlock()
	}
	c.mu.Lock()
	c.past, c.latest = c.past.Plus(c.latest), callback.Stats{}
	c.mu.Unlock()
	return errors.Join(errors.New("its process has exited"), cmd.Wait())
}

func (c *child) stats() callback.Stats {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.past.Plus(c.latest)
}

// Child is the worker that a front end supervises. It reports on standard output, first when it is
// ready, and dies as its parent did when standard input ends.
type Child struct {
	Redis string `env:"ADMIT_REDIS" required:""`
	Limits
	Logging
}

// Start works until ctx ends, and then lets running jobs finish.
func (c *Child) Start(ctx context.Context, secrets Secrets) (err error) {
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin) // however it ends, the parent has gone
		os.Exit(1)
	}()
	// pkill signals both processes, and the parent passes a stop on. That second one must not end this at once.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP, syscall.SIGTERM, os.Interrupt)
	p := &process{log: c.Install().With("process", "worker"), secrets: secrets}
	p.init()
	defer func() { err = errors.Join(ignoreCancellation(ctx, err), p.shutDown()) }()
	p.applyBudget(int64(c.MemoryLimit))
	if err := p.connect(ctx, c.Redis); err != nil {
		return err
	}
	p.followCallbacks()
	p.work(ctx, c.StopTimeout)
	p.start(shared, func(ctx context.Context) error {
		for told := (*callback.Stats)(nil); ctx.Err() == nil; loop.Sleep(ctx, reportEvery) {
			if stats := p.callbacks.Stats(); told == nil || stats != *told {
				told, _ = &stats, json.NewEncoder(os.Stdout).Encode(stats) // only a parent that has gone does not read
			}
		}
		return nil
	})
	select {
	case <-ctx.Done():
		return nil
	case err := <-p.failed:
		return err
	}
}
