package control

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"

	"porta/internal/hint"
	"porta/internal/request"
	"porta/internal/toolbox"
)

// Client is the Desk at the other end of a socket.
type Client struct{ Socket string }

// open sends a query on a new connection, which lasts until hangUp or the end of ctx.
func (c Client) open(ctx context.Context, q query) (conn *net.UnixConn, hangUp func(), err error) {
	conn, err = net.DialUnix("unix", nil, &net.UnixAddr{Name: c.Socket, Net: "unix"})
	if err != nil {
		return nil, nil, hint.With(fmt.Errorf("cannot reach the door: %w", err),
			"if the agent has a sandbox of its own, let this command out of it")
	}
	ctx, hangUp = context.WithCancel(ctx)
	context.AfterFunc(ctx, func() { conn.Close() })
	if err := json.NewEncoder(conn).Encode(q); err != nil {
		hangUp()
		return nil, nil, err
	}
	return conn, hangUp, nil
}

func (c Client) send(ctx context.Context, q query, text io.Writer) (reply, error) {
	conn, hangUp, err := c.open(ctx, q)
	if err != nil {
		return reply{}, err
	}
	defer hangUp()
	return readReplies(conn, text)
}

func readReplies(conn io.Reader, text io.Writer) (reply, error) {
	for replies := json.NewDecoder(conn); ; {
		var r reply
		switch err := replies.Decode(&r); {
		case err != nil:
			return r, fmt.Errorf("the door did not finish its answer: %w", err)
		case r.Error != "":
			return r, hint.With(errors.New(r.Error), "%s", r.Hint)
		case r.Text == nil:
			return r, nil
		}
		if _, err := text.Write(r.Text); err != nil {
			return r, err
		}
	}
}

func (c Client) one(ctx context.Context, q query) (*request.Request, error) {
	r, err := c.send(ctx, q, io.Discard)
	return r.Request, err
}

// Call implements Desk.
func (c Client) Call(ctx context.Context, tool string, args []toolbox.Argument) (*request.Request, error) {
	return c.one(ctx, query{Verb: verbCall, Subject: tool, Args: args})
}

// Ask implements Desk.
func (c Client) Ask(ctx context.Context, question string) (*request.Request, error) {
	return c.one(ctx, query{Verb: verbAsk, Subject: question})
}

// Inbox implements Desk.
func (c Client) Inbox(ctx context.Context) ([]*request.Request, error) {
	r, err := c.send(ctx, query{Verb: verbInbox}, io.Discard)
	return r.Requests, err
}

// Get implements Desk.
func (c Client) Get(ctx context.Context, id string) (*request.Request, error) {
	return c.one(ctx, query{Verb: verbGet, Subject: id})
}

// Show implements Desk.
func (c Client) Show(ctx context.Context, w io.Writer, id string) error {
	_, err := c.send(ctx, query{Verb: verbShow, Subject: id}, w)
	return err
}

// Wait implements Desk.
func (c Client) Wait(ctx context.Context, id string) (*request.Request, error) {
	return c.one(ctx, query{Verb: verbWait, Subject: id})
}
