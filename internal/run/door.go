package run

import (
	"context"
	"net"
	"sync"

	"porta/internal/catalog"
	"porta/internal/control"
	"porta/internal/front"
	"porta/internal/planted"
	"porta/internal/request"
	"porta/internal/sandbox"
)

type doorPart struct {
	open func() error // Sets the run's Door, once.
	desk control.Local
}

// recoverEarlierRuns finishes what a crash cut short. If nothing can have been, it only
// has the door opened meanwhile: no part uses that before awaitDoor.
func (r *run) recoverEarlierRuns(ctx context.Context) error {
	r.door.open = sync.OnceValue(func() (err error) {
		if r.Door == nil {
			r.Door, err = r.Open(ctx)
		}
		return err
	})
	if r.lock.settled && !planted.AnyUnswept(r.Workspace.State) {
		r.background.Go(func() { _ = r.door.open() }) // awaitDoor meets any error.
		return nil
	}
	if err := r.door.open(); err != nil {
		return err
	}
	return recoverLocked(context.WithoutCancel(ctx), r.Door, r.Workspace)
}

func (r *run) addDoor(context.Context) error {
	r.serveUnix(sandbox.Door, func(ctx context.Context, listener net.Listener) { control.Serve(ctx, listener, r.door.desk) })
	return nil
}

func (r *run) awaitDoor(context.Context) error {
	if err := r.door.open(); err != nil {
		return err
	}
	tools, done := catalog.Toolbox(r.Door.DB, r.Workspace, r.Config)
	r.afterServing(func(context.Context) error { done(); return r.Door.FlushAllowances() })
	r.Door.StoredPerDay = r.storedPerDay
	r.door.desk = control.Local{Door: r.Door, Tools: tools, Run: r.record.ID, Front: front.NewLocal(r.Door)}
	return nil
}

// storedPerDay does not let a flood keep from the owner what the run has planted.
func (r *run) storedPerDay(call request.Call) int64 {
	if call.Tool == planted.FilesTool || call.Tool == planted.RemotesTool {
		return 0
	}
	return int64(r.Config.Ceilings.StoredPerDay)
}
