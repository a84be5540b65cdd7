package httpguard

import (
	"net/http"
	"time"
)

// writeTimeout is how long a client may take over one write. A stream may be silent for any time.
const writeTimeout = time.Minute

// reply notes what is sent, and gives up on a client that does not read it.
type reply struct {
	http.ResponseWriter
	fixed  [3]string // The values of the headers that every reply has, the trace id first.
	status int
	size   int64
}

func (w *reply) WriteHeader(status int) {
	if w.status == 0 && status >= http.StatusOK {
		w.status = status
	}
	w.ResponseWriter.WriteHeader(status)
}

func (w *reply) Write(p []byte) (int, error) {
	w.sending()
	n, err := w.ResponseWriter.Write(p)
	w.size += int64(n)
	return n, err
}

// Flush implements http.Flusher.
func (w *reply) Flush() { _ = w.FlushError() }

// FlushError is what http.ResponseController calls.
func (w *reply) FlushError() error {
	w.sending()
	return http.NewResponseController(w.ResponseWriter).Flush()
}

// Unwrap lets http.ResponseController reach the connection.
func (w *reply) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *reply) sending() {
	if w.status == 0 {
		w.status = http.StatusOK
	}
	// If the connection is gone, the write that follows says so.
	_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(writeTimeout))
}
