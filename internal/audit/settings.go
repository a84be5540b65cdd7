package audit

import "time"

// Settings are what one workspace asks of the log.
type Settings struct {
	// Keep is how long a line is kept; zero is for ever.
	Keep time.Duration
	// An account with Refusals within RefusalsPer raises an alert; zero never does.
	Refusals    int64
	RefusalsPer time.Duration
	// Window is how long an alert stays quiet once it has fired.
	Window time.Duration
	// Receivers names who is told of each topic.
	Receivers map[Topic][]string
	// Hourly is how many notices of one topic a receiver gets in an hour about one account's requests for one tool; zero is all.
	Hourly map[string]int64
}
