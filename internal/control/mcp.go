package control

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"slices"
	"sync/atomic"

	"porta/internal/audit"
	"porta/internal/config"
	"porta/internal/door"
	"porta/internal/front"
	"porta/internal/hint"
	"porta/internal/policy"
	"porta/internal/request"
	"porta/internal/toolbox"
)

// MCP implements Desk.
func (l Local) MCP(ctx context.Context, profile string, in io.Reader, out io.Writer) error {
	profiles := l.Tools.Config.Profiles
	if _, known := profiles[profile]; !known && profile != "" {
		return hint.With(fmt.Errorf("%w: %q", ErrNoProfile, profile), "%s", config.Suggest(profile, slices.Collect(maps.Keys(profiles))))
	}
	identity := policy.OwnerIn(l.workspace())
	identity.Profile = profile
	return l.Front.ServeStream(ctx, in, out, agent{l, identity})
}

// ErrNoProfile says that porta.toml has no profile of some name.
var ErrNoProfile = errors.New("there is no such profile")

// agent is the owner's agent as a front.Caller. It is tainted from the start, and under no [limits].
type agent struct {
	Local
	identity policy.Caller
}

func (a agent) Identity() policy.Caller   { return a.identity }
func (a agent) Box() *toolbox.Box         { return a.Tools }
func (agent) Changed() <-chan struct{}    { return nil }
func (agent) Admit(context.Context) error { return nil }

func (a agent) Call(ctx context.Context, call request.Call) front.Outcome {
	call.Caller, call.Run, call.TraceID = a.identity, a.Run, audit.NewTraceID()
	r, err := a.Tools.Submit(ctx, a.Door, call)
	return front.Outcome{Request: r, Err: err, TraceID: call.TraceID}
}

func (a agent) Outcome(ctx context.Context, id string) front.Outcome {
	r, err := a.Get(ctx, id)
	return front.Outcome{Request: r, Err: err, TraceID: audit.NewTraceID()}
}

// MayAnswer holds outside a run, where the person at the screen is both the customer and the
// owner. Inside one the client is the agent's own process, whatever the profile says.
func (a agent) MayAnswer(r *request.Request) bool {
	return a.Run == "" && r.Run == "" && r.Caller.Profile == a.identity.Profile && r.Approver != policy.Staff
}

func (a agent) Answer(ctx context.Context, id, hash string, approve bool) front.Outcome {
	const by = "the person at the MCP client"
	r, err := a.Get(ctx, id)
	switch {
	case err != nil:
	case !a.MayAnswer(r):
		r, err = nil, door.NoRequest(id)
	case !approve:
		r, err = a.Door.Deny(ctx, id, "", by)
	default:
		r, err = a.Door.Approve(ctx, id, door.Approval{Hash: hash, By: by})
	}
	return front.Outcome{Request: r, Err: err, TraceID: audit.NewTraceID()}
}

// serveMCP returns an error only if it has not yet sent the reply that lets MCP start.
func serveMCP(ctx context.Context, conn net.Conn, desk Desk, profile string, streams chan struct{}) error {
	select {
	case streams <- struct{}{}:
		defer func() { <-streams }()
	default:
		return hint.With(fmt.Errorf("%d MCP clients are already connected", maxStreams), "end one of them")
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })() // A client that does not read must not hold up the run's end.
	in := &greeter{conn: conn}
	if err := desk.MCP(ctx, profile, in, conn); !in.greeted.Load() {
		return err
	}
	return nil
}

// greeter sends the empty reply when it is first read.
type greeter struct {
	conn    net.Conn
	greeted atomic.Bool
}

func (g *greeter) Read(p []byte) (int, error) {
	if !g.greeted.Swap(true) {
		if _, err := io.WriteString(g.conn, "{}\n"); err != nil {
			return 0, err
		}
	}
	return g.conn.Read(p)
}

// MCP implements Desk.
func (c Client) MCP(ctx context.Context, profile string, in io.Reader, out io.Writer) error {
	conn, hangUp, err := c.open(ctx, query{Verb: verbMCP, Subject: profile})
	if err != nil {
		return err
	}
	defer hangUp()
	if _, err := readReplies(conn, io.Discard); err != nil {
		return err
	}
	go func() {
		_, _ = io.Copy(conn, in) // However it ends, the door is told that no more will come.
		_ = conn.CloseWrite()
	}()
	_, err = io.Copy(out, conn)
	return err
}
