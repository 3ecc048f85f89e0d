package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/alecthomas/kong"

	"admit/internal/admin"
)

type createCommand struct {
	inRoom
	Settings []string             `arg:"" optional:"" help:"Such as rate=10/s upstream.url=http://127.0.0.1:9000."`
	File     kong.FileContentFlag `placeholder:"FILE" help:"Read the settings from this YAML or JSON file instead."`
}

func (c *createCommand) Run(ctx context.Context) (err error) {
	if len(c.Settings) > 0 == (len(c.File) > 0) {
		return errors.New("give either settings, such as rate=10/s, or a --file that holds them")
	}
	var settings any = []byte(c.File)
	if len(c.Settings) > 0 {
		if settings, err = patchOf(c.Settings); err != nil {
			return err
		}
	}
	return ask(ctx, &c.remote, http.MethodPut, roomPath(c.Room), settings, showRoom)
}

type retireCommand struct {
	inRoom
	Yes bool `help:"Confirm it: waiting visitors lose their places."`
}

func (c *retireCommand) Run(ctx context.Context) error {
	if !c.Yes {
		return fmt.Errorf("once retired, %s refuses joins, runs its waiting jobs, turns its waiting visitors away and is forgotten; add --yes to go on", c.Room)
	}
	return ask(ctx, &c.remote, http.MethodDelete, roomPath(c.Room), nil, func(r admin.Room) { printRooms(r) })
}
