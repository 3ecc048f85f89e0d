package bucket

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/google/uuid"
)

const (
	receiptLife = time.Hour
	// markerLife outlasts the receipt whose use the marker records.
	markerLife = receiptLife + 5*time.Minute
	// noticeTime is what other nodes are given to hear that a counter was lowered.
	noticeTime = 25 * time.Millisecond
)

var errLapsed = errors.New("the receipt is over an hour old")

// receipt is signed and handed to the caller, so a check that is never refunded stores nothing.
type receipt struct {
	jwt.RegisteredClaims
	Cost int64 `json:"cost"`
	bill
	// Second is for a call that was charged in two partitions.
	Second *bill `json:"second,omitempty"`
}

// bill is what one script run charged for a call.
type bill struct {
	At        float64  `json:"at"` // by the counters' clock
	Partition int      `json:"lane"`
	Charges   []charge `json:"charges"`
}

// charge says what one counter held after the call, and under which allowance.
type charge struct {
	Counter  string        `json:"c"`
	Used     float64       `json:"u"`
	Capacity int64         `json:"n"`
	Window   time.Duration `json:"w"`
}

// correction is a change to a counter's past, for adjust.lua. A refund's amount is negative.
type correction struct {
	counter   string
	allowance *allowance

	Amount int64   `msgpack:"amount"`
	At     float64 `msgpack:"at"`
	Used   float64 `msgpack:"used"`
}

func (l *Limiter) receiptKey() []byte {
	mac := hmac.New(sha256.New, l.catalog.Current().Secret)
	mac.Write([]byte("limit receipts"))
	return mac.Sum(nil)
}

// bills has one for each partition in which Redis charged an allowed request.
func (r *request) bills() []bill {
	if r.parts != nil {
		return append(r.parts[0].bills(), r.parts[1].bills()...)
	}
	b := bill{At: r.monotonic, Partition: r.partition}
	for _, s := range r.slots {
		if r.answered && s.wait == 0 && r.cost > 0 {
			b.Charges = append(b.Charges, charge{s.counter, s.used, s.capacity, s.window})
		}
	}
	if len(b.Charges) == 0 {
		return nil
	}
	return []bill{b}
}

// corrections gives back an amount, which may be negative, of each charge whose rule is still in the plan.
func (b bill) corrections(p *plan, amount int64) (list []*correction) {
	for _, c := range b.Charges {
		for _, rule := range p.rules {
			if strings.HasPrefix(c.Counter, rule.prefixes[b.Partition]) && amount != 0 {
				list = append(list, &correction{c.Counter, &allowance{rule, c.Capacity, c.Window}, -amount, b.At, c.Used})
			}
		}
	}
	return list
}

// receipt returns "" if r charged nothing.
func (l *Limiter) receipt(p *plan, r *request) string {
	claims := receipt{Cost: r.cost, RegisteredClaims: jwt.RegisteredClaims{
		ID: uuid.NewString(), Subject: p.name, ExpiresAt: jwt.NewNumericDate(fromMillis(r.at).Add(receiptLife)),
	}}
	bills := r.bills()
	if len(bills) == 0 {
		return ""
	}
	if claims.bill = bills[0]; len(bills) > 1 {
		claims.Second = &bills[1]
	}
	signed, _ := jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString(l.receiptKey()) // fails only for a wrong type of key
	return signed
}

// Refund gives back an amount of a check's cost, or all of it for nil, to the counters that still hold it.
// A receipt is good once, and refunded is false for a repeat.
// Besides Check's errors it returns Redis's, and may then be called again.
func (l *Limiter) Refund(ctx context.Context, limit, signed string, amount *int) (refunded bool, err error) {
	return l.correct(ctx, limit, signed, func(cost int64) (int64, error) {
		if amount == nil {
			return cost, nil
		} else if back := int64(*amount); back >= 0 && back <= cost {
			return back, nil
		}
		return 0, &CallError{"amount", fmt.Sprintf("amount must be from 0 to the check's cost, which was %d", cost)}
	})
}

// Settle is Refund for a check whose cost was an estimate, and turned out as used. What that is more is charged,
// even beyond the limit, so later calls wait for it.
func (l *Limiter) Settle(ctx context.Context, limit, signed string, used int64) error {
	_, err := l.correct(ctx, limit, signed, func(cost int64) (int64, error) { return cost - min(used, maxCost), nil })
	return err
}

// correct uses up a receipt. toGiveBack says how much of its cost.
func (l *Limiter) correct(ctx context.Context, limit, signed string, toGiveBack func(cost int64) (int64, error)) (refunded bool, err error) {
	p, err := l.plan(limit)
	if err != nil {
		return false, err
	}
	var claims receipt
	// The script judges the receipt's age, since its clock never steps back.
	_, err = jwt.ParseWithClaims(signed, &claims, func(*jwt.Token) (any, error) { return l.receiptKey(), nil },
		jwt.WithValidMethods([]string{"HS256"}), jwt.WithoutClaimsValidation())
	bills := []bill{claims.bill}
	if claims.Second != nil {
		bills = append(bills, *claims.Second)
	}
	if err != nil || claims.Subject != limit || slices.ContainsFunc(bills, func(b bill) bool { return b.Partition >= len(l.partitions) }) {
		return false, &CallError{"receipt", "the receipt is not one that this limit gave"}
	}
	back, err := toGiveBack(claims.Cost)
	if err != nil {
		return false, err
	}
	var counters []string
	for _, b := range bills {
		corrections, lapses := b.corrections(p, back), b.At+float64(receiptLife.Milliseconds())
		done, err := l.partitions[b.Partition].adjust(ctx, claims.ID, markerLife, lapses, corrections)
		if errors.Is(err, errLapsed) {
			return false, &CallError{"receipt", err.Error()}
		} else if err != nil {
			return false, fmt.Errorf("refund: %w", err)
		}
		refunded = refunded || done
		for _, c := range corrections {
			counters = append(counters, c.counter)
		}
	}
	if back > 0 {
		l.freed(counters)
	}
	return refunded, nil
}

// adjust applies corrections, unless that has been done under the same id within lifetime.
// From the counters' time lapses, if that is not zero, it returns errLapsed instead.
func (n *partition) adjust(ctx context.Context, id string, lifetime time.Duration, lapses float64, corrections []*correction) (bool, error) {
	done, _, err := n.run(ctx, adjustScript, func(now, _ time.Time) ([]string, []byte) {
		keys, rules := []string{markerKey(n.prefix, id), clockKey(n.prefix)}, []scriptRule{}
		for _, c := range corrections {
			keys, rules = append(keys, c.counter), append(rules, c.allowance.forScript(now))
		}
		// Each attempt is told apart, so that the driver's own resending is not taken for a repeat.
		return keys, encodeMessage(uuid.NewString(), lifetime.Milliseconds(), lapses, freedChannel, rules, append([]*correction{}, corrections...))
	}, nil)
	if err == nil && done[0] < 0 {
		return false, errLapsed
	}
	return err == nil && done[0] == 1, err
}

// freed makes sure that the caller's next check, at any node, is not refused from memory.
func (l *Limiter) freed(counters []string) {
	for _, counter := range counters {
		l.refusals.forget(counter)
	}
	if l.catalog.Current().Nodes > 1 {
		time.Sleep(noticeTime)
	}
}
