package run

import (
	"context"

	"porta/internal/door"
	"porta/internal/store"
	"porta/internal/workspace"
)

func (r *run) addSweep(context.Context) error { return nil }

func recoverGit(context.Context, *door.Door, workspace.Workspace, *store.Run) error { return nil }
