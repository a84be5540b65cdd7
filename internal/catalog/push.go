package catalog

import (
	"context"

	"porta/internal/config"
	"porta/internal/door"
	"porta/internal/push"
	"porta/internal/workspace"
)

func pushTool(_ context.Context, w workspace.Workspace, c *config.Config, name string) (door.Tool, error) {
	if name != push.ToolName {
		return nil, door.ErrNoTool
	}
	return push.NewTool(w, c), nil
}
