package meter

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"sync"
	"time"
)

// maxEvent is the most that is kept of one event, or of a reply that is not
// streamed. The rest flows on, and is estimated from its size.
const maxEvent = 4 << 20

// headStart lets a request leave before the Thinking hook's work competes with it for the processor.
const headStart = 5 * time.Millisecond

// An Exchange is one admitted request and its reply.
type Exchange struct {
	meter   *Meter
	request Request
	settle  func(Usage)
	began   time.Time
	wait    func() error

	free  bool // the provider did no work
	tally tally
	asked bool
}

func (m *Meter) newExchange(r Request, settle func(Usage)) *Exchange {
	x := &Exchange{meter: m, request: r, settle: settle, began: time.Now(), wait: func() error { return nil }}
	if m.hooks.Thinking != nil {
		think := sync.OnceValue(m.hooks.Thinking)
		time.AfterFunc(headStart, func() { think() })
		x.wait = sync.OnceValue(func() error { return think()() })
	}
	return x
}

// Unsent says that the request never reached the provider, and costs nothing.
func (x *Exchange) Unsent() { x.free = true }

// Close spends what the exchange cost, however it ended.
func (x *Exchange) Close() {
	took := time.Since(x.began)
	_ = x.wait() // a failure has already cut the reply, if there was one
	var used Usage
	if !x.free {
		used = x.tally.usage(x.request, took)
	}
	x.settle(used)
}

// Relay returns a writer that counts a reply's decoded body and passes it to
// agent. Close it when the body ends or breaks, before ending the agent's reply.
func (x *Exchange) Relay(agent io.Writer, status int, header http.Header) io.WriteCloser {
	x.free = status >= http.StatusMultipleChoices
	return &relay{Exchange: x, agent: agent, status: status, header: header}
}

// handOver lets the agent act on the reply, and reports its calls if they are complete.
func (x *Exchange) handOver(complete bool) error {
	if err := x.wait(); err != nil {
		return err
	}
	if complete && !x.asked && !x.free && x.meter.hooks.Asked != nil {
		x.asked = true
		x.meter.hooks.Asked(x.tally.labels())
	}
	return nil
}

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
