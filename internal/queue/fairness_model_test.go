package queue

import (
	"crypto/rand"
	"errors"
	"fmt"
	"testing"
	"time"

	"pgregory.net/rapid"

	"admit/client"
	"admit/internal/store/storetest"
)

// TestSettingPlacesAsideLosesNoneAndLeavesNothing mixes all that takes a visitor out of the line, or rescores them.
func TestSettingPlacesAsideLosesNoneAndLeavesNothing(t *testing.T) {
	t.Parallel()
	st := storetest.New(t)
	rapid.Check(t, func(t *rapid.T) {
		if err := st.Client.FlushAll(ctx).Err(); err != nil {
			t.Fatal(err)
		}
		const base = "rate: 2/s, max_active: 2, places_per_address: 1, session: 3s, absent_after: 2s, claim_within: 2s, hold: 5s, keep: 1m, " +
			"opens_at: 2040-01-01T00:00:06Z, prequeue: 2s"
		lanes := []string{"", ", lanes: {member: 3}", ", lanes: {member: 3}, presale: {member: 2040-01-01T00:00:03Z}"}
		var visitors []*Ticket
		b, from := benchOn(t, st, base+rapid.SampledFrom(lanes).Draw(t, "lanes")), map[*Ticket]Address{}
		join := func(t *rapid.T) {
			j := Join{From: script1 + Address(rapid.IntRange(0, 2).Draw(t, "from"))}
			if b.Settings().Lanes != nil && rapid.Bool().Draw(t, "member") {
				j.Lane = "member"
			}
			if ticket, err := b.Join(ctx, j); !errors.Is(err, ErrBlocked) {
				b.check(err)
				visitors, from[ticket] = append(visitors, ticket), j.From
			}
		}
		anyone := func(act func(*Ticket)) func(*rapid.T) {
			return func(t *rapid.T) { act(visitors[rapid.IntRange(0, len(visitors)-1).Draw(t, "visitor")]) }
		}
		join(t)
		t.Repeat(map[string]func(*rapid.T){
			"join": join, "join again": join,
			"poll":  anyone(func(v *Ticket) { b.poll(v) }),
			"leave": anyone(func(v *Ticket) { b.end(v) }),
			"answer": anyone(func(v *Ticket) {
				_, err := b.ProveHuman(ctx, v.UUID, rand.Text())
				b.check(err)
			}),
			"wait": func(*rapid.T) { b.run(1100 * time.Millisecond) },
			"set": func(t *rapid.T) {
				b.set(base + rapid.SampledFrom(lanes).Draw(t, "lanes") + rapid.SampledFrom([]string{"", ", blocked: 203.0.113.7"}).Draw(t, "blocks") +
					rapid.SampledFrom([]string{"", captcha + "always}", captcha + "suspect}"}).Draw(t, "challenge"))
				b.settle()
			},
			"": func(t *rapid.T) {
				var want Stats
				places := 0
				for i, got := range (&visitorModel{bench: b}).peekAll(modelled(visitors)) {
					switch {
					case got.State.Final():
						continue
					case (got.Reason == client.ReasonBlocked) != b.Blocks(from[visitors[i]]):
						t.Fatalf("a ticket of %v is %s (%q)", from[visitors[i]], got.State, got.Reason)
					case got.Reason == client.ReasonBlocked:
						want.Uncounted.Blocked++
					case got.Reason == client.ReasonChallenge:
						want.Uncounted.Unproven++
					case got.State == client.Waiting:
						want.Waiting++
					default:
						want.Active++
					}
					places++
				}
				got := b.stats()
				for _, a := range got.Addresses {
					places -= a.Places
				}
				if got.Waiting != want.Waiting || got.Active != want.Active || got.Uncounted != want.Uncounted || places != 0 {
					t.Fatalf("the room counts %+v, and its tickets make %+v", got, want)
				}
			},
		})
		b.set(base + ", closed: true")
		b.run(2 * time.Minute)
		b.leftovers("")
		left := fmt.Sprint(b.keys("*:tickets"), b.keys("*:line"), b.keys("*:pool"), b.keys("*:timers"), b.keys("*:addresses"), b.keys("*:entrants"))
		if left != "[] [] [] [] [] []" {
			t.Fatalf("a closed room keeps %s", left)
		}
	})
}

func modelled(tickets []*Ticket) (visitors []*modelVisitor) {
	for _, ticket := range tickets {
		visitors = append(visitors, &modelVisitor{ticket: ticket})
	}
	return visitors
}
