// Package catalog knows every source of effects, so that the door can find a
// request's tool again in whichever process answers it.
package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"porta/internal/apiwrite"
	"porta/internal/config"
	"porta/internal/door"
	"porta/internal/hint"
	"porta/internal/library"
	"porta/internal/permit"
	"porta/internal/planted"
	"porta/internal/policy"
	"porta/internal/push"
	"porta/internal/request"
	"porta/internal/state"
	"porta/internal/store"
	"porta/internal/toolbox"
	"porta/internal/upkeep"
	"porta/internal/workspace"
)

// OpenDoor opens the door that a state folder holds. The caller closes it.
func OpenDoor(ctx context.Context, dir state.Dir) (*door.Door, error) {
	db, err := store.OpenSQLite(ctx, dir.Database())
	if err != nil {
		return nil, err
	}
	return doorOn(db, workspace.Finder{State: dir}), nil
}

// OpenSharedDoor is OpenDoor for a gateway that keeps its requests in PostgreSQL. All in that database is w's,
// under whatever path another machine has written it.
func OpenSharedDoor(ctx context.Context, w workspace.Workspace, address config.Database) (*door.Door, error) {
	db, err := OpenShared(ctx, address)
	if err != nil {
		return nil, err
	}
	if err := db.Adopt(ctx, w.Root); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return doorOn(db, workspace.Finder{State: w.State, Only: w.Root}), nil
}

// OpenShared opens a PostgreSQL database. The caller closes it.
func OpenShared(ctx context.Context, address config.Database) (*store.DB, error) {
	db, err := store.OpenPostgres(ctx, string(address))
	if err != nil {
		next := cmp.Or(hint.Of(err), "check [serve] database in porta.toml, and that the server is up")
		return nil, hint.With(fmt.Errorf("cannot open %s: %w", address, err), "%s", next)
	}
	return db, nil
}

func doorOn(db *store.DB, workspaces workspace.Finder) *door.Door {
	db.Settings = upkeep.Settings(workspaces)
	return &door.Door{DB: db, Catalog: New(db, workspaces), Locks: workspaces.State.Join("executing")}
}

// New returns a catalog of the tools of workspaces. What they start goes on until it is closed.
func New(db *store.DB, workspaces workspace.Finder) door.Catalog {
	return &catalog{workspaces: workspaces, db: db}
}

type catalog struct {
	workspaces workspace.Finder
	db         *store.DB
	started
}

// started ends what tools have started.
type started struct {
	mu      sync.Mutex
	closers []func()
}

type startedKey struct{}

// Briefly returns a context whose tools, and the servers that they start, last only until release is called.
func Briefly(ctx context.Context) (_ context.Context, release func()) {
	s := new(started)
	return context.WithValue(ctx, startedKey{}, s), s.end
}

func (c *catalog) workspace(caller policy.Caller) workspace.Workspace {
	return c.workspaces.At(caller.Workspace)
}

func (c *catalog) InForce(caller policy.Caller) error { return c.workspace(caller).InForce() }

func (c *catalog) Find(ctx context.Context, call request.Call) (door.Tool, error) {
	w := c.workspace(call.Caller)
	cfg, err := w.Trusted()
	if err != nil {
		return nil, err
	}
	// A configured tool's name has no dot or colon, so it can never stand in for one of these.
	switch name := call.Tool; {
	case name == push.ToolName:
		return push.NewTool(w, cfg), nil
	case apiwrite.Owns(name):
		return apiTool(w, cfg)
	case name == permit.CommandTool || name == permit.ChangeTool:
		return permit.Tool{State: w.State}, nil
	case name == planted.FilesTool || name == planted.RemotesTool:
		return planted.Tool{State: w.State}, nil
	case library.Owns(name):
		return library.New(c.db, cfg).Tool(name)
	default:
		return c.toolbox(ctx, w, cfg).Find(call.Caller.Profile, name)
	}
}

func (c *catalog) toolbox(ctx context.Context, w workspace.Workspace, cfg *config.Config) *toolbox.Box {
	box, done := Toolbox(c.db, w, cfg)
	brief, _ := ctx.Value(startedKey{}).(*started)
	s := cmp.Or(brief, &c.started)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closers = append(s.closers, done)
	return box
}

func (c *catalog) Close() error {
	c.end()
	return nil
}

func (s *started) end() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, done := range s.closers {
		done()
	}
}
