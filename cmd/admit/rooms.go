package main

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strconv"

	"github.com/alecthomas/kong"

	"admit/internal/admin"
)

type roomsCommand struct {
	remote
	Room string `arg:"" optional:"" help:"The room to show, with its settings."`
}

func (c *roomsCommand) Run(ctx context.Context) error {
	if c.Room != "" {
		return ask(ctx, &c.remote, http.MethodGet, roomPath(c.Room), nil, showRoom)
	}
	return ask(ctx, &c.remote, http.MethodGet, "/rooms", nil, func(list admin.List[admin.Room]) { printRooms(list.Items...) })
}

func printRooms(rooms ...admin.Room) {
	printTable(rooms, "There are no rooms.", "ROOM HOLDS STATE RATE WAITING ACTIVE WAIT STOCK OVERRIDDEN LIMITED-BY", func(r admin.Room) []any {
		rate, active, stock := r.Settings.Rate.String(), strconv.Itoa(r.Active), ""
		if r.Adapted != nil {
			rate = fmt.Sprintf("%.3g%% of %s", 100*r.Adapted.Factor, rate)
		}
		if r.Settings.MaxActive > 0 {
			active += "/" + strconv.Itoa(r.Settings.MaxActive)
		}
		if r.Stock != nil {
			stock = strconv.Itoa(*r.Stock)
		}
		return []any{r.Name, r.Kind, r.State, rate, r.Waiting, active, span(r.WaitSeconds), stock, overridden(r.Layers), r.LimitedBy}
	})
	for _, r := range rooms {
		if r.Blocked+r.Unproven > 0 {
			fmt.Printf("%s has places set aside: %d of blocked addresses, and %d with a challenge to answer\n", r.Name, r.Blocked, r.Unproven)
		}
		if r.Failing {
			fmt.Printf("warning: most of the latest jobs of %s have failed or been denied\n", r.Name)
		}
		if r.Warning != "" {
			fmt.Println("warning:", r.Warning)
		}
	}
}

func showRoom(room admin.Room) {
	printRooms(room)
	fmt.Printf("\n%s\n", room.Summary)
	if a := room.Answers; a != nil {
		fmt.Printf("Jobs: %d scheduled, %d kept to be run again. Answers: %d 2xx, %d 3xx, %d 4xx (%d of them 401 or 403), %d 5xx.\n",
			room.Scheduled, room.Kept, a["2xx"], a["3xx"], a["4xx"], room.Denied, a["5xx"])
	}
	if room.Runtime {
		fmt.Println("The room is in no file.")
	}
	printSettings(room.Settings, room.Layers)
}

// inRoom is the start of each command that acts on one room.
type inRoom struct {
	remote
	Room string `arg:"" help:"The room."`
}

// switchCommand is each of the commands that flip one setting.
type switchCommand struct{ inRoom }

var switches = map[string]map[string]bool{
	"pause": {"paused": true}, "resume": {"paused": false},
	"close": {"closed": true}, "reopen": {"closed": false},
}

func (c *switchCommand) Run(ctx context.Context, command *kong.Context) error {
	return ask(ctx, &c.remote, http.MethodPatch, roomPath(c.Room), switches[command.Selected().Name], func(r admin.Room) { printRooms(r) })
}

type resetCommand struct {
	inRoom
	Yes bool `help:"Confirm it: a reset cannot be undone."`
}

func (c *resetCommand) Run(ctx context.Context) error {
	if !c.Yes {
		return fmt.Errorf("a reset deletes every ticket of %s, waiting jobs too, and cannot be undone; add --yes to go on", c.Room)
	}
	return ask(ctx, &c.remote, http.MethodPost, roomPath(c.Room)+"/reset", nil, func(r admin.Room) { printRooms(r) })
}

type exportCommand struct {
	inRoom
	From string `placeholder:"TIME" help:"Such as 2027-03-05T10:00+08:00; seven days ago by default."`
	To   string `placeholder:"TIME" help:"Now by default."`
}

func (c *exportCommand) Run(ctx context.Context) error {
	text, err := c.do(ctx, http.MethodGet, roomPath(c.Room)+"/history.csv?"+url.Values{"from": {c.From}, "to": {c.To}}.Encode(), nil)
	if err == nil {
		_, err = os.Stdout.Write(text)
	}
	return err
}
