package control

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"golang.org/x/net/netutil"

	"porta/internal/hint"
	"porta/internal/toolbox"
)

// What a run can cost the process that serves it, which is under no ceiling.
const (
	maxConnections = 256
	maxBusy        = 4  // Queries being read or served, not counting those that only wait.
	maxStreams     = 32 // MCP clients.
	maxQuery       = toolbox.MaxBytes/3*4 + 1<<20
	ioTimeout      = 30 * time.Second
)

// Serve answers a run's queries until the listener is closed, and returns when
// every answer is finished. Ending ctx interrupts them.
func Serve(ctx context.Context, listener net.Listener, desk Desk) {
	listener = netutil.LimitListener(listener, maxConnections)
	busy := make(chan struct{}, maxBusy)
	streams := make(chan struct{}, maxStreams)
	var answers sync.WaitGroup
	defer answers.Wait()
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		answers.Go(func() {
			defer conn.Close()
			busy <- struct{}{}
			idle := sync.OnceFunc(func() { <-busy })
			defer idle()
			out := replier{json.NewEncoder(conn)}
			var final reply
			q, err := readQuery(conn)
			switch {
			case err != nil:
			case q.Verb == verbMCP:
				idle()
				if err = serveMCP(ctx, conn, desk, q.Subject, streams); err == nil {
					return
				}
			default:
				final, err = answer(ctx, q, conn, out, desk, idle)
			}
			if err != nil {
				final = reply{Error: err.Error(), Hint: hint.Of(err)}
			}
			_ = out.Encode(final) // If this fails, nobody is left to tell.
		})
	}
}

func readQuery(conn net.Conn) (q query, err error) {
	err = errors.Join(conn.SetReadDeadline(time.Now().Add(ioTimeout)),
		json.NewDecoder(io.LimitReader(conn, maxQuery)).Decode(&q),
		conn.SetReadDeadline(time.Time{}))
	if err != nil && !errors.Is(err, toolbox.ErrTooManyWords) {
		err = fmt.Errorf("the query is unreadable, or over %d MiB: %w", toolbox.MaxBytes>>20, err)
	}
	return q, err
}

func answer(ctx context.Context, q query, conn net.Conn, out replier, desk Desk, idle func()) (r reply, err error) {
	switch q.Verb {
	case verbCall:
		r.Request, err = desk.Call(ctx, q.Subject, q.Args)
	case verbAsk:
		r.Request, err = desk.Ask(ctx, q.Subject)
	case verbInbox:
		r.Requests, err = desk.Inbox(ctx)
	case verbGet:
		r.Request, err = desk.Get(ctx, q.Subject)
	case verbShow:
		err = desk.Show(ctx, out, q.Subject)
	case verbWait:
		idle()
		r.Request, err = desk.Wait(untilHangUp(ctx, conn), q.Subject)
	default:
		err = errors.New("a run can only call, ask, and look at its own requests")
	}
	return r, err
}

// untilHangUp returns a context that ends when either side closes conn.
func untilHangUp(ctx context.Context, conn net.Conn) context.Context {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		_, _ = io.Copy(io.Discard, conn) // Any end is a hang-up.
	}()
	return ctx
}

// replier sends what is written to it as replies with text.
type replier struct{ *json.Encoder }

func (r replier) Write(text []byte) (int, error) {
	if len(text) == 0 {
		return 0, nil
	}
	return len(text), r.Encode(reply{Text: text})
}
