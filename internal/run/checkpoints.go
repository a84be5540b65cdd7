package run

import (
	"context"

	"porta/internal/door"
	"porta/internal/store"
	"porta/internal/workspace"
)

type checkpointsPart struct{}

func (r *run) addCheckpoints(context.Context) error { return nil }

func recoverCheckpoints(context.Context, *door.Door, workspace.Workspace, *store.Run) error {
	return nil
}
