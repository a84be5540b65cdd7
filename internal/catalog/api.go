package catalog

import (
	"context"

	"porta/internal/config"
	"porta/internal/door"
	"porta/internal/workspace"
)

func apiTool(context.Context, workspace.Workspace, *config.Config, string) (door.Tool, error) {
	return nil, door.ErrNoTool
}
