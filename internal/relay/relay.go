// Package relay is porta relay: an MCP server at which one owner's chat clients
// queue tasks, and from which that owner's one worker fetches them.
//
// It has no way to reach the worker, to name a path there, or to approve
// anything: all that it can ask is a task.Assignment, and that it stop.
package relay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"porta/internal/config"
	"porta/internal/hint"
	"porta/internal/httpguard"
	"porta/internal/mcp"
	"porta/internal/oauth"
	"porta/internal/resident"
	"porta/internal/state"
	"porta/internal/store"
	"porta/internal/task"
	"porta/internal/web/ui"
)

// scope is what a client signs in for.
const scope = "bridge:access"

// Options say what to serve, and whom to tell.
type Options struct {
	Config config.Relay
	DB     *store.DB
	State  state.Dir

	AccessLog io.Writer
	Say       func(format string, args ...any)
	Complain  func(error)
}

type relay struct {
	Options
	// serving ends when the relay is told to stop.
	serving context.Context
	guard   *httpguard.Guard
	oauth   *oauth.Server
	queue   *queue
	worker  *presence
	mcp     mcp.Server
	tools   []tool

	clients, workers httpguard.Buckets
}

// Serve runs a relay until ctx ends.
func Serve(ctx context.Context, options Options) (err error) {
	lock := flock.New(options.State.Join("relay.lock"))
	if locked, err := lock.TryLock(); !locked {
		return cmp.Or(err, hint.With(errors.New("a relay is already using this state folder"), "stop it, or give this one its own XDG_STATE_HOME"))
	}
	defer lock.Close()

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	r := &relay{Options: options, serving: ctx, queue: newQueue(options.DB)}
	r.tools = r.declareTools()
	if r.worker, err = loadPresence(ctx, r.DB); err != nil {
		return err
	}
	rest := resident.NewRest()
	r.guard, err = httpguard.New(r.Config.PublicSite(), httpguard.Options{
		AccessLog: r.AccessLog, Fault: r.Complain,
		Observe: func(route string, _ int, _ time.Duration) {
			if !strings.HasSuffix(route, task.ClaimPath) { // Which an idle worker keeps calling.
				rest.Worked()
			}
		},
	})
	if err != nil {
		return err
	}
	listener, address, err := r.guard.Listen(ctx)
	if err != nil {
		return err
	}
	defer listener.Close()
	public := cmp.Or(r.Config.URL.String(), address)
	r.oauth = oauth.New(oauth.Options{DB: r.DB, URL: public, Scope: scope, Purpose: oauth.Tasks, OAuth: r.Config.OAuth})
	oauth.Mount(r.guard, func() *oauth.Server { return r.oauth })
	ui.Mount(r.guard)
	r.guard.Handle("/mcp", maxRequest, r.serveMCP)
	r.mountWorker()
	r.Say("serving %s", address)
	r.Say("the connector's address is %s/mcp", public)

	var tending sync.WaitGroup
	tending.Go(func() { r.tend(ctx) })
	err = r.guard.Serve(ctx, listener, func(context.Context) {})
	stop()
	tending.Wait()
	return errors.Join(err, r.worker.save(context.WithoutCancel(ctx), 0))
}

// tend lets a silent worker's lease lapse, erases old tasks, and notes when the worker went offline.
func (r *relay) tend(ctx context.Context) {
	tick := time.NewTicker(time.Second)
	defer tick.Stop()
	for {
		err := r.queue.lapse(ctx, time.Duration(r.Config.Lease))
		if keep := time.Duration(r.Config.Keep); keep > 0 {
			err = errors.Join(err, r.DB.EraseTasks(ctx, time.Now().Add(-keep)))
		}
		if _, online := r.worker.now(); !online {
			err = errors.Join(err, r.worker.save(ctx, 0))
		}
		if err != nil && ctx.Err() == nil {
			r.Complain(fmt.Errorf("looking after the tasks: %w", err))
		}
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
		}
	}
}

// await is the queue's, but ends too when the relay stops.
func (r *relay) await(ctx context.Context, patience time.Duration, done func() (bool, error)) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(r.serving, cancel)()
	return r.queue.await(ctx, patience, done)
}
