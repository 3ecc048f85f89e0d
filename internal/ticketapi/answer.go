package ticketapi

import (
	"errors"
	"log/slog"
	"net/http"
	"time"

	"github.com/puzpuzpuz/xsync/v4"
	"golang.org/x/time/rate"

	"admit/internal/budget"
	"admit/internal/captcha"
	"admit/internal/config"
	"admit/internal/httpx"
	"admit/internal/queue"
)

const (
	maxAnswer = 32 << 10
	// maxVerifying keeps one address's wrong answers from taking all the calls to a provider.
	maxVerifying = 16
)

var (
	errProviderDown = httpx.Unavailable("the challenge's provider cannot be reached; the place is kept, so answer again later")
	providerLog     = rate.Sometimes{Interval: 10 * time.Second}
)

// Answer takes the answer to a ticket's challenge, and sends the ticket. One that is asked nothing is sent as it is.
func (ts *Tickets) Answer(w http.ResponseWriter, r *http.Request) error {
	room, use, err := ts.find(r)
	if err != nil {
		return err
	}
	if !budget.Claim(r.Context(), budget.Waiting) {
		return httpx.ErrOverloaded
	}
	var body struct {
		Answer string `json:"answer"`
	}
	if err := httpx.ReadJSONUpTo(w, r, &body, maxAnswer); err != nil {
		return err
	}
	if body.Answer == "" {
		return httpx.Invalid("answer", "is missing")
	}
	t, err := room.ReadFrom(r.Context(), use, false)
	switch {
	case err != nil || t.Challenge == nil:
	case t.Challenge.Type == string(config.ProofOfWork):
		t, err = room.ProveWork(r.Context(), t, body.Answer)
	default:
		t, err = ts.verify(r, room, t, body.Answer)
	}
	if err != nil {
		return err
	}
	httpx.WriteJSON(w, http.StatusOK, ts.View.Of(t))
	return nil
}

// verifying counts the answers that a provider is being asked about, by address.
var verifying = xsync.NewMap[queue.Address, int]()

func countVerifying(from queue.Address, change int) int {
	count, _ := verifying.Compute(from, func(count int, _ bool) (int, xsync.ComputeOp) {
		if count+change == 0 {
			return 0, xsync.DeleteOp
		}
		return count + change, xsync.UpdateOp
	})
	return count
}

func (ts *Tickets) verify(r *http.Request, room *queue.Room, t *queue.Ticket, answer string) (*queue.Ticket, error) {
	ctx, from := r.Context(), ts.From(r)
	defer countVerifying(from, -1)
	if countVerifying(from, 1) > maxVerifying {
		return nil, httpx.ErrOverloaded
	}
	right, err := false, errors.New("this front end's file does not have the room's provider, and so no secret")
	if own := ts.File().Rooms[room.Name]; own != nil && own.Challenge != nil && string(own.Challenge.Type) == t.Challenge.Type {
		right, err = captcha.Verify(ctx, own.Challenge, answer)
	}
	switch {
	case errors.Is(err, captcha.ErrBusy):
		return nil, httpx.ErrOverloaded
	case err != nil:
		providerLog.Do(func() { slog.Warn("a challenge's answer could not be checked", "room", room.Name, "error", err) })
		if err := room.DeferChallenge(ctx, t.UUID); err != nil {
			return nil, err
		}
		return nil, errProviderDown
	case !right:
		return nil, queue.ErrWrongAnswer
	}
	return room.ProveHuman(ctx, t.UUID, answer)
}
