package mcp

import (
	"net/http"
	"strconv"
	"sync"
	"time"
)

// reply is plain JSON, unless something has to be sent before the response.
// Its writes return no error: a client that does not read has gone.
type reply struct {
	w         http.ResponseWriter
	mu        sync.Mutex
	streaming bool
}

func (r *reply) event(m *Message) {
	r.stream(append(m.appendTo([]byte("event: message\ndata: ")), '\n'))
}

func (r *reply) comment() { r.stream([]byte(":\n\n")) }

func (r *reply) stream(data []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	control := http.NewResponseController(r.w)
	if !r.streaming {
		r.streaming = true
		r.w.Header().Set("Content-Type", "text/event-stream")
		r.w.Header().Set("Cache-Control", "no-store")
		r.w.Header().Set("X-Accel-Buffering", "no")
		_ = control.SetReadDeadline(time.Time{})
	}
	_ = control.SetWriteDeadline(time.Now().Add(writeTimeout))
	_, _ = r.w.Write(data)
	_ = control.Flush()
	_ = control.SetWriteDeadline(time.Time{})
}

// keepOpen writes a comment now and then, until stop returns.
func (r *reply) keepOpen() (stop func()) {
	var (
		mu    sync.Mutex
		timer *time.Timer
	)
	mu.Lock()
	defer mu.Unlock()
	timer = time.AfterFunc(keepAlive, func() {
		mu.Lock()
		defer mu.Unlock()
		if timer != nil {
			r.comment()
			timer.Reset(keepAlive)
		}
	})
	return func() {
		mu.Lock()
		defer mu.Unlock()
		timer.Stop()
		timer = nil
	}
}

func (r *reply) fail(status int, err error) { r.finish(status, Response(nil, nil, err)) }

func (r *reply) finish(status int, m *Message) {
	if r.streaming {
		r.event(m)
		return
	}
	m.WithEncoded(func(body []byte) {
		header := r.w.Header()
		header["Content-Type"], header["Content-Length"] = []string{"application/json"}, []string{strconv.Itoa(len(body))}
		r.w.WriteHeader(status)
		_, _ = r.w.Write(body)
	})
}
