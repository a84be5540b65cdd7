package report

import (
	"fmt"
	"time"

	"porta/internal/config"
	"porta/internal/hint"
)

// ParseSince reads a moment in the past: a span before now, the last time that
// the clock showed a time, or a date.
func ParseSince(text string, now time.Time) (time.Time, error) {
	var ago config.Duration
	if ago.UnmarshalText([]byte(text)) == nil && ago > 0 {
		return now.Add(-time.Duration(ago)), nil
	}
	if clock, err := time.Parse("15:04", text); err == nil {
		at := time.Date(now.Year(), now.Month(), now.Day(), clock.Hour(), clock.Minute(), 0, 0, now.Location())
		if at.After(now) {
			at = at.AddDate(0, 0, -1)
		}
		return at, nil
	}
	for _, layout := range []string{time.DateOnly, minutes, time.DateTime, "2006-01-02T15:04:05", time.RFC3339} {
		if at, err := time.ParseInLocation(layout, text, now.Location()); err == nil {
			return at, nil
		}
	}
	return time.Time{}, hint.With(fmt.Errorf("%q is not a time", text), "write a span such as 12h, a time such as 22:00, or a date such as 2027-03-01")
}
