package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"admit/internal/config"
)

type initCommand struct {
	Config string `placeholder:"FILE" env:"ADMIT_CONFIG" help:"The file to write; admit.yaml by default. It must not exist."`
}

func (c *initCommand) Run() error {
	c.Config = cmp.Or(c.Config, config.DefaultFile)
	file, err := os.OpenFile(c.Config, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists, and was left as it is; name another file with --config", c.Config)
	} else if err != nil {
		return err
	}
	_, err = file.WriteString(config.Starter)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	fmt.Printf("Wrote %s. Edit it, and then run: admit serve --config %[1]s\n", c.Config)
	return nil
}

type schemaCommand struct{}

func (schemaCommand) Run() error {
	_, err := fmt.Print(config.Schema)
	return err
}
