package gateway

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"porta/internal/catalog"
	"porta/internal/clock"
	"porta/internal/door"
	"porta/internal/httpguard"
	"porta/internal/library"
	"porta/internal/oauth"
	"porta/internal/policy"
	"porta/internal/request"
	"porta/internal/toolbox"
	"porta/internal/workspace"
)

// A generation is one loaded configuration. Its servers stay up until the last call that began under it has ended.
type generation struct {
	*toolbox.Box
	library  *library.Library
	source   workspace.Source
	replaced chan struct{}
	users    atomic.Int64
	close    func()
	clients  catalog.Clients
	oauth    func() *oauth.Server // It returns nil unless MCP clients may sign in.

	accounts, tokens httpguard.Buckets
}

func (gen *generation) release() { gen.users.Add(-1) }

// configs is the generation in force, and those that are still in use.
type configs struct {
	current  atomic.Pointer[generation]
	retiring atomic.Int64
	retired  sync.WaitGroup

	examining sync.Mutex // Held while the files are looked at.
	examined  atomic.Pointer[examination]
}

// hold returns the generation in force, which stays usable until it is released.
func (c *configs) hold() *generation {
	for {
		gen := c.current.Load()
		if gen.users.Add(1); c.current.Load() == gen {
			return gen
		}
		gen.release()
	}
}

func (c *configs) replace(next *generation) {
	old := c.current.Swap(next)
	close(old.replaced)
	c.retiring.Add(1)
	c.retired.Go(func() {
		waitUntil(context.Background(), func() bool { return old.users.Load() == 0 })
		old.close()
		c.retiring.Add(-1)
	})
}

// drain waits until no request but a stream is being served.
func (c *configs) drain(ctx context.Context) {
	waitUntil(ctx, func() bool { return c.retiring.Load() == 0 && c.current.Load().users.Load() == 0 })
}

func waitUntil(ctx context.Context, holds func() bool) {
	for !holds() {
		if clock.Sleep(ctx, 10*time.Millisecond) != nil {
			return
		}
	}
}

func (c *configs) close() {
	c.retired.Wait()
	c.current.Load().close()
}

// servedCatalog finds configured tools in a generation, whose servers are already running, and the rest as any command would.
type servedCatalog struct {
	door.Catalog
	g *gateway
}

// heldKey is for the generation that a call to the door's Approve holds.
type heldKey struct{}

func (c servedCatalog) Find(ctx context.Context, call request.Call) (door.Tool, error) {
	if !c.g.inScope(call.Caller.Workspace) {
		return c.Catalog.Find(ctx, call)
	}
	gen, held := ctx.Value(heldKey{}).(*generation)
	if library.Owns(call.Tool) {
		return c.g.configs.current.Load().library.Tool(call.Tool)
	}
	if !held {
		return c.Catalog.Find(ctx, call)
	}
	if _, err := gen.Find("", call.Tool); err != nil && call.Caller.Conversation == "" {
		return c.Catalog.Find(ctx, call)
	}
	return gen.Find(call.Caller.Profile, call.Tool)
}

func (c servedCatalog) InForce(caller policy.Caller) error {
	if !c.g.inScope(caller.Workspace) {
		return c.Catalog.InForce(caller)
	}
	if c.g.configs.examined.Load().paused() {
		return errPaused
	}
	return nil
}
