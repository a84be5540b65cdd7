package cli

import (
	"strings"
	"time"

	"porta/internal/audit"
)

const logJSONFlag = "log-json"

// logLine prints a server's message as JSON, under the trace id that it starts with or else a new one.
func (a *app) logLine(level, message, next string) {
	traceID := audit.NewTraceID()
	if rest, traced := strings.CutPrefix(message, "trace "); traced {
		traceID, message, _ = strings.Cut(rest, ": ")
	}
	_ = printJSON(a.stderr, struct { // There is nowhere else to say so.
		Time    time.Time `json:"time"`
		TraceID string    `json:"trace_id"`
		Level   string    `json:"level"`
		Message string    `json:"message"`
		Hint    string    `json:"hint,omitempty"`
	}{time.Now().UTC(), traceID, level, message, next})
}
