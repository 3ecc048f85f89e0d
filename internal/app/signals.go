package app

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

// UntilStopped returns a context that ends on SIGINT or SIGTERM. A second signal ends the process at once.
func UntilStopped() context.Context {
	ctx, restore := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, restore)
	return ctx
}

// ReloadOnHangUp returns the Controls of a process that an operator runs.
func ReloadOnHangUp() Controls {
	hangUps := make(chan os.Signal, 1)
	signal.Notify(hangUps, syscall.SIGHUP)
	return Controls{Reload: hangUps}
}
