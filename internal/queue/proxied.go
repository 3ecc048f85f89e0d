package queue

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/google/uuid"

	"admit/client"
)

// reportEvery is a third of the lease in lua/nodes.lua.
const reportEvery = time.Second

// Proxied is a request that a front end sends itself, while its caller waits for the answer. It shares
// the line, the rate and the cap with stored jobs. But it is sent once at most, and nothing of it is
// stored or left behind. It is for one goroutine.
type Proxied struct {
	Room *Room
	ID   uuid.UUID

	job  *Job
	call joinCall
	// placed says that Redis may have the ticket, and held that the request is counted in the room's nodeLease.
	placed, held bool
}

type claimCall struct {
	ID     rawID  `msgpack:"id"`
	Caller string `msgpack:"caller"`
	Nonce  string `msgpack:"nonce"`
	Last   bool   `msgpack:"last"`
}

// Proxy checks a request that is to be proxied, and asks nothing of Redis yet. Call Close when done.
func (r *Room) Proxy(join Join) (*Proxied, error) {
	join.IfFree, join.Exact = true, false
	call, err := r.prepare(&join)
	if err != nil {
		return nil, err
	}
	call.More.Caller, call.Nonce = newNonce(), newNonce()
	return &Proxied{Room: r, ID: join.ID, job: join.Job, call: call}, nil
}

// Join returns the request's attempt if a turn is free. Otherwise the request is held in the line for
// as long as maxWait, and the attempt is nil. If that is zero it is refused as Busy instead, and may
// join again. The errors are those of [Room.Join], and ErrStored.
func (p *Proxied) Join(ctx context.Context, maxWait time.Duration) (*Attempt, error) {
	call := p.call
	if call.MaxWait = toMillis(maxWait); maxWait > 0 {
		call.More = new(*call.More)
		call.More.Node, p.held = p.Room.queue.node, true
		p.Room.nodeLease.add(p.Room, 1)
	}
	p.placed = true
	v, err := p.Room.joins.Do(context.WithoutCancel(ctx), call)
	return p.attempt(ctx, &v, err)
}

// Claim returns a held request's attempt if it has its turn, and nil while it waits. Call it whenever
// the ticket changes. If the turn cannot come in time, or this is the last call, the request leaves the
// line and is refused as Wait. ErrNotFound means that the ticket is gone, as after a reset.
func (p *Proxied) Claim(ctx context.Context, last bool) (*Attempt, error) {
	v, err := p.Room.claims.Do(context.WithoutCancel(ctx), claimCall{p.call.ID, p.call.More.Caller, p.call.Nonce, last})
	if err == nil && v.State == client.Waiting && v.isTooLate(v.outlook(&v.summary.room)) {
		return p.Claim(ctx, true)
	}
	return p.attempt(ctx, &v, err)
}

func (p *Proxied) attempt(ctx context.Context, v *view, err error) (*Attempt, error) {
	if err != nil {
		return nil, err
	}
	if v.State == "" {
		p.placed = false
		return nil, cmp.Or(p.Room.refusal(v), ErrNotFound)
	}
	if v.Booking == nil {
		return nil, nil
	}
	call := attemptCall{ID: p.call.ID, Nonce: p.call.Nonce}
	p.call.Nonce = newNonce() // an attempt that is put off is followed by another
	return p.Room.newAttempt(ctx, call, *v.Booking, p.job), nil
}

// Sent says that the request's attempt has been sent, and so ends its ticket.
func (p *Proxied) Sent() { p.placed = false }

// Close gives up the request's place or turn, if it still has one. It does not wait out an outage:
// a ticket that stays behind takes one turn at most.
func (p *Proxied) Close() {
	if p.placed {
		_, _ = p.Room.leaves.Do(context.Background(), readCall{ID: p.call.ID, Caller: p.call.More.Caller})
	}
	if p.held {
		p.Room.nodeLease.add(p.Room, -1)
	}
}

// nodeLease tells a room that this process is alive, for as long as it holds requests there.
type nodeLease struct {
	mu        sync.Mutex
	held      int
	reporting bool
}

func (p *nodeLease) add(r *Room, count int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.held += count; p.held > 0 && !p.reporting {
		p.reporting = true
		go func() {
			for next := time.Tick(reportEvery); p.continues(next); {
				_ = r.report(context.Background(), reportCall{Report: "node", Node: r.queue.node}) // its requests step aside, and come back
			}
		}()
	}
}

func (p *nodeLease) continues(next <-chan time.Time) bool {
	<-next
	p.mu.Lock()
	defer p.mu.Unlock()
	p.reporting = p.held > 0
	return p.reporting
}
