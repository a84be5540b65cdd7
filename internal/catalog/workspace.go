package catalog

import (
	"context"

	"porta/internal/config"
	"porta/internal/door"
	"porta/internal/planted"
	"porta/internal/workspace"
)

func workspaceTool(_ context.Context, w workspace.Workspace, _ *config.Config, name string) (door.Tool, error) {
	if name != planted.FilesTool && name != planted.RemotesTool {
		return nil, door.ErrNoTool
	}
	return planted.Tool{State: w.State}, nil
}
