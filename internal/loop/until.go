package loop

import (
	"errors"
	"strings"
	"time"
)

// Until is when a loop ends: after a while, at a time of day, or on a date.
// The zero value is never. It is a command-line flag.
type Until struct {
	text  string
	after time.Duration
	at    time.Time
	daily bool // only the time of day in at counts
}

// Set reads "8h", "07:00", "7am", "2030-01-02 07:00" or RFC 3339. Times are local.
func (u *Until) Set(text string) error {
	if after, err := time.ParseDuration(text); err == nil && after > 0 {
		*u = Until{text: text, after: after}
		return nil
	}
	for _, layout := range []string{"15:04", "15:04:05", "3pm", "3:04pm"} {
		if at, err := time.Parse(layout, strings.ToLower(text)); err == nil {
			*u = Until{text: text, at: at, daily: true}
			return nil
		}
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if at, err := time.ParseInLocation(layout, strings.Replace(text, " ", "T", 1), time.Local); err == nil {
			*u = Until{text: text, at: at}
			return nil
		}
	}
	return errors.New(`want a time of day (07:00), a duration (8h) or a date ("2030-01-02 07:00")`)
}

func (u *Until) String() string { return u.text }

// Type names the flag's value in help.
func (*Until) Type() string { return "T" }

// From returns the end of a loop that starts at start, or the zero time for never.
func (u *Until) From(start time.Time) time.Time {
	if u.after > 0 {
		return start.Add(u.after)
	}
	if !u.daily {
		return u.at
	}
	for day := start.Day(); ; day++ {
		end := time.Date(start.Year(), start.Month(), day, u.at.Hour(), u.at.Minute(), u.at.Second(), 0, start.Location())
		if end.After(start) {
			return end
		}
	}
}

// Longest returns how long a loop can last that starts at any time from now on.
func (u *Until) Longest(now time.Time) time.Duration {
	if u.daily {
		return 25 * time.Hour // the day on which the clocks go back
	}
	return u.From(now).Sub(now)
}
