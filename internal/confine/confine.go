// Package confine runs a command inside the walls, with nothing else of a run.
package confine

import (
	"context"

	"porta/internal/egress"
	"porta/internal/sandbox"
	"porta/internal/sandbox/hostside"
)

// Run runs spec, whose only ways out are the entrances, until it ends or ctx does.
func Run(ctx context.Context, spec sandbox.Spec, entrances ...egress.Entrance) (sandbox.Result, error) {
	for _, entrance := range entrances {
		spec.TCP = append(spec.TCP, entrance.Address)
	}
	box, err := sandbox.Launch()
	if err != nil {
		return sandbox.Result{}, err
	}
	defer box.Close()
	listeners, err := hostside.Build(box, spec)
	if err != nil {
		listeners.Close()
		return sandbox.Result{}, err
	}
	defer listeners.Close()
	for i, entrance := range entrances {
		go entrance.Serve(listeners.TCP[i])
	}
	if err := box.Start(); err != nil {
		return sandbox.Result{}, err
	}
	defer context.AfterFunc(ctx, func() { box.Stop(context.Cause(ctx)) })()
	return box.Wait()
}
