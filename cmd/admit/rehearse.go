package main

import (
	"cmp"
	"context"
	"log/slog"
	"os"

	"admit/internal/app"
	"admit/internal/rehearse"
)

type rehearseCommand struct {
	rehearse.Options `envprefix:"ADMIT_REHEARSE_"`
}

func (c *rehearseCommand) Run(ctx context.Context) error {
	app.Logging{LogLevel: slog.LevelError, LogFormat: "text"}.Install()
	c.Config = cmp.Or(c.Config, os.Getenv("ADMIT_CONFIG"))
	return rehearse.Run(ctx, c.Options, os.Stdout, os.Stderr)
}
