package egress

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"porta/internal/hint"
	"porta/internal/meter"
)

// Limits that keep porta's memory small whatever a run does.
const (
	maxConnections = 512      // further ones are answered 503
	maxInFlight    = 128      // further requests wait their turn
	maxHeader      = 32 << 10 // bytes
	maxBody        = 32 << 20 // bytes of a body that has to be read whole
	maxBuffered    = 2 * maxBody
)

// Run is what a Proxy needs from the run that it serves.
type Run struct {
	// Authority, if set, returns one that was made ahead of need.
	Authority func() (*Authority, error)
	// Meter counts the tokens of every metered API.
	Meter *meter.Meter
	// Hold puts a write at the door, and returns the id of its request.
	Hold func(context.Context, Write) (id string, err error)
	// Refused is told of each refusal that is not quiet, from any goroutine.
	Refused func(*Refusal)

	leaving func() error // If set, no request is sent unless it agrees.
}

// A Proxy serves one run.
type Proxy struct {
	*Network
	run       Run
	authority *Authority

	ctx       context.Context // ends at Close
	cancel    context.CancelFunc
	accepted  chan net.Conn
	transport transport
	server    *http.Server
	started   sync.Once    // the server starts with the first client, which many runs never have
	serving   sync.RWMutex // held for reading by every request

	connections, inFlight, buffered, large *semaphore.Weighted
}

// NewProxy returns a Proxy, which must be closed.
func NewProxy(n *Network, run Run) (*Proxy, error) {
	p := &Proxy{
		Network: n, run: run,
		accepted:    make(chan net.Conn),
		transport:   n.newTransport(),
		connections: semaphore.NewWeighted(maxConnections),
		inFlight:    semaphore.NewWeighted(maxInFlight),
		buffered:    semaphore.NewWeighted(maxBuffered),
		large:       semaphore.NewWeighted(largeBuffers),
	}
	for _, entrance := range p.Entrances()[1:] {
		if entrance.Address == Address {
			return nil, hint.With(fmt.Errorf("%s is the address of porta's proxy inside a run", Address), "have that service listen on another port")
		}
	}
	var err error
	if run.Authority == nil {
		run.Authority = NewAuthority
	}
	if p.authority, err = run.Authority(); err != nil {
		return nil, fmt.Errorf("cannot make the run's certificate authority: %w", err)
	}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	p.server = &http.Server{
		Handler:           http.HandlerFunc(p.serveHTTP),
		BaseContext:       func(net.Listener) context.Context { return p.ctx },
		ConnContext:       func(ctx context.Context, c net.Conn) context.Context { return context.WithValue(ctx, clientKey{}, c) },
		ReadHeaderTimeout: time.Minute,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    maxHeader,
		ErrorLog:          log.New(io.Discard, "", 0), // the terminal is the agent's

		DisableGeneralOptionsHandler: true,
	}
	return p, nil
}

// An Entrance is an address that must answer inside the run.
type Entrance struct {
	Address string
	// Serve accepts connections until the listener is closed.
	Serve func(net.Listener)
}

// Entrances returns the proxy's own, then one for each address of the host's loopback that is listed.
func (p *Proxy) Entrances() []Entrance {
	entrances := []Entrance{{Address, func(l net.Listener) { p.accept(l, p.enqueue) }}}
	for _, addr := range p.loopback() {
		ip, _ := addr.IP()
		entrances = append(entrances, Entrance{
			netip.AddrPortFrom(ip, addr.Port).String(),
			func(l net.Listener) { p.accept(l, func(c *client) { p.mirror(c, addr) }) },
		})
	}
	return entrances
}

// Close ends every connection, and returns when every reply has been counted.
func (p *Proxy) Close() {
	p.cancel()
	p.server.Close()
	p.serving.Lock()
	defer p.serving.Unlock()
	p.transport.CloseIdleConnections()
}

func (p *Proxy) serveHTTP(w http.ResponseWriter, r *http.Request) {
	c := r.Context().Value(clientKey{}).(*client)
	if r.Method == http.MethodConnect && c.target == nil {
		p.connect(w, r, c)
		return
	}
	p.serving.RLock()
	defer p.serving.RUnlock()
	if p.inFlight.Acquire(r.Context(), 1) != nil {
		panic(http.ErrAbortHandler)
	}
	defer p.inFlight.Release(1)

	x := &exchange{Proxy: p, w: w, r: r}
	defer func() { p.buffered.Release(x.held) }()
	if err := x.serve(c.target); err != nil {
		x.fail(err)
	}
}
