// Package alert tells an operator when something needs attention, and again when it is over.
//
// The process that leads the sampling judges the conditions. What is firing, and what each channel
// has yet to be told, is kept in Redis, so an alert is sent once whichever processes come and go.
package alert

import (
	"fmt"
	"strings"
	"time"

	"github.com/google/uuid"

	"admit/internal/catalog"
	"admit/internal/config"
	"admit/internal/metrics"
)

// Alert is a condition that holds.
type Alert struct {
	Name     config.AlertName `json:"name"`
	Severity config.Severity  `json:"severity"`
	// Kind and Subject name the room or the limit, and Rule its quota, where the alert has one.
	Kind    catalog.Kind `json:"kind,omitempty"`
	Subject string       `json:"subject,omitempty"`
	Rule    string       `json:"rule,omitempty"`
	// Text says what was last seen while the condition held. It may quote a caller.
	Text  string    `json:"text"`
	Since time.Time `json:"since"`
}

// key is the same for every firing of one condition.
func (a *Alert) key() string {
	return strings.Join([]string{string(a.Name), string(a.Kind), a.Subject, a.Rule}, " ")
}

func (a *Alert) subject() metrics.Subject { return metrics.Subject{Kind: a.Kind, Name: a.Subject} }

// The types of event.
const (
	firing    = "alert.firing"
	resolved  = "alert.resolved"
	testEvent = "alert.test"
	// reworded is new figures for an alert that is firing. No channel is told.
	reworded = "reworded"
)

// event is the start or the end of an alert. It is a webhook's body.
type event struct {
	ID   string    `json:"id"`
	Type string    `json:"type"`
	At   time.Time `json:"timestamp"`
	Data Alert     `json:"data"`
}

func newEvent(kind string, a Alert, at time.Time) event {
	return event{ID: "msg_" + uuid.NewString(), Type: kind, At: at.UTC(), Data: a}
}

// line is the event as a person reads it.
func (e *event) line() string {
	a := &e.Data
	about := string(a.Name)
	if a.Subject != "" {
		about += ", " + a.subject().String()
	}
	switch e.Type {
	case testEvent:
		return a.Text
	case resolved:
		return fmt.Sprintf("RESOLVED %s, after %v. It was: %s", about, config.Duration(e.At.Sub(a.Since).Round(time.Second)), a.Text)
	}
	return fmt.Sprintf("%s %s, at %s UTC: %s", strings.ToUpper(string(a.Severity)), about, e.At.Format(time.TimeOnly), a.Text)
}
