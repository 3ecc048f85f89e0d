package admin

import (
	"context"
	"encoding"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"admit/internal/catalog"
	"admit/internal/queue"
	"admit/internal/store"
)

// bulkTimeout ends a call for many tickets while the listener would still send its reply.
const bulkTimeout = 150 * time.Second

// Tally is what a call did or, in a dry run, would do.
type Tally struct {
	Count int `json:"count"`
	// Unconfirmed counts the jobs that were left out, since their outcome is unknown.
	Unconfirmed int `json:"unconfirmed"`
}

func (s *Server) retryJob(_ http.ResponseWriter, r *http.Request) error {
	var confirm boolean
	if err := exactParameters(r, map[string]encoding.TextUnmarshaler{"confirm": &confirm}); err != nil {
		return err
	}
	return s.operate(r, "retry", "ran job %v again", func(room *queue.Room, ctx context.Context, code queue.Code) error {
		return room.Replay(ctx, code, bool(confirm))
	})
}

func (s *Server) removeTicket(r *http.Request) (any, error) {
	if err := exactParameters(r, nil); err != nil {
		return nil, err
	}
	return Tally{Count: 1}, s.operate(r, "remove", "removed ticket %v", (*queue.Room).Remove)
}

func (s *Server) sendToFront(_ http.ResponseWriter, r *http.Request) error {
	if err := exactParameters(r, nil); err != nil {
		return err
	}
	return s.operate(r, "front", "sent ticket %v to the front", (*queue.Room).SendToFront)
}

// operate does something to the ticket that the path names, and logs it with its code in detail.
func (s *Server) operate(r *http.Request, action, detail string, do func(*queue.Room, context.Context, queue.Code) error) error {
	room, code, err := s.ticketAt(r)
	if err != nil {
		return err
	}
	switch err := do(room, r.Context(), code); {
	case errors.Is(err, queue.ErrNotFound):
		return noSuchTicket(room, code)
	case errors.Is(err, queue.ErrUnconfirmed):
		return problem(http.StatusConflict, "confirm", "%v", err)
	case errors.Is(err, queue.ErrRunning):
		return problem(http.StatusConflict, "", "%v; remove it once this attempt has ended", err)
	case errors.Is(err, queue.ErrNotKept), errors.Is(err, queue.ErrNotWaiting):
		return problem(http.StatusConflict, "", "%v", err)
	case err != nil:
		return err
	}
	return s.Catalog.Record(r.Context(), catalog.Event{Action: action, Kind: catalog.Room, Name: room.Name, Detail: fmt.Sprintf(detail, code), Anonymous: true})
}

// bulk is a call for all of a room's tickets that match a filter.
type bulk struct {
	room            *queue.Room
	filter          queue.Filter
	confirm, dryRun boolean
}

func (s *Server) bulkOf(r *http.Request) (b bulk, err error) {
	if b.room, err = s.Queue.Room(r.PathValue("name")); err != nil {
		return b, err
	}
	targets := filterParameters(&b.filter)
	targets["confirm"], targets["dry_run"] = &b.confirm, &b.dryRun
	err = exactParameters(r, targets)
	return b, err
}

func (s *Server) retryJobs(r *http.Request) (any, error) {
	b, err := s.bulkOf(r)
	if err != nil {
		return nil, err
	}
	tally, err := b.room.ReplayAll(r.Context(), b.filter, bool(b.confirm), bool(b.dryRun))
	return s.logBulk(r, b, "retry", "ran "+english.Plural(tally.Count, "job", "")+" again", tally, err)
}

func (s *Server) removeTickets(r *http.Request) (any, error) {
	b, err := s.bulkOf(r)
	if err != nil {
		return nil, err
	}
	if b.filter == (queue.Filter{}) {
		return nil, problem(http.StatusBadRequest, "state", "name a state or a subject; only a reset removes every ticket")
	}
	tally, err := b.room.RemoveAll(r.Context(), b.filter, bool(b.dryRun))
	return s.logBulk(r, b, "remove", "removed "+english.Plural(tally.Count, "ticket", ""), tally, err)
}

// logBulk logs what a bulk call did, also if it broke off.
func (s *Server) logBulk(r *http.Request, b bulk, action, done string, tally queue.Tally, failure error) (any, error) {
	if b.dryRun || tally.Count == 0 {
		return Tally(tally), failure
	}
	detail := []string{done}
	if b.filter.State != "" {
		detail = append(detail, "in the state "+string(b.filter.State))
	}
	if b.filter.Subject != "" {
		detail = append(detail, fmt.Sprintf("of the subject %q", b.filter.Subject))
	}
	if b.confirm && action == "retry" {
		detail = append(detail, "including any whose outcome was unknown")
	}
	r, cancel := detach(r, changeTimeout) // the call's own time may have run out
	defer cancel()
	err := s.Catalog.Record(r.Context(), catalog.Event{
		Action: action, Kind: catalog.Room, Name: b.room.Name, Detail: strings.Join(detail, ", "), Anonymous: b.filter.Subject == "",
	})
	if err = errors.Join(failure, err); err != nil {
		return nil, problem(http.StatusServiceUnavailable, "", "admit %s, and then stopped: %s; call again for any that are left", done, store.Cause(err))
	}
	return Tally(tally), nil
}
