// Package rehearse plays a simulated crowd against a throwaway copy of an operator's rooms, tells how
// it fared and what to change, and judges admit's promises by what it sees.
//
// The copy has its own Redis, secrets and shop, all on loopback. Nothing that the config names is touched.
package rehearse

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"time"
)

// ErrBroken means that the rehearsal ran, and saw a promise broken.
var ErrBroken = errors.New("a promise was broken")

// observations are all that a rehearsal has seen.
type observations struct {
	*plan
	start   time.Time
	people  []person
	tally   tally
	samples []sample
	stalls  []period
	jobs    []job
	memory  uint64
	// finished says that everyone was through before the run ended.
	finished bool
}

// Run rehearses, writes the report and prints it to out. If ctx ends first, it reports on what it has seen.
func Run(ctx context.Context, options Options, out, progress io.Writer) error {
	p, err := newPlan(options)
	if err != nil {
		return err
	}
	// A path that cannot be written is better found now than after the run.
	file, err := os.OpenFile(p.Report, os.O_WRONLY|os.O_CREATE, 0o644)
	if err != nil {
		return fmt.Errorf("the report: %w", err)
	}
	file.Close()
	fmt.Fprintln(out, p.describe())
	seen, err := p.perform(ctx, p.newPeople(), progress)
	if err != nil {
		return err
	}
	r := seen.report()
	if ctx.Err() != nil {
		r.Notes = append(r.Notes, "The run was interrupted.")
	}
	r.print(out)
	if err := r.save(p.Report); err != nil {
		return fmt.Errorf("the report: %w", err)
	}
	fmt.Fprintln(out, "\nThe report is", p.Report)
	if r.Broken() {
		return ErrBroken
	}
	if ctx.Err() != nil {
		return errors.New("the rehearsal was interrupted")
	}
	return nil
}

func (p *plan) perform(outer context.Context, people []person, progress io.Writer) (_ *observations, err error) {
	ctx, fail := context.WithCancelCause(outer)
	defer fail(nil)
	s := &stack{fail: fail}
	defer func() { err = errors.Join(err, s.close()) }()
	if err := s.open(ctx, p); err != nil {
		return nil, err
	}

	c, w := newCrowd(p, people, s), &watcher{stack: s, setRate: p.room.Rate}
	show, finish := newProgress(progress, p.For)
	watching, stop := context.WithCancel(ctx)
	var watch sync.WaitGroup
	watch.Go(func() {
		w.run(watching, p.For, func(now sample) {
			show(now.at.Sub(s.start), fmt.Sprintf("%d waiting, %d inside, %d turns", now.Waiting, now.Active, now.Totals.Admitted))
			c.reportStock(watching, now)
		})
	})
	c.run(ctx)
	stop()
	watch.Wait()
	finish()

	if ctx.Err() != nil && outer.Err() == nil {
		return nil, fmt.Errorf("the rehearsal's own stack stopped: %w", context.Cause(ctx))
	}
	if err := w.finish(context.WithoutCancel(ctx)); err != nil {
		return nil, err
	}
	s.shop.mu.Lock()
	defer s.shop.mu.Unlock()
	return &observations{p, s.start, people, c.tally, w.samples, w.stalls, slices.Clone(s.shop.jobs), w.memory, c.left.Load() == 0}, nil
}

// reportStock has each finished visit buy one, as a shop would report it.
func (c *crowd) reportStock(ctx context.Context, now sample) {
	if c.room.Stock == nil || now.Stock == nil {
		return
	}
	if left := max(0, *c.room.Stock-int(c.bought.Load())); left != *now.Stock {
		_ = c.stack.room.SetStock(ctx, &left) // the next sample tries again
	}
}
