package run

import (
	"context"

	"porta/internal/guard"
	"porta/internal/sandbox"
)

// addGuard tells the guard what the run may write, which it could not work out from inside.
func (r *run) addGuard(context.Context) error {
	r.add(sandbox.Layer{Env: guard.Variables(r.Config.Writable())})
	return nil
}
