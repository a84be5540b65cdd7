package worker

import (
	"context"
	"errors"
	"io"
	"net/url"
	"time"

	"porta/internal/catalog"
	"porta/internal/config"
	"porta/internal/httpguard"
	"porta/internal/offlimits"
	"porta/internal/request"
	"porta/internal/route"
	"porta/internal/signin"
	"porta/internal/store"
	"porta/internal/web"
)

// inboxAddress is not porta serve's, which can so be started at any time.
const inboxAddress = "127.0.0.1:8422"

// pointToInbox tells the owner that a request waits, and returns the link to its page. A task can wait without one.
func (w *worker) pointToInbox(ctx context.Context, id string) (link string) {
	w.Say("task %s waits for you: `porta approve %s`", w.ledger.Open.Task, id)
	pages, err := w.inbox(ctx)
	if err != nil {
		w.Complain(err)
		return ""
	}
	return pages + "/requests/" + id
}

// inbox returns where the owner's pages are served. If that is nowhere, the worker serves them from now until ctx ends.
func (w *worker) inbox(ctx context.Context) (string, error) {
	pages, err := w.Door.DB.PagesAddress(ctx, w.Home.Root)
	if err != nil && !errors.Is(err, store.ErrNotFound) || isServed(pages) {
		return pages, err
	}
	if w.ownInbox == "" {
		if w.ownInbox, err = w.serveInbox(ctx, inboxAddress); err != nil {
			w.ownInbox, err = w.serveInbox(ctx, "127.0.0.1:0")
		}
		return w.ownInbox, err
	}
	return w.ownInbox, nil
}

// isServed goes by the mark that a server of the pages holds for as long as it lives.
func isServed(pages string) bool {
	u, err := url.Parse(pages)
	if err != nil || u.Host == "" {
		return false
	}
	addr, err := route.AddrOf(u)
	return err == nil && offlimits.Marked(addr)
}

func (w *worker) serveInbox(ctx context.Context, listen string) (string, error) {
	cfg := config.Default(w.last.Place) // The pages of a workspace with no porta.toml: the owner's, on this machine alone.
	cfg.Serve.Listen = listen
	guard, err := httpguard.New(cfg.Serve.Site, httpguard.Options{
		AccessLog: io.Discard, Fault: w.Complain, Observe: func(string, int, time.Duration) { w.rest.Worked() },
	})
	if err != nil {
		return "", err
	}
	inForce := func() *config.Config { return cfg }
	signIn := signin.New(signin.Options{DB: w.Door.DB, Config: inForce, Frame: web.Frame, Complain: w.Complain})
	signIn.Mount(guard)
	web.Mount(guard, web.Options{
		Door: w.Door, State: w.Home.State, SignIn: signIn, Config: inForce, Complain: w.Complain,
		Hold: func(ctx context.Context, _ *request.Request) (context.Context, func(), error) {
			held, release := catalog.Briefly(ctx)
			return held, release, nil
		},
	})
	listener, address, err := guard.Listen(ctx)
	if err != nil {
		return "", err
	}
	if err := signIn.Open(ctx, address, w.Say); err != nil {
		return "", errors.Join(err, listener.Close())
	}
	w.serving.Go(func() {
		if err := guard.Serve(ctx, listener, func(context.Context) {}); err != nil {
			w.Complain(err)
		}
	})
	origin := cfg.Serve.Pages(listener.Addr().String())
	return origin.String(), nil
}
