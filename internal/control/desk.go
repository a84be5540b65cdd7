// Package control is all that an agent can do with the door: call, ask, and
// look at its own workspace's requests. It has no way to answer one.
package control

import (
	"context"
	"io"
	"slices"

	"porta/internal/door"
	"porta/internal/front"
	"porta/internal/policy"
	"porta/internal/request"
	"porta/internal/store"
	"porta/internal/toolbox"
)

// Desk is the same inside a run, where a Client reaches it, and outside.
type Desk interface {
	Call(ctx context.Context, tool string, args []toolbox.Argument) (*request.Request, error)
	Ask(ctx context.Context, question string) (*request.Request, error)
	// Inbox returns the requests that wait, oldest first and abridged.
	Inbox(ctx context.Context) ([]*request.Request, error)
	Get(ctx context.Context, id string) (*request.Request, error)
	// Show writes a request whole, as text that is safe for a terminal.
	Show(ctx context.Context, w io.Writer, id string) error
	// Wait blocks until a request has ended.
	Wait(ctx context.Context, id string) (*request.Request, error)
	// MCP serves a profile, or with none every tool, to a client on stdio, until in ends.
	MCP(ctx context.Context, profile string, in io.Reader, out io.Writer) error
}

// Local is the Desk in a process that has the door.
type Local struct {
	Door *door.Door
	// Tools are those of the one workspace that the desk serves. Without them
	// it sees every workspace, and cannot Call or Ask.
	Tools *toolbox.Box
	// Run is the run that the desk serves, if any.
	Run string
	// Front serves MCP.
	Front *front.Front
}

func (l Local) workspace() string {
	if l.Tools == nil {
		return ""
	}
	return l.Tools.Config.Place.Root
}

// Call implements Desk.
func (l Local) Call(ctx context.Context, name string, args []toolbox.Argument) (*request.Request, error) {
	call := request.Call{Tool: name, Caller: policy.OwnerIn(l.workspace()), Run: l.Run}
	return l.Tools.SubmitWords(ctx, l.Door, call, args)
}

// Ask implements Desk.
func (l Local) Ask(ctx context.Context, question string) (*request.Request, error) {
	return l.Door.Ask(ctx, policy.OwnerIn(l.workspace()), l.Run, question)
}

// Inbox implements Desk.
func (l Local) Inbox(ctx context.Context) ([]*request.Request, error) {
	waiting, err := l.Door.List(ctx, store.RequestFilter{Workspace: l.workspace(), States: []request.State{request.Waiting}})
	return slices.DeleteFunc(waiting, func(r *request.Request) bool { return l.Tools != nil && !l.isOwn(r) }), err
}

// isOwn is false for the customers of a gateway that is configured in the same folder.
func (l Local) isOwn(r *request.Request) bool {
	return r.Caller.Workspace == l.workspace() && r.Caller.Conversation == ""
}

// Get implements Desk. Another workspace's request is told as one that does not exist.
func (l Local) Get(ctx context.Context, id string) (*request.Request, error) {
	r, err := l.Door.Get(ctx, id)
	if err == nil && l.Tools != nil && !l.isOwn(r) {
		return nil, door.NoRequest(id)
	}
	return r, err
}

// Show implements Desk.
func (l Local) Show(ctx context.Context, w io.Writer, id string) error {
	r, err := l.Get(ctx, id)
	if err == nil {
		_, err = l.Door.Show(ctx, w, r)
	}
	return err
}

// Wait implements Desk.
func (l Local) Wait(ctx context.Context, id string) (*request.Request, error) {
	if _, err := l.Get(ctx, id); err != nil {
		return nil, err
	}
	return l.Door.Wait(ctx, id)
}
