package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"porta/internal/catalog"
	"porta/internal/clock"
	"porta/internal/config"
	"porta/internal/hint"
	"porta/internal/library"
	"porta/internal/oauth"
	"porta/internal/workspace"
)

// trustGrace is how long calls wait for a changed porta.toml to be trusted, so that writing it and trusting it drops none.
const trustGrace = 3 * time.Second

var errPaused = hint.With(errors.New("the gateway's configuration has changed, and is not trusted yet"),
	"try again once its owner has run `porta trust`")

// An examination is what was last found of porta.toml.
type examination struct {
	// stamp is taken before the file is read. While it holds, so does the rest, and a call need look no further.
	stamp stamp
	// onDisk is the zero Source if the file is unreadable, as if it is absent.
	onDisk, trusted workspace.Source
	unreadable      bool
	// untrustedSince is set while the file awaits trust, and nothing may start or execute.
	untrustedSince time.Time
}

func (e *examination) paused() bool { return !e.untrustedSince.IsZero() }

// inForce reports whether a call may start with no new examination.
func (e *examination) inForce() bool { return !e.paused() && e.stamp.holds() }

func (e *examination) findsTheSameAs(last *examination) bool {
	return e.unreadable == last.unreadable && e.onDisk.Equal(last.onDisk) && e.trusted.Equal(last.trusted)
}

// holdInForce is hold for whatever starts or executes something. It fails with errPaused while porta.toml awaits trust.
func (g *gateway) holdInForce(ctx context.Context) (*generation, error) {
	for e := g.configs.examined.Load(); !e.inForce(); {
		if e = g.refresh(ctx, false); !e.paused() {
			break
		}
		if time.Since(e.untrustedSince) > trustGrace || clock.Sleep(ctx, 25*time.Millisecond) != nil {
			return nil, errPaused
		}
	}
	return g.configs.hold(), nil
}

// holdLatest is holdInForce for what executes nothing, and so goes on even if trust does not come.
func (g *gateway) holdLatest(ctx context.Context) *generation {
	if gen, err := g.holdInForce(ctx); err == nil {
		return gen
	}
	return g.configs.hold()
}

func (g *gateway) loadFirst(ctx context.Context) error {
	e := g.look()
	if err := g.Workspace.InForce(); err != nil {
		return err
	}
	gen, err := g.loadGeneration(ctx)
	if err != nil {
		return err
	}
	g.configs.current.Store(gen)
	g.configs.examined.Store(e)
	return nil
}

// look leaves a file that cannot be read for InForce to report.
func (g *gateway) look() *examination {
	w := g.Workspace.Governing()
	e := &examination{stamp: stampOf(w.File())}
	onDisk, err := w.OnDisk()
	e.onDisk, e.unreadable = onDisk, err != nil
	e.trusted, _ = g.Workspace.TrustedSource()
	return e
}

func (g *gateway) reloadWhenAsked(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-g.Reload:
			g.refresh(ctx, true)
		}
	}
}

// refresh loads the trusted configuration if it has changed, or if forced, and finds whether it is in force.
func (g *gateway) refresh(ctx context.Context, force bool) *examination {
	ctx = context.WithoutCancel(ctx)
	g.configs.examining.Lock()
	defer g.configs.examining.Unlock()
	last, e := g.configs.examined.Load(), g.look()
	defer func() { g.configs.examined.Swap(e).stamp.release() }()
	if !force && e.findsTheSameAs(last) {
		e.untrustedSince = last.untrustedSince
		return e
	}
	if err := g.Workspace.InForce(); err != nil {
		if fault := g.faultIn(ctx, e.onDisk, err); fault != nil {
			g.refuseConfig(fault)
		} else {
			e.untrustedSince = cmp.Or(last.untrustedSince, time.Now())
			g.Complain(fmt.Errorf("nothing starts or executes for now: %w", err))
		}
	}
	if trusted, err := g.Workspace.TrustedSource(); force || err != nil || !trusted.Equal(g.configs.current.Load().source) {
		if err := g.reload(ctx); err != nil {
			g.refuseConfig(err)
		}
	} else if last.paused() && !e.paused() {
		g.Say("the trusted configuration is in force again")
	}
	return e
}

// faultIn returns what would keep the file on disk from ever being trusted, given why it is not in force.
func (g *gateway) faultIn(ctx context.Context, onDisk workspace.Source, notInForce error) error {
	if _, broken := errors.AsType[*config.Error](notInForce); broken {
		return notInForce
	}
	cfg, err := g.Workspace.Parse(onDisk)
	if err != nil {
		return err
	}
	box, done := catalog.Toolbox(nil, g.Workspace, cfg)
	defer done()
	return box.RunTests(ctx)
}

func (g *gateway) refuseConfig(fault error) {
	g.Complain(fmt.Errorf("the new configuration is refused, and the old one stays: %w", fault))
}

func (g *gateway) loadGeneration(ctx context.Context) (*generation, error) {
	source, err := g.Workspace.TrustedSource()
	if err != nil {
		return nil, err
	}
	cfg, err := g.Workspace.Trusted()
	if err != nil {
		return nil, err
	}
	box, done := catalog.Toolbox(g.db, g.Workspace, cfg)
	box.Withheld = g.Complain
	if err := box.RunTests(ctx); err != nil {
		done()
		return nil, err
	}
	checked := map[string]bool{"": true}
	for _, tool := range box.List("") {
		if api := tool.Def.HTTP.API; !checked[api] {
			checked[api] = true
			if err := tool.Prepare(ctx, nil); err != nil {
				g.Complain(fmt.Errorf("the tools of the API %s will fail: %w", api, err))
			}
		}
	}
	return &generation{
		Box: box, library: library.New(g.db, box.Config), source: source, replaced: make(chan struct{}), close: done, clients: catalog.NewClients(box.Config),
		oauth: sync.OnceValue(func() *oauth.Server { return g.newOAuth(box.Config) }), // Not before the address is known.
	}, nil
}

// reload applies new rules even if [serve] cannot follow: the old ones may be the very thing to stop.
func (g *gateway) reload(ctx context.Context) error {
	next, err := g.loadGeneration(ctx)
	if err != nil {
		return err
	}
	old, served := g.configs.current.Load().Config.Serve, &next.Config.Serve
	if served.Listen != old.Listen || served.Database != old.Database || (served.TLS.Cert == "") != (old.TLS.Cert == "") {
		served.Site, served.Database = old.Site, old.Database
		g.Say("the address, the database and the use of TLS change only at a restart; until then, [serve] stays as it was")
	}
	site := served.Site
	site.Listen = cmp.Or(g.Listen, site.Listen)
	if err := g.guard.Configure(site); err != nil {
		g.Complain(fmt.Errorf("[serve] stays as it was: %w", err))
	}
	g.configs.replace(next)
	g.Say("reloaded the trusted configuration")
	return nil
}
