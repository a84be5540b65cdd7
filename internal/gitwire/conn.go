// Package gitwire is how git's helpers inside a run talk to the supervisor: one
// connection a task, carrying messages and streams. Neither end can make the
// other hold more than one frame.
package gitwire

import (
	"bufio"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"

	"golang.org/x/net/netutil"

	"porta/internal/hint"
)

// A frame is its kind, the length of its body in four bytes, and the body.
type kind byte

const (
	message kind = iota + 1 // JSON
	data                    // part of a stream; an empty one ends it
	note                    // progress, for a person
	failure                 // the last frame of a task that failed
)

const (
	maxFrame       = 1 << 20
	maxConnections = 32
)

type problem struct{ Error, Hint string }

// Conn is one end of a connection. It has one reader at a time, and any number of writers.
type Conn struct {
	// Notes is where the other end's progress goes.
	Notes io.Writer

	conn    net.Conn
	in      *bufio.Reader
	body    []byte
	writing sync.Mutex
}

func newConn(conn net.Conn) *Conn {
	return &Conn{Notes: io.Discard, conn: conn, in: bufio.NewReader(conn)}
}

// Dial connects to the supervisor.
func Dial(socket string) (*Conn, error) {
	conn, err := net.Dial("unix", socket)
	if err != nil {
		return nil, hint.With(fmt.Errorf("cannot reach porta: %w", err), "this program works only inside `porta run`")
	}
	return newConn(conn), nil
}

// Serve gives each connection to handle, and tells the other end of its error.
// It returns once ctx is done or the listener closed, and every handler has returned.
func Serve(ctx context.Context, listener net.Listener, handle func(context.Context, *Conn) error) {
	var handlers sync.WaitGroup
	defer handlers.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	listener = netutil.LimitListener(listener, maxConnections)
	context.AfterFunc(ctx, func() { listener.Close() })
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		handlers.Go(func() {
			c := newConn(conn)
			defer c.Close()
			defer context.AfterFunc(ctx, func() { c.Close() })()
			if err := handle(ctx, c); err != nil {
				_ = c.send(failure, problem{err.Error(), hint.Of(err)}) // The other end may be gone.
			}
		})
	}
}

// Close ends the task.
func (c *Conn) Close() error { return c.conn.Close() }

// Send sends a message.
func Send[T any](c *Conn, m T) error { return c.send(message, m) }

// Receive reads a message, or the error with which the other end gave up.
func Receive[T any](c *Conn) (m T, err error) {
	body, err := c.read(message)
	if err == nil {
		err = json.Unmarshal(body, &m)
	}
	return m, err
}

// Note reports progress. Losing it does no harm.
func (c *Conn) Note(text string) { _ = c.write(note, []byte(text)) }

// SendStream sends all that produce writes, for the other end's Stream.
func (c *Conn) SendStream(produce func(io.Writer) error) error {
	if err := produce(streamWriter{c}); err != nil {
		return err
	}
	return c.write(data, nil)
}

// Stream reads what SendStream sent. Only a stream that is whole ends in io.EOF.
func (c *Conn) Stream() io.Reader { return &streamReader{c: c} }

// Failure returns the other end's reason for closing the connection, else err.
func (c *Conn) Failure(err error) error {
	if !errors.Is(err, errClosed) {
		return err
	}
	_, err = c.read(failure)
	return err
}

var errClosed = errors.New("the connection to porta was closed")

func (c *Conn) send(k kind, value any) error {
	body, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return c.write(k, body)
}

func (c *Conn) write(k kind, body []byte) error {
	if len(body) > maxFrame {
		return fmt.Errorf("a message of %d bytes is too long", len(body))
	}
	c.writing.Lock()
	defer c.writing.Unlock()
	frame := net.Buffers{binary.BigEndian.AppendUint32([]byte{byte(k)}, uint32(len(body))), body}
	if _, err := frame.WriteTo(c.conn); err != nil {
		return errClosed
	}
	return nil
}

// read returns the body of the next frame, which is valid until the next call.
func (c *Conn) read(want kind) ([]byte, error) {
	for {
		var head [5]byte
		if _, err := io.ReadFull(c.in, head[:]); err != nil {
			return nil, errClosed
		}
		got, size := kind(head[0]), binary.BigEndian.Uint32(head[1:])
		if size > maxFrame || got != want && got != note && got != failure {
			return nil, errors.New("a message out of turn, or too long")
		}
		c.body = slices.Grow(c.body[:0], int(size))[:size]
		if _, err := io.ReadFull(c.in, c.body); err != nil {
			return nil, errClosed
		}
		switch got {
		case note:
			_, _ = c.Notes.Write(c.body)
		case failure:
			var p problem
			if err := json.Unmarshal(c.body, &p); err != nil {
				return nil, err
			}
			return nil, hint.With(errors.New(p.Error), "%s", p.Hint)
		default:
			return c.body, nil
		}
	}
}

type streamWriter struct{ c *Conn }

func (w streamWriter) Write(p []byte) (n int, err error) {
	for part := range slices.Chunk(p, maxFrame) {
		if err := w.c.write(data, part); err != nil {
			return n, err
		}
		n += len(part)
	}
	return n, nil
}

type streamReader struct {
	c    *Conn
	rest []byte
	err  error
}

func (r *streamReader) Read(p []byte) (int, error) {
	if len(r.rest) == 0 && r.err == nil {
		if r.rest, r.err = r.c.read(data); len(r.rest) == 0 && r.err == nil {
			r.err = io.EOF
		}
	}
	n := copy(p, r.rest)
	r.rest = r.rest[n:]
	return n, r.err
}
