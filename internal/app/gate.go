package app

import (
	"errors"
	"io"

	"admit/internal/config"
)

func (f *frontEnd) serveGate() error { return nil }

func explainRoute(io.Writer, *config.Config, string, string) error {
	return errors.New("the config has no gate")
}
