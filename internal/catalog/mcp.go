package catalog

import (
	"porta/internal/config"
	"porta/internal/store"
	"porta/internal/toolbox"
	"porta/internal/workspace"
)

func mcpServers(*store.DB, workspace.Workspace, *config.Config) (toolbox.Servers, func()) {
	return nil, func() {}
}
