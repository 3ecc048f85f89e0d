package admin

import (
	"bytes"
	"context"
	"net/http"
	"strconv"
	"strings"
	"time"

	"admit/internal/catalog"
	"admit/internal/config"
	"admit/internal/queue"
)

// changeRoom overrides settings. Stock is apart: it is live state, which the shop changes too, and so is set and not overridden.
// Resuming a job room, paused or not, also lifts its holds.
func (s *Server) changeRoom(w http.ResponseWriter, r *http.Request) error {
	room, err := s.Queue.Room(r.PathValue("name"))
	if err != nil {
		return err
	}
	change, err := readPatch(w, r)
	if err != nil {
		return err
	}
	var restocked *config.Room
	named := patch{}
	for key, value := range change {
		name := strings.ToLower(strings.TrimSpace(key))
		if named[name] = bytes.Trim(value, `"`); name == "stock" {
			if restocked, err = room.Settings().Patched(patch{key: value}.text(), s.Catalog.Current().Limits); err != nil {
				return err
			}
			delete(change, key)
		}
	}
	for _, key := range outdated(room.Settings(), named, s.Queue.Now()) {
		change[key] = []byte("null")
	}
	if err := s.Catalog.Override(r.Context(), catalog.Room, room.Name, change.text()); err != nil {
		return err
	}
	switch {
	case restocked != nil:
		return s.restock(r.Context(), room, restocked.Stock)
	case string(named["paused"]) == "false" && room.Settings().HoldsJobs():
		return s.liftHolds(r.Context(), room)
	}
	return nil
}

// outdated returns the times of a past sale that would undo a change: the end of one that is reopened, and the presale of one that is drawn again.
func outdated(room *config.Room, change patch, now time.Time) (keys []string) {
	if string(change["closed"]) == "false" && change["closes_at"] == nil && !room.ClosesAt.IsZero() && !room.ClosesAt.After(now) {
		keys = append(keys, "closes_at")
	}
	if change["opens_at"] != nil && change["presale"] == nil && room.Presale != nil && !room.OpensAt.After(now) {
		keys = append(keys, "presale")
	}
	return keys
}

func (s *Server) liftHolds(ctx context.Context, room *queue.Room) error {
	if lifted, err := room.Lift(ctx); !lifted || err != nil {
		return err
	}
	return s.Catalog.Record(ctx, catalog.Event{Action: "lift", Kind: catalog.Room, Name: room.Name, Detail: "lifted the holds that the upstream had asked for", Anonymous: true})
}

func (s *Server) restock(ctx context.Context, room *queue.Room, left *int) error {
	before, err := room.Stats(ctx)
	if err == nil {
		err = room.SetStock(ctx, left)
	}
	if err != nil || left == nil && before.Stock == nil {
		return err
	}
	show := func(stock *int) string {
		if stock == nil {
			return ""
		}
		return strconv.Itoa(*stock)
	}
	detail := catalog.DescribeChange("the stock", show(before.Stock), show(left))
	return s.Catalog.Record(ctx, catalog.Event{Action: "set", Kind: catalog.Room, Name: room.Name, Detail: detail, Anonymous: true})
}

func (s *Server) resetRoom(_ http.ResponseWriter, r *http.Request) error {
	return s.Catalog.Reset(r.Context(), r.PathValue("name"))
}
