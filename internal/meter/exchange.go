package meter

import (
	"io"
	"net/http"
	"sync"
	"time"
)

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
