// Package express stands before an http.Server and answers its commonest request,
// a short POST, on the connection's own goroutine. For every request net/http starts a
// second one, to notice a client that leaves, and that costs more than deciding a call.
//
// It reads requests with net/http's parser and reports no fault itself: at the first
// request that is at all unusual, the server gets the connection with nothing consumed.
// Its time for the head then starts again, so a slow client can have that twice.
package express

import (
	"context"
	"io"
	"net"
	"net/http"
	"sync"
	"time"
)

// Lane is the listener to give to Server.Serve.
type Lane struct {
	net.Listener
	server *http.Server
	starts [][]byte

	accepted chan accepted
	closed   context.Context //nolint:containedctx // It is the lane's life.
	close    context.CancelFunc
	cutOff   context.Context //nolint:containedctx // It is that of its connections.
	serving  sync.WaitGroup
}

type accepted struct {
	conn net.Conn
	err  error
}

// New takes over a plain TCP listener, and answers POSTs to the given paths with server's
// handler, which must not change a request's Header or URL. The server must have a BaseContext,
// an ErrorLog, and timeouts for headers, reading and idling.
//
// Close and Wait are the lane's part of Server.Shutdown, and the end of ctx its part of Server.Close.
func New(ctx context.Context, listener net.Listener, server *http.Server, paths []string) *Lane {
	l := &Lane{Listener: listener, server: server, cutOff: ctx, accepted: make(chan accepted)}
	for _, path := range paths {
		l.starts = append(l.starts, []byte("POST "+path+" HTTP/1.1\r\n"))
	}
	l.closed, l.close = context.WithCancel(ctx)
	l.serving.Go(l.accept)
	return l
}

func (l *Lane) accept() {
	for l.closed.Err() == nil {
		if conn, err := l.Listener.Accept(); err != nil {
			l.handOver(nil, err) // The server knows which errors pass, and how long to wait.
		} else {
			l.serving.Go(func() { l.serve(conn) })
		}
	}
}

func (l *Lane) handOver(conn net.Conn, err error) {
	select {
	case l.accepted <- accepted{conn, err}:
	case <-l.closed.Done():
		if conn != nil {
			conn.Close()
		}
	}
}

// Accept returns the next connection that is the server's to read.
func (l *Lane) Accept() (net.Conn, error) {
	select {
	case next := <-l.accepted:
		return next.conn, next.err
	case <-l.closed.Done():
		return nil, net.ErrClosed
	}
}

// Close takes no more connections, and ends each of the lane's own once it is idle.
func (l *Lane) Close() error {
	l.close()
	return l.Listener.Close()
}

// Wait returns when, after Close, the lane has answered its last request or is cut off.
func (l *Lane) Wait() {
	waiting, answered := context.WithCancel(l.cutOff)
	go func() {
		l.serving.Wait()
		answered()
	}()
	<-waiting.Done()
}

// unread is a connection with what the lane had buffered of it.
type unread struct {
	*net.TCPConn
	reader io.Reader
}

func (c unread) Read(p []byte) (int, error) { return c.reader.Read(p) }

var longAgo = time.Unix(1, 0)
