// Command bench measures admit beside its baselines and prints a Markdown table.
// docs/performance.md gives the method for each row.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"syscall"
	"time"

	"admit/bench/baseline"
)

// options are the flags that rows depend on.
type options struct {
	bin                    string
	runs, seconds          int
	crowd, waiting         int
	sockets, held          int
	connections            int
	baselines, showEachRun bool
}

func (o options) length() time.Duration { return time.Duration(o.seconds) * time.Second }

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run() error {
	// The program runs itself for each process that is not admit's.
	if len(os.Args) >= 4 && os.Args[1] == "as" {
		if os.Args[2] == "delay" {
			return delay(os.Args[3], os.Args[4])
		}
		return baseline.Run(os.Args[2], os.Args[3], os.Args[4:])
	}

	var o options
	chosen, skipped := regexp.MustCompile(""), regexp.MustCompile("^$")
	flag.TextVar(chosen, "rows", chosen, "run the rows whose names match this `regexp`")
	flag.TextVar(skipped, "skip", skipped, "leave out the rows whose names match this `regexp`")
	flag.IntVar(&o.runs, "runs", 3, "runs of each side of a row")
	flag.IntVar(&o.seconds, "seconds", 2, "the length of a run")
	flag.IntVar(&o.crowd, "crowd", 1_000_000, "tickets in a long line")
	flag.IntVar(&o.waiting, "waiting", 10_000_000, "tickets in the line of crowd/ten-million")
	flag.IntVar(&o.sockets, "sockets", 15_000, "open WebSockets")
	flag.IntVar(&o.held, "held", 10_000, "requests held at the gate")
	flag.IntVar(&o.connections, "connections", 256, "HTTP connections of the load")
	flag.BoolVar(&o.baselines, "baselines", true, "run the baselines too")
	flag.BoolVar(&o.showEachRun, "v", false, "print each figure as it is measured")
	flag.StringVar(&o.bin, "bin", "../bin", "the `folder` with the admit and worker binaries")
	list := flag.Bool("list", false, "print the rows' names and exit")
	flag.Parse()

	rows := slices.DeleteFunc(allRows(o), func(r row) bool { return !chosen.MatchString(r.name) || skipped.MatchString(r.name) })
	switch {
	case flag.NArg() > 0:
		return fmt.Errorf("%q is not a flag; choose rows with -rows", flag.Arg(0))
	case min(o.runs, o.seconds, o.connections) < 1:
		return errors.New("-runs, -seconds and -connections must be 1 or more")
	case min(o.crowd, o.waiting, o.sockets, o.held) < shortLine:
		return fmt.Errorf("-crowd, -waiting, -sockets and -held must be %d or more", shortLine)
	case len(rows) == 0:
		return errors.New("no row matches; -list prints their names")
	case *list:
		for _, r := range rows {
			fmt.Println(r.name)
		}
		return nil
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	return report(ctx, o, rows)
}

func allRows(o options) []row {
	rows := slices.Concat(checkRows(), joinRows(o), batchRows(), pollRows(o), gateRows(), fairRows(o), heldRows(), drainRows(), teamRows(), rushRows(), socketRows(), scaleRows(o))
	var far []row
	for _, r := range rows {
		if r.alsoFar {
			r.name, r.redis = "1ms/"+r.name, farRedis
			far = append(far, r)
		}
	}
	return slices.Concat(rows, []row{delayRow()}, far)
}
