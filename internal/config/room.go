package config

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"time"
)

// Room is a named line with a drain rate. With an upstream it holds jobs, and without one, visitors.
type Room struct {
	// Rate is how fast the line drains, such as 20/s, 300/m or 10/30s.
	Rate Rate `json:"rate"`
	// Burst is how many may enter at once while nobody waits.
	Burst int `json:"burst,omitempty"`
	// MaxActive caps running jobs, or visitors inside. Unset, there is no cap.
	MaxActive int `json:"max_active,omitempty"`
	// MaxWaiting caps the line, the absent included.
	MaxWaiting int `json:"max_waiting,omitempty"`
	// MaxWait refuses a newcomer whose estimate is longer.
	MaxWait Duration `json:"max_wait,omitempty"`
	// ExpireAfter ends a ticket that has waited this long.
	ExpireAfter Duration `json:"expire_after,omitempty"`
	// Keep is how long a final ticket, its result and its idempotency key are remembered.
	Keep Duration `json:"keep,omitempty"`
	// Lanes gives each lane's weight. A ticket that names none is in "default".
	Lanes map[string]float64 `json:"lanes,omitempty"`
	// Fair is "subject" to make subjects take turns. Unset, turns go by arrival.
	Fair string `json:"fair,omitempty"`
	// Public lets a room be joined through the API with no key.
	Public bool `json:"public,omitempty"`
	// Paused stops turns. Joins go on.
	Paused bool `json:"paused,omitempty"`
	// Closed refuses joins. Waiting visitors expire; waiting jobs still run.
	Closed bool `json:"closed,omitempty"`
	// Message is the operator's text for those who wait.
	Message string `json:"message,omitempty"`
	// Guard names a limit that each join is checked against, with the keys ip, subject and room.
	Guard string `json:"guard,omitempty"`

	// Upstream is where jobs are sent.
	Upstream *Upstream `json:"upstream,omitempty"`
	// Spend names a limit that each attempt of a job is charged to, with the keys subject and room.
	Spend string `json:"spend,omitempty"`
	// MaxBytes caps the stored requests and results of a job room.
	MaxBytes Size `json:"max_bytes,omitempty"`
	// PerSubject gives each subject a pace of its own, under the room's. Subjects then take turns.
	PerSubject *PerSubject `json:"per_subject,omitempty"`
	// KeepFailed is how long a job that failed or expired is kept with its request, to be run again; or off.
	KeepFailed Retention `json:"keep_failed,omitempty"`

	// Session is the idle time after which a visitor's slot is freed.
	Session Duration `json:"session,omitempty"`
	// MaxVisit ends a visit however busy it is.
	MaxVisit Duration `json:"max_visit,omitempty"`
	// AbsentAfter is the silence, past the advised poll time, that counts as absent.
	AbsentAfter Duration `json:"absent_after,omitempty"`
	// ClaimWithin is how long a turn waits to be picked up.
	ClaimWithin Duration `json:"claim_within,omitempty"`
	// Hold is how long an absent visitor keeps their place once their turn has come.
	Hold Duration `json:"hold,omitempty"`
	// OpensAt starts the sale. All who come before it are drawn into a random order.
	OpensAt time.Time `json:"opens_at,omitzero"`
	// Presale gives lanes an earlier opening of their own.
	Presale map[string]time.Time `json:"presale,omitempty"`
	// Prequeue is how long before the first opening the draw starts to gather; until then the room lets people in
	// as usual. Unset, it gathers from now.
	Prequeue Duration `json:"prequeue,omitempty"`
	// ClosesAt ends the sale, as Closed does.
	ClosesAt time.Time `json:"closes_at,omitzero"`
	// Stock is what is for sale, until the operator or the origin reports otherwise. Unset, nothing is counted.
	Stock *int `json:"stock,omitempty"`
	// Observe makes the gate let everyone through, and only count who would have waited.
	Observe bool `json:"observe,omitempty"`
	// RequireToken turns away visitors who bring no token signed by the shop, and no access code.
	RequireToken bool `json:"require_token,omitempty"`
	// PlacesPerAddress is how many of one address's places take part in a draw. Its others come after the draw.
	PlacesPerAddress int `json:"places_per_address,omitempty"`
	// NetworksPerVisit is how many networks of each family may use one place or pass within five minutes.
	NetworksPerVisit int `json:"networks_per_visit,omitempty"`
	// VisitsPerAccount caps the visits of one subject. Unset, there is no cap.
	VisitsPerAccount int `json:"visits_per_account,omitempty"`
	// Challenge is what a visitor must answer before their place counts. Unset, nobody is asked.
	Challenge *Challenge `json:"challenge,omitempty"`
	// Blocked lists addresses and ranges whose places are set aside, and whose visits end.
	Blocked []netip.Prefix `json:"blocked,omitempty"`

	// Adaptive lets admit move the rate by itself, between a minimum and Rate.
	Adaptive *Adaptive `json:"adaptive,omitempty"`
}

// HoldsJobs tells a job room from a visitor room.
func (r *Room) HoldsJobs() bool { return r.Upstream != nil }

// Opening returns when a lane opens. It is zero in a room without an opening.
func (r *Room) Opening(lane string) time.Time {
	if at, ok := r.Presale[cmp.Or(lane, DefaultLane)]; ok {
		return at
	}
	return r.OpensAt
}

func (r *Room) firstOpening() time.Time {
	return slices.MinFunc(slices.AppendSeq([]time.Time{r.OpensAt}, maps.Values(r.Presale)), time.Time.Compare)
}
