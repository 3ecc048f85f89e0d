package main

import (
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
	return rehearse.Run(ctx, c.Options, os.Stdout, os.Stderr)
}
