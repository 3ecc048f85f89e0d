package app

import (
	"context"
	"errors"
	"slices"
	"sync"
)

// stage orders a shutdown: a stage's loops are stopped, and waited for, before the next one's.
type stage int

const (
	working stage = iota // drains, running jobs and monitoring
	serving              // listeners, sockets and callbacks, which go on while jobs finish
	shared               // what the others depend on
	storage              // the private Redis
	stageCount
)

// stages runs a process's loops. The first failure is sent on failed.
type stages struct {
	failed  chan error
	running [stageCount]struct {
		ctx   context.Context
		stop  context.CancelFunc
		loops sync.WaitGroup
	}
	closers []func() error
}

func (s *stages) init() {
	s.failed = make(chan error, 1)
	for i := range s.running {
		s.running[i].ctx, s.running[i].stop = context.WithCancel(context.Background())
	}
}

// start runs a loop, which is to block until its context ends.
func (s *stages) start(at stage, loop func(context.Context) error) {
	running := &s.running[at]
	running.loops.Go(func() {
		if err := ignoreCancellation(running.ctx, loop(running.ctx)); err != nil {
			select {
			case s.failed <- err:
			default:
			}
		}
	})
}

// atStop has a function called when a stage stops, beside its loops.
func (s *stages) atStop(at stage, stop func()) {
	s.start(at, func(ctx context.Context) error {
		<-ctx.Done()
		stop()
		return nil
	})
}

// atExit has a function called once every loop has stopped; the last one given goes first.
func (s *stages) atExit(closer func() error) { s.closers = append(s.closers, closer) }

func (s *stages) shutDown() (err error) {
	for i := range s.running {
		s.running[i].stop()
		s.running[i].loops.Wait()
	}
	for _, closer := range slices.Backward(s.closers) {
		err = errors.Join(err, closer())
	}
	return err
}
