package express

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// reply is an http.ResponseWriter that sends each write at once: as it is under a Content-Length, and else as
// a chunk. It adds no Date, which only a cache would read.
type reply struct {
	conn   *conn
	header http.Header
	status int
	// pending is what must be sent before the next bytes of the body.
	pending []byte
	chunked bool
	owed    int // Of the Content-Length.
	err     error
}

func (w *reply) reset(conn *conn) {
	if w.header == nil {
		w.header, w.pending = http.Header{}, make([]byte, 0, Room)
	}
	clear(w.header)
	*w = reply{conn: conn, header: w.header, pending: w.pending[:0]}
}

func (w *reply) Header() http.Header { return w.header }

func (w *reply) WriteHeader(status int) {
	if w.status != 0 || status < http.StatusOK {
		return
	}
	w.status = status
	head := strconv.AppendInt(append(w.pending, "HTTP/1.1 "...), int64(status), 10)
	head = append(append(head, ' '), http.StatusText(status)...)
	for name, values := range w.header {
		for _, value := range values {
			if strings.ContainsAny(value, "\r\n") {
				value = strings.Join(strings.Fields(value), " ")
			}
			head = append(append(append(append(head, "\r\n"...), name...), ": "...), value...)
		}
	}
	if w.conn.lane.closed.Err() != nil {
		head = append(head, "\r\nConnection: close"...)
	}
	if length := w.header["Content-Length"]; length != nil {
		w.owed, w.err = strconv.Atoi(length[0])
	} else if status != http.StatusNoContent && status != http.StatusNotModified {
		w.chunked, head = true, append(head, "\r\nTransfer-Encoding: chunked"...)
	}
	head = append(head, "\r\n\r\n"...)
	w.pending = head
}

func (w *reply) Write(p []byte) (int, error) {
	w.WriteHeader(http.StatusOK)
	switch {
	case len(p) == 0:
	case w.chunked:
		w.pending = fmt.Appendf(w.pending, "%x\r\n", len(p))
		w.send(p)
		w.pending = append(w.pending, "\r\n"...)
	case len(p) > w.owed:
		return 0, http.ErrContentLength
	default:
		w.owed -= len(p)
		w.send(p)
	}
	if w.err != nil {
		return 0, w.err
	}
	return len(p), nil
}

func (w *reply) send(body []byte) {
	if w.err == nil && len(w.pending)+len(body) > 0 {
		if w.err = w.conn.socket.Send(w.pending, body); w.err != nil {
			w.conn.leave()
		}
	}
	w.pending = w.pending[:0]
}

// FlushError and the deadlines are what http.ResponseController calls.
func (w *reply) FlushError() error {
	w.WriteHeader(http.StatusOK)
	w.send(nil)
	return w.err
}

func (w *reply) SetReadDeadline(t time.Time) error  { return w.conn.SetReadDeadline(t) }
func (w *reply) SetWriteDeadline(t time.Time) error { return w.conn.SetWriteDeadline(t) }

// finish fails unless the client has been sent a whole reply.
func (w *reply) finish() error {
	if w.WriteHeader(http.StatusOK); w.chunked {
		w.pending = append(w.pending, "0\r\n\r\n"...)
	}
	if w.send(nil); w.owed > 0 {
		return errors.New("the reply is shorter than it said")
	}
	return w.err
}
