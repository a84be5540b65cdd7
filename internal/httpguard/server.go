package httpguard

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"strings"
	"time"

	"porta/internal/express"
	"porta/internal/hint"
	"porta/internal/trace"
)

// Limits on a connection.
const (
	headerTimeout = 10 * time.Second
	bodyTimeout   = time.Minute
	idleTimeout   = 2 * time.Minute
	maxHeader     = 32 << 10

	// drainTimeout is how long work may go on after a server is told to stop, and closeTimeout how long it then has to give up.
	drainTimeout = 25 * time.Second
	closeTimeout = 5 * time.Second
)

// Listen opens the site's port, and returns the URL at which it answers.
func (g *Guard) Listen(ctx context.Context) (listener net.Listener, url string, err error) {
	s := g.site.Load()
	if listener, err = new(net.ListenConfig).Listen(ctx, "tcp", s.Listen); err != nil {
		return nil, "", hint.With(fmt.Errorf("cannot listen: %w", err), "stop whatever has the port, or choose another with listen in porta.toml")
	}
	if s.certificate == nil {
		return listener, "http://" + listener.Addr().String(), nil
	}
	return tls.NewListener(listener, &tls.Config{
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return g.site.Load().certificate, nil },
	}), "https://" + listener.Addr().String(), nil
}

// Serve answers requests until ctx ends. Then it takes no more, calls drain to wait for
// the work that should finish, and ends the contexts of whatever is left, such as streams.
func (g *Guard) Serve(ctx context.Context, listener net.Listener, drain func(context.Context)) error {
	defer g.log.close()
	lasting := context.WithoutCancel(ctx)
	requests, endRequests := context.WithCancel(lasting)
	defer endRequests()
	server := &http.Server{
		Handler: g, BaseContext: func(net.Listener) context.Context { return context.WithValue(requests, lastingKey{}, requests) },
		ReadHeaderTimeout: headerTimeout, ReadTimeout: bodyTimeout, IdleTimeout: idleTimeout, MaxHeaderBytes: maxHeader,
		DisableGeneralOptionsHandler: true, ErrorLog: log.New(serverFaults(g.options.Fault), "", 0),
	}
	open, cutOff := context.WithCancel(lasting)
	defer cutOff()
	context.AfterFunc(open, func() { _ = server.Close() }) // Which ends Shutdown.
	if _, plain := listener.(*net.TCPListener); plain && g.options.Express != nil {
		lane := express.New(open, listener, server, g.options.Express)
		defer lane.Wait()
		listener = lane
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		cutOff()
		return err
	case <-ctx.Done():
	}

	draining, stopDraining := context.WithTimeout(lasting, drainTimeout)
	defer stopDraining()
	server.RegisterOnShutdown(func() {
		drain(draining)
		endRequests()
		time.AfterFunc(closeTimeout, cutOff)
	})
	return server.Shutdown(lasting)
}

type lastingKey struct{}

// Lasting returns a context for work that a request has begun, which goes on if its client leaves and ends only with the server.
func Lasting(request context.Context) context.Context {
	return trace.With(request.Value(lastingKey{}).(context.Context), trace.From(request))
}

// serverFaults passes on net/http's own messages, less the clients' addresses in them.
type serverFaults func(error)

func (fault serverFaults) Write(line []byte) (int, error) {
	text := string(line)
	if rest, panicked := strings.CutPrefix(text, "http: panic serving "); panicked {
		_, cause, _ := strings.Cut(rest, ": ")
		fault(errors.New("panic: " + cause))
	} else if !strings.HasPrefix(text, "http: TLS handshake error") {
		fault(errors.New(text))
	}
	return len(line), nil
}
