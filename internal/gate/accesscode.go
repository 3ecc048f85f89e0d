package gate

import (
	"net/http"
	"strings"
	"time"

	"github.com/google/uuid"
	"golang.org/x/time/rate"

	"admit/internal/budget"
	"admit/internal/config"
	"admit/internal/loop"
	"admit/internal/page"
)

const (
	// codeCookie, with the room's name, keeps a code that has been found genuine.
	codeCookie = "admit-code_"
	codeScope  = "held code"

	// An address may get so many codes wrong at once on one node, and then one in each period. Past that, each try waits guessDelay.
	guessBurst, guessEvery = 10, 5 * time.Second
	guessDelay             = time.Second
	maxGuessers            = 10_000
)

// takeCode moves an access code from the address bar to a cookie. It is spent only when that comes back,
// so a preview of the link does not use it up. It reports whether it has answered the request.
func (room *room) takeCode(r *request, v *verdict, now time.Time) bool {
	text, target := cutParameter(r.target, config.CodeParameter)
	if text == "" || !r.safe() {
		return false
	}
	r.target = local(target)
	// An address that has guessed too much is slowed and not refused, since honest people may share it.
	guesses, guessed := room.gate.guesses.Get(r.from())
	slowed := guessed && guesses.Tokens() < 1
	if slowed && (!budget.Claim(r.Context(), budget.Newcomer) || !loop.Sleep(r.Context(), guessDelay)) {
		v.refuse(failed, overloaded())
		return true
	}
	code, genuine := room.ReadAccessCode(text)
	if !genuine {
		if !guessed {
			guesses = rate.NewLimiter(rate.Every(guessEvery), guessBurst)
			room.gate.guesses.Add(r.from(), guesses)
		}
		guesses.Allow()
		f := codeRefused(page.CodeWrong, "this is not one of the room's access codes", r.target)
		if slowed {
			f.Problem = problem(http.StatusTooManyRequests, "this access code is wrong, as too many from this address have been")
			f.Problem.RetryAfterSeconds = guessEvery.Seconds()
		}
		v.refuse(heldBack, f)
		return true
	}
	holder := uuid.NewString()
	if earlier := room.cookieCode(r); earlier != nil {
		holder = earlier.holder
	}
	v.setCookie(r, codeCookie+room.Name, room.sign(code.Lane+"~"+code.Subject+"~"+holder, codeScope), room.placeLife(now))
	v.refuse(heldBack, redirect(r.target))
	return true
}

// cookieCode returns the invitation of the code in the request's cookie, or nil.
func (room *room) cookieCode(r *request) *invitation {
	if !room.HasAccessCodes() {
		return nil
	}
	value := r.read(config.Source{Cookie: codeCookie + room.Name})
	if value == "" {
		return nil
	}
	text, ok := room.verify(value, codeScope)
	if !ok {
		return nil
	}
	fields := strings.SplitN(text, "~", 3) // as takeCode joins them
	found := &invitation{Lane: room.knownLane(fields[0]), holder: fields[2]}
	found.Subject = fields[1]
	return found
}

func codeRefused(state page.State, detail, target string) *refusal {
	f := retrying(http.StatusForbidden, detail, state, 0)
	f.Page.ReturnURL = target
	return f
}
