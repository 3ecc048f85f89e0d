package metrics

import (
	"math"

	"admit/internal/queue"
)

// denialMemory is about how many answers Denials.Recent covers.
const denialMemory = 50

// Denials describes the 401 and 403 among a room's latest answers. It goes by their number, not by
// time, so it serves a room of one a minute as well as one of thousands a second.
type Denials struct {
	// Run counts those since the last look that saw another answer.
	Run int64
	// Recent and Answers are decayed counts. Answers is zero until this sampler has seen one.
	Recent, Answers float64

	denied, answers int64 // the totals at the last look
}

// observe takes in a room's totals. The zero value takes them all as new.
func (d *Denials) observe(t queue.Totals) {
	total := t.Answers2xx + t.Answers3xx + t.Answers4xx + t.Answers5xx
	if total < d.answers || t.Denied < d.denied { // a reset
		*d = Denials{}
	}
	denied, answers := t.Denied-d.denied, total-d.answers
	if d.Run += denied; denied < answers {
		d.Run = 0
	}
	// As if they had come one by one, evenly mixed.
	kept := math.Exp(-float64(answers) / denialMemory)
	added := (1 - kept) * denialMemory
	d.Recent, d.Answers = d.Recent*kept+added*float64(denied)/float64(max(1, answers)), d.Answers*kept+added
	d.denied, d.answers = t.Denied, total
}

// firstDenials is a sampler's first look. Old totals say nothing of the latest answers, unless all were denied.
func firstDenials(t queue.Totals) (d Denials) {
	if d.observe(t); d.Run == 0 {
		d.Recent, d.Answers = 0, 0
	}
	return d
}
