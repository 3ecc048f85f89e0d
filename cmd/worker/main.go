// Command worker drains admit's rooms and delivers their callbacks.
package main

import (
	"fmt"
	"os"

	"github.com/alecthomas/kong"

	"admit/internal/app"
)

func main() {
	var cli struct {
		app.Work
		Version kong.VersionFlag `help:"Print the version."`
	}
	app.ParseCommandLine(&cli, kong.Name("worker"), kong.Vars{"version": app.Version},
		kong.Description("Drains admit's rooms and delivers their callbacks. Needs "+app.CallbackSecretVariable+"."))
	cli.Install()
	if err := cli.Start(app.UntilStopped(), app.SecretsFromEnv(), app.ReloadOnHangUp()); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
