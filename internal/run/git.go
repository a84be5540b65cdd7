package run

import (
	"context"

	"porta/internal/door"
	"porta/internal/store"
	"porta/internal/workspace"
)

type gitPart struct{}

func (r *run) pinRepository(context.Context) error { return nil }

func (r *run) addGit(context.Context) error { return nil }

func recoverGit(context.Context, *door.Door, workspace.Workspace, *store.Run) error { return nil }
