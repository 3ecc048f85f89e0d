package gate

import (
	"strconv"
	"time"

	"admit/internal/config"
	"admit/internal/visits"
)

// receiptCookie, with the room's name, lets a form that was sent in the grace lead to its receipt, however slowly it is answered.
const receiptCookie = "admit-receipt_"

func (room *room) allowReceipt(r *request, v *verdict, now time.Time) {
	life := r.site.OriginTimeout.Std() + r.site.Grace.Std()
	until := strconv.FormatInt(now.Add(life).Unix(), 10)
	v.setCookie(r, receiptCookie+room.Name, room.sign(until, "receipt", v.visit.Name()), life)
}

func (room *room) allowsReceipt(r *request, visit *visits.Visit, now time.Time) bool {
	text, ok := room.verify(r.read(config.Source{Cookie: receiptCookie + room.Name}), "receipt", visit.Name())
	until, _ := strconv.ParseInt(text, 10, 64) // a fault fails the comparison
	return ok && now.Unix() <= until
}
