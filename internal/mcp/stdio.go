package mcp

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"sync"
)

// ServeStream serves one client over stdio, or anything like it. When in ends,
// it finishes the requests in hand and returns. Ending ctx cancels them.
func (s *Server) ServeStream(ctx context.Context, in io.Reader, out io.Writer, service Service) error {
	var (
		writing sync.Mutex
		work    sync.WaitGroup
	)
	defer work.Wait()
	connected, hangUp := context.WithCancel(ctx)
	defer hangUp()
	x := &exchange{Server: s, service: service, session: newSession(nil), gone: connected.Done(), send: func(m *Message) {
		writing.Lock()
		defer writing.Unlock()
		_, _ = out.Write(m.Encode()) // If nobody reads, in ends too.
	}}
	c := &stream{exchange: x, work: &work, connected: connected}
	lines := make(chan []byte)
	var readErr error
	go func() {
		defer close(lines)
		readErr = c.readLines(in, lines)
	}()
	for {
		select {
		case line, more := <-lines:
			if !more {
				return readErr
			}
			c.take(ctx, line)
		case <-ctx.Done():
			return nil
		}
	}
}

// stream is a client on stdio.
type stream struct {
	*exchange
	work      *sync.WaitGroup
	connected context.Context
	watching  bool
}

func (c *stream) readLines(in io.Reader, lines chan<- []byte) error {
	for reader := bufio.NewReaderSize(in, 64<<10); ; {
		line, err := ReadLine(reader, MaxRequest)
		if errors.As(err, new(TooLargeError)) {
			m, _ := Parse(line) // For its id.
			c.send(Response(m.ID, nil, Errorf(CodeInvalidRequest, "%v", err)))
			line, err = nil, SkipLine(reader)
		}
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case len(bytes.TrimSpace(line)) == 0:
			continue
		}
		select {
		case lines <- line:
		case <-c.connected.Done():
			return nil
		}
	}
}

// take deals with what depends on the order of messages, and leaves the rest to a goroutine.
func (c *stream) take(ctx context.Context, line []byte) {
	x := *c.exchange
	m, err := Parse(line)
	if err == nil && (m.ID == nil || m.Method == "") {
		if m.Method == "notifications/initialized" && !c.watching {
			c.watching = true
			c.work.Go(func() { x.watch(c.connected, func() {}) })
		}
		x.hear(m)
		return
	}
	var r *Request
	if err == nil {
		r, err = x.read(m)
	}
	if err != nil {
		x.send(Response(m.ID, nil, err))
		return
	}
	if r.isHandshake() {
		x.send(Response(m.ID, c.initialize(r), nil))
		return
	}
	if r.Method == "subscriptions/listen" {
		ctx = c.connected
	}
	ctx, end, err := x.begin(ctx, m.ID)
	if err != nil {
		x.send(Response(m.ID, nil, err))
		return
	}
	c.work.Go(func() {
		defer end()
		if result, err := x.answer(ctx, m.ID, r); ctx.Err() == nil { // A cancelled request gets no response.
			x.send(Response(m.ID, result, err))
		}
	})
}
