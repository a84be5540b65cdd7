package faults

import (
	"context"
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"porta/internal/catalog"
	"porta/internal/config"
	"porta/internal/door"
	"porta/internal/gateway"
	"porta/internal/state"
	"porta/internal/workspace"
	"porta/test/database"
	"porta/test/rig"
)

// inside is a client with its gateway in this process, where the test can reach the driver and the door's clock.
type inside struct {
	*client
	door *door.Door
	// ahead is how far the door's clock is from the true time.
	ahead atomic.Int64
}

func onBoth(t *testing.T, test func(*inside)) {
	t.Run("sqlite", func(t *testing.T) { test(serveInside(rig.New(t), "")) })
	t.Run("postgres", func(t *testing.T) { test(serveInside(rig.New(t), database.Postgres(t))) })
}

func serveInside(w *rig.World, address string) *inside {
	g := &inside{client: newClient(w, address)}
	dir, err := state.At(w.State())
	w.Must(err)
	served, err := workspace.Find(dir, w.Workspace)
	w.Must(err)
	if address == "" {
		g.door, err = catalog.OpenDoor(w.Context(), dir)
	} else {
		g.door, err = catalog.OpenSharedDoor(w.Context(), served, config.Database(address))
	}
	w.Must(err)
	g.door.Now = func() time.Time { return time.Now().Add(time.Duration(g.ahead.Load())) }

	urls, ended := make(chan string, 1), make(chan error, 1)
	ctx, stop := context.WithCancel(w.Context())
	go func() {
		defer close(urls)
		ended <- gateway.Serve(ctx, gateway.Options{
			Door: g.door, Workspace: served, Listen: "127.0.0.1:0", AccessLog: io.Discard, Complain: func(error) {},
			Say: func(format string, args ...any) {
				if url, found := strings.CutPrefix(fmt.Sprintf(format, args...), "serving "); found {
					urls <- url
				}
			},
		})
	}()
	w.Cleanup(func() {
		stop()
		w.Must(<-ended)
		w.Must(g.door.Close())
	})
	if g.url = <-urls; g.url == "" {
		w.FailNow()
	}
	return g
}
