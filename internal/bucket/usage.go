package bucket

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strings"

	"admit/internal/config"
	"admit/internal/store"
)

// Usage is how one rule stands for one caller.
type Usage struct {
	Rule         string  `json:"rule"`
	Limit        int64   `json:"limit"`
	Used         int64   `json:"used"`
	Remaining    int64   `json:"remaining"`
	ResetSeconds float64 `json:"reset_seconds"`
	Shadow       bool    `json:"shadow,omitempty"`
	Blocked      bool    `json:"blocked,omitempty"`
	Exempt       bool    `json:"exempt,omitempty"`
}

// Usage reads the rules that count key, for one value of it or its digest. An empty key means the rules without one.
// The figures follow the caller's override, if there is one, but know nothing of the tier that calls may name.
func (l *Limiter) Usage(ctx context.Context, limit, key, value string) ([]Usage, error) {
	r, err := l.lookUp(limit, key, value)
	if err != nil {
		return nil, err
	}
	return l.read(ctx, r, value)
}

func (l *Limiter) read(ctx context.Context, r *request, value string) ([]Usage, error) {
	if _, err := l.partitions[r.partition].batcher.Do(context.WithoutCancel(ctx), r); err != nil || !r.answered {
		return nil, fmt.Errorf("read a limit's usage: %w", errDown)
	}
	usage := make([]Usage, len(r.slots))
	for i, s := range r.slots {
		o := s.overrideFor(value, s.id)
		usage[i] = Usage{
			Rule: s.name, Limit: s.capacity, Used: int64(math.Ceil(s.used - 1e-6)), Remaining: s.remaining(),
			ResetSeconds: span(s.reset).Seconds(), Shadow: s.Shadow, Blocked: o.block, Exempt: o.exempt,
		}
	}
	return usage, nil
}

// Clear forgets what Usage would show.
func (l *Limiter) Clear(ctx context.Context, limit, key, value string) error {
	r, err := l.lookUp(limit, key, value)
	if err != nil {
		return err
	}
	var counters []string
	for _, s := range r.slots {
		counters = append(counters, s.counter)
	}
	if err := l.store.Run(ctx, clearScript, counters, freedChannel).Err(); err != nil {
		return fmt.Errorf("clear a limit's usage: %w", err)
	}
	l.freed(counters)
	return nil
}

var clearScript = store.NewScript("clear", Lua)

// lookUp returns a request that only looks, at the rules that count key.
func (l *Limiter) lookUp(limit, key, value string) (*request, error) {
	p, err := l.plan(limit)
	if err != nil {
		return nil, err
	}
	r, id := new(request), ""
	if key != "" {
		if strings.TrimSpace(value) == "" {
			return nil, &CallError{"value", "the key's value is missing"}
		}
		id = config.NewKey(key).OperatorID(value)
	}
	r.partition = p.partition(key, id)
	for _, rule := range p.rules {
		if rule.Key == key {
			a := cmp.Or(rule.overrideFor(value, id).allowance, rule.standard)
			r.slots = append(r.slots, slot{allowance: a, id: id, counter: rule.prefixes[r.partition] + id})
		}
	}
	if len(r.slots) == 0 && key == "" {
		return nil, &CallError{"key", fmt.Sprintf("every rule of the limit has a key; name one, such as %s, and its value", p.rules[0].Key)}
	}
	if len(r.slots) == 0 {
		return nil, &CallError{"key", fmt.Sprintf("no rule of the limit has the key %q", key)}
	}
	return r, nil
}
