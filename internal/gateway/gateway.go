// Package gateway is porta serve: conversations, their tokens and limits, and the
// HTTP routes by which an application, its agent and its people reach the door.
package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"porta/internal/clock"
	"porta/internal/door"
	"porta/internal/front"
	"porta/internal/hint"
	"porta/internal/httpguard"
	"porta/internal/oauth"
	"porta/internal/offlimits"
	"porta/internal/origin"
	"porta/internal/request"
	"porta/internal/store"
	"porta/internal/workspace"
)

// Options say what to serve, and whom to tell.
type Options struct {
	// Door is taken over by the gateway. The caller closes it afterwards.
	Door      *door.Door
	Workspace workspace.Workspace
	// Listen, if set, replaces the configuration's address.
	Listen string
	// Reload asks for the configuration, its secrets and its certificate to be read again.
	Reload <-chan os.Signal

	AccessLog io.Writer
	Say       func(format string, args ...any)
	Complain  func(error)
	// AtTerminal says that a person reads what is said, and no log keeps it.
	AtTerminal bool
}

type gateway struct {
	Options
	address string // Where it listens, as a URL.
	db      *store.DB
	guard   *httpguard.Guard
	front   *front.Front
	configs configs
	cache   conversationCache
	known   knowledge
	metrics *metrics
	origins origin.Memory
	senders senders
	ready   readiness

	requests, streams load
}

// routes is the whole API. Each file lists its own, and the OpenAPI document is made from them.
func (g *gateway) routes() []route {
	return slices.Concat(
		g.conversationRoutes(),
		g.turnRoutes(),
		g.mcpRoutes(),
		g.toolRoutes(),
		g.callRoutes(),
		g.apiRoutes(),
		g.replyRoutes(),
		g.outcomeRoutes(),
		g.requestRoutes(),
		g.documentRoutes(),
		g.metricsRoutes(),
		g.readinessRoutes(),
		g.openAPIRoutes(),
	)
}

// A job is work that recurs while the gateway serves. Every replica does it.
type job struct {
	what  string
	every time.Duration
	do    func(context.Context) error
}

func (g *gateway) jobs() []job {
	return []job{
		{"reading the configuration", time.Second, func(ctx context.Context) error { g.refresh(ctx, false); return nil }},
		{"the database is failing", time.Second, g.probeDatabase},
		{"expiring requests", 5 * time.Second, g.Door.Settle},
		{"expiring documents", 5 * time.Second, g.tendDocuments},
		{"expiring conversations", time.Minute, g.expireConversations},
		{"forgetting what ended conversations said", 10 * time.Minute, g.expirePasts},
		{"deleting idle meters", time.Hour, func(ctx context.Context) error {
			return g.db.DeleteIdleMeters(ctx, g.db.Now().AddDate(0, 0, -7)) // So a clock that jumps ahead for a while frees no quota.
		}},
	}
}

// Serve runs the gateway of a workspace until ctx ends, and then lets the calls in flight finish.
func Serve(ctx context.Context, options Options) error {
	g := &gateway{Options: options, db: options.Door.DB, front: front.New(options.Door), metrics: newMetrics()}
	journal, err := store.NewJournal(g.db)
	if err != nil {
		return err
	}
	g.Door.Catalog, g.Door.Journal = servedCatalog{g.Door.Catalog, g}, journal
	g.Door.Remark = g.remark
	g.Door.StoredPerDay = func(request.Call) int64 { return int64(g.configs.current.Load().Config.Limits.StoredPerDay) }
	leave, err := g.enter(ctx)
	if err != nil {
		return err
	}
	defer leave()
	// A gateway keeps little and allocates briskly. This, never touched and so never resident, spaces out the collections.
	defer runtime.KeepAlive(make([]byte, 32<<20))
	if err := g.loadFirst(ctx); err != nil {
		return err
	}
	defer g.configs.close()
	g.ready.soundAt.Store(new(time.Now()))

	served := g.configs.current.Load().Config.Serve
	served.Listen = cmp.Or(g.Listen, served.Listen)
	g.guard, err = httpguard.New(served.Site, httpguard.Options{AccessLog: g.AccessLog, Observe: g.metrics.served, Fault: g.Complain, Express: []string{"/mcp", "/v1/calls"}})
	if err != nil {
		return err
	}
	for _, route := range g.routes() {
		g.mount(route)
	}
	signIn := g.mountPages()
	if err := offlimits.MarkPort(served.Listen); err != nil {
		return err
	}
	listener, url, err := g.guard.Listen(ctx)
	if err != nil {
		return err
	}
	g.address = url
	oauth.Mount(g.guard, g.currentOAuth)
	g.Say("serving %s", url)

	var background sync.WaitGroup
	defer background.Wait()
	ctx, stop := g.lingering(ctx)
	defer stop()
	if err := signIn.Open(ctx, url, g.Say); err != nil && ctx.Err() == nil {
		return err
	}
	for _, job := range g.jobs() {
		background.Go(func() { g.repeat(ctx, job) })
	}
	background.Go(func() { g.reloadWhenAsked(ctx) })
	return g.guard.Serve(ctx, listener, g.configs.drain)
}

// enter joins the replicas or, on SQLite, makes sure that there are none.
func (g *gateway) enter(ctx context.Context) (leave func(), err error) {
	if g.db.Shared() {
		return g.join(ctx)
	}
	return Lock(g.Workspace)
}

// Lock keeps every other server off a workspace's conversations in SQLite, which a server remembers.
func Lock(w workspace.Workspace) (unlock func(), err error) {
	if err := os.MkdirAll(w.Dir(), 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(w.Dir(), "serve.lock"))
	if locked, err := lock.TryLock(); !locked {
		return nil, cmp.Or(err, hint.With(errors.New("this workspace is already being served"),
			`stop the other porta serve; several at once need [serve] database = "postgres://…"`))
	}
	return func() { _ = lock.Close() }, nil
}

// scope returns the workspace whose conversations and requests are this gateway's, or "" for all in the database.
func (g *gateway) scope() string {
	if g.db.Shared() { // Replicas need not keep their porta.toml at one path.
		return ""
	}
	return g.Workspace.Root
}

func (g *gateway) inScope(workspace string) bool { return g.scope() == "" || workspace == g.scope() }

func (g *gateway) repeat(ctx context.Context, j job) {
	for {
		if err := j.do(ctx); err != nil && ctx.Err() == nil {
			g.Complain(fmt.Errorf("%s: %w", j.what, err))
		}
		if clock.Sleep(ctx, j.every) != nil {
			return
		}
	}
}

// meanwhile calls step at every interval until ctx ends or stop is called.
func meanwhile(ctx context.Context, interval time.Duration, step func(context.Context)) (stop func()) {
	ctx, stop = context.WithCancel(ctx)
	go func() {
		for clock.Sleep(ctx, interval) == nil {
			step(ctx)
		}
	}()
	return stop
}
