package gateway

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"porta/internal/httpguard"
)

// soundFor is how long a probe of the database speaks for it.
const soundFor = 5 * time.Second

// readiness is kept up to date in the background, so that asking for it costs the database nothing.
type readiness struct {
	soundAt  atomic.Pointer[time.Time] // Nil if the latest probe failed.
	stopping atomic.Bool
}

func (g *gateway) readinessRoutes() []route {
	return []route{gives(route{
		pattern: httpguard.Ready, name: "getReadiness", summary: "Readiness: whether a balancer should send this server calls.", urgent: true,
		problems: map[int]string{http.StatusServiceUnavailable: "It is stopping, its database is failing, or porta.toml awaits trust."},
	}, func(x *exchange) (httpguard.Healthy, error) {
		if err := g.checkReady(); err != nil {
			return httpguard.Healthy{}, httpguard.Refuse(http.StatusServiceUnavailable, "%v", err)
		}
		return httpguard.Healthy{Status: "ok", TraceID: x.trace}, nil
	})}
}

func (g *gateway) checkReady() error {
	switch soundAt := g.ready.soundAt.Load(); {
	case g.ready.stopping.Load():
		return errors.New("the server is stopping")
	case soundAt == nil || time.Since(*soundAt) > soundFor:
		return errors.New("the database does not answer, or cannot be written")
	case g.configs.examined.Load().paused():
		return errPaused
	}
	return nil
}

// probeDatabase returns only the first of a run of failures.
func (g *gateway) probeDatabase(ctx context.Context) error {
	err := g.db.Probe(ctx)
	if err == nil {
		err = g.Door.Journal.Flush(ctx)
	}
	if err == nil {
		g.ready.soundAt.Store(new(time.Now()))
	} else if g.ready.soundAt.Swap(nil) != nil {
		return err
	}
	return nil
}

// lingering returns a context that outlasts stop by [serve] linger, during which balancers are told to look elsewhere.
func (g *gateway) lingering(stop context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(stop))
	context.AfterFunc(stop, func() {
		g.ready.stopping.Store(true)
		time.AfterFunc(time.Duration(g.configs.current.Load().Config.Serve.Linger), cancel)
	})
	return ctx, cancel
}
