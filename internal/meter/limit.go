package meter

import (
	"encoding/json"
	"net/http"
	"strconv"
	"time"
)

// usageLimit tells a subscription's usage limit from a passing rate limit,
// which the agent waits out by itself.
func usageLimit(header http.Header, body []byte, now time.Time) (reset time.Time, ok bool) {
	const shortWait = 60 // seconds
	var reply struct {
		Error struct {
			At int64 `json:"resets_at"`
			In int64 `json:"resets_in_seconds"`
		}
	}
	_ = json.Unmarshal(body, &reply) // the headers may still tell
	unified, _ := strconv.ParseInt(header.Get("Anthropic-Ratelimit-Unified-Reset"), 10, 64)
	retryAfter, _ := strconv.ParseInt(header.Get("Retry-After"), 10, 32)
	switch {
	case reply.Error.At > 0:
		return time.Unix(reply.Error.At, 0), true
	case reply.Error.In > 0:
		return time.Unix(now.Unix()+reply.Error.In, 0), true
	case unified > 0 && header.Get("Anthropic-Ratelimit-Unified-Status") == "rejected":
		return time.Unix(unified, 0), true
	}
	return time.Unix(now.Unix()+retryAfter, 0), retryAfter > shortWait
}
