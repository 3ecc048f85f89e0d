// Command admit is a queued admission service: callers over the limit wait instead of being rejected.
package main

import (
	"context"
	"fmt"
	"math"
	"os"
	"slices"
	"syscall"

	"github.com/alecthomas/kong"

	"admit/internal/app"
)

type cli struct {
	Serve    serveCommand    `cmd:"" help:"Run the API, the admin listener, the gate and a worker."`
	Check    checkCommand    `cmd:"" help:"Find mistakes in a config file, a Redis or a site."`
	Routes   routesCommand   `cmd:"" help:"Print the gate's open routes for nginx."`
	Health   healthCommand   `cmd:"" help:"Exit 0 if a running process is ready."`
	Reload   reloadCommand   `cmd:"" help:"Have a running process read its config again, where there is no kill command."`
	Backup   backupCommand   `cmd:"" help:"Copy the private Redis and its secrets to a file, while it runs."`
	Restore  restoreCommand  `cmd:"" help:"Make a data folder from a backup."`
	Rehearse rehearseCommand `cmd:"" help:"Try a config on a simulated crowd, in a throwaway stack."`
	operatorCommands
	ChildWorker childCommand `cmd:"" hidden:""`

	Version kong.VersionFlag `help:"Print the version."`
}

func main() {
	if len(os.Args) == 1 || os.Args[1] == "help" {
		os.Args = slices.Concat(os.Args[:1], os.Args[min(2, len(os.Args)):], []string{"--help"})
	}
	command := app.ParseCommandLine(&cli{},
		kong.Name("admit"), kong.Description("Makes callers wait instead of rejecting them."),
		kong.Vars{"version": app.Version}, kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
		kong.BindTo(app.UntilStopped(), (*context.Context)(nil)))
	if err := command.Run(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

type serveCommand struct{ app.Serve }

func (c *serveCommand) Run(ctx context.Context) error {
	c.Install()
	controls := app.ReloadOnHangUp()
	controls.RunsChildren = true
	return c.Start(ctx, app.SecretsFromEnv(), controls)
}

type childCommand struct{ app.Child }

func (c *childCommand) Run(ctx context.Context) error { return c.Start(ctx, app.SecretsFromEnv()) }

type checkCommand struct{ app.Check }

func (c *checkCommand) Run(ctx context.Context) error { return c.Report(ctx, os.Stdout) }

type routesCommand struct{ app.Routes }

func (c *routesCommand) Run() error { return c.Print(os.Stdout) }

type reloadCommand struct {
	PID uint32 `arg:"" help:"The id of the process; 1 in its container."`
}

func (c *reloadCommand) Run() error {
	if c.PID == 0 || c.PID > math.MaxInt32 { // those would signal whole groups
		return fmt.Errorf("%d is not the id of a process", c.PID)
	}
	if err := syscall.Kill(int(c.PID), syscall.SIGHUP); err != nil {
		return fmt.Errorf("signal process %d: %w", c.PID, err)
	}
	return nil
}

type backupCommand struct{ app.Backup }

func (c *backupCommand) Run(ctx context.Context) error { return c.Write(ctx) }

type restoreCommand struct{ app.Restore }

func (c *restoreCommand) Run(ctx context.Context) error { return c.Read(ctx, os.Stdout) }

type healthCommand struct {
	URL string `default:"http://127.0.0.1:8081/readyz" env:"ADMIT_HEALTH_URL" help:"The URL to ask."`
}

func (c *healthCommand) Run(ctx context.Context) error { return app.Probe(ctx, c.URL) }
