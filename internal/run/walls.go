package run

import (
	"context"
	"slices"
	"sync"

	"porta/internal/egress"
	"porta/internal/sandbox"
	"porta/internal/sandbox/hostside"
)

type wallsPart struct {
	building  sync.WaitGroup
	layers    int // How many they were built from.
	listeners hostside.Listeners
	err       error
}

// getAhead has what later parts need made meanwhile.
func (r *run) getAhead(context.Context) error {
	r.Box.Prepare()
	r.network.authority = sync.OnceValues(egress.NewAuthority)
	go func() { _, _ = r.network.authority() }() // addNetwork meets any error.
	return nil
}

// beginWalls has them go up while the first checkpoint is taken. Nothing runs behind them yet.
func (r *run) beginWalls(context.Context) error {
	w, spec := &r.walls, r.spec
	spec.Layers = slices.Clone(spec.Layers)
	w.layers = len(spec.Layers)
	w.building.Go(func() { w.listeners, w.err = hostside.Build(r.Box, spec) })
	return nil
}

// finishWalls builds them anew if the checkpoint has since protected a file, or replaced one that a mount may have covered.
func (r *run) finishWalls() (hostside.Listeners, error) {
	w := &r.walls
	w.building.Wait()
	if len(r.spec.Layers) == w.layers && len(r.checkpoints.Detached) == 0 {
		return w.listeners, w.err
	}
	w.listeners.Close()
	if err := r.Box.Close(); err != nil {
		return w.listeners, err
	}
	box, err := sandbox.Launch()
	if err == nil {
		r.Box = box
		w.listeners, err = hostside.Build(box, r.spec)
	}
	return w.listeners, err
}
