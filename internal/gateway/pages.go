package gateway

import (
	"context"

	"porta/internal/catalog"
	"porta/internal/config"
	"porta/internal/request"
	"porta/internal/signin"
	"porta/internal/web"
)

// mountPages adds the pages for people, and returns their sign-in, which is still to be opened.
func (g *gateway) mountPages() *signin.Service {
	inForce := func() *config.Config { return g.configs.current.Load().Config }
	signIn := signin.New(signin.Options{DB: g.db, Config: inForce, Frame: web.Frame, Complain: g.Complain, AtTerminal: g.AtTerminal})
	signIn.Mount(g.guard)
	web.Mount(g.guard, web.Options{Door: g.Door, State: g.Workspace.State, SignIn: signIn, Config: inForce, Hold: g.holdFor, Complain: g.Complain})
	return signIn
}

// holdFor returns the context in which the door is to check and execute a request. The owner's inbox also has those of
// other workspaces: each is judged by its own porta.toml, and the servers that it starts end with it.
func (g *gateway) holdFor(ctx context.Context, r *request.Request) (held context.Context, release func(), err error) {
	if !g.inScope(r.Caller.Workspace) {
		gen := g.configs.hold()
		held, end := catalog.Briefly(ctx)
		return held, func() { end(); gen.release() }, nil
	}
	gen, err := g.holdInForce(ctx)
	if err != nil {
		return nil, nil, err
	}
	return context.WithValue(ctx, heldKey{}, gen), gen.release, nil
}
