package meter

import (
	"bytes"
	"io"
	"net/http"
	"time"
)

// maxEvent is the most that is kept of one event, or of a reply that is not
// streamed. The rest flows on, and is estimated from its size.
const maxEvent = 4 << 20

// A relay tells a JSON document from server-sent events by the first byte,
// since not every provider labels its streams.
type relay struct {
	*Exchange
	agent  io.Writer
	status int
	header http.Header

	started, whole bool
	pending        []byte // the document, or the event, so far
	dropped        int    // bytes of it past maxEvent
	midLine        bool
}

func (r *relay) Write(p []byte) (int, error) {
	if text := bytes.TrimLeft(p, " \t\r\n"); !r.started && len(text) > 0 {
		r.started, r.whole = true, text[0] == '{' || text[0] == '['
	}
	if r.whole {
		r.keep(p)
		if err := r.handOver(false); err != nil {
			return 0, err
		}
		return r.agent.Write(p)
	}
	// An agent cannot act on an event before the empty line that ends it, so
	// only whole events are ever held back.
	sent, eventStart, at := 0, 0, 0
	for line := range bytes.Lines(p) {
		at += len(line)
		if !r.endsEvent(line) {
			continue
		}
		if step := r.dispatch(); step != talks {
			if _, err := r.agent.Write(p[sent:eventStart]); err != nil {
				return sent, err
			}
			sent = eventStart
			if err := r.handOver(step == ends); err != nil {
				return sent, err
			}
		}
		eventStart = at
	}
	n, err := r.agent.Write(p[sent:])
	return sent + n, err
}

// endsEvent takes a line, or a piece of one, and reports whether it was an empty one.
func (r *relay) endsEvent(line []byte) bool {
	r.keep(line)
	empty := !r.midLine && len(bytes.TrimRight(line, "\r\n")) == 0
	ended := line[len(line)-1] == '\n'
	r.midLine = !empty && !ended
	return empty && ended
}

func (r *relay) keep(p []byte) {
	n := min(len(p), maxEvent-len(r.pending))
	r.pending = append(r.pending, p[:n]...)
	r.dropped += len(p) - n
}

func (r *relay) dispatch() step {
	data := r.pending
	if !r.whole {
		data = data[:0] // the data is gathered in place, ahead of the line being read
		for line := range bytes.Lines(r.pending) {
			if value, ok := bytes.CutPrefix(line, []byte("data:")); ok {
				data = append(data, value...)
			}
		}
	}
	r.tally.produced(r.dropped)
	r.pending, r.dropped = r.pending[:0], 0
	return r.tally.read(bytes.TrimSpace(data), r.whole)
}

func (r *relay) Close() error {
	if limited := r.meter.hooks.Limited; limited != nil && r.status == http.StatusTooManyRequests {
		if reset, ok := usageLimit(r.header, r.pending, time.Now()); ok {
			limited(reset)
		}
	}
	r.dispatch()
	return r.handOver(true)
}
