package catalog

import (
	"porta/internal/config"
	"porta/internal/store"
	"porta/internal/toolbox"
	"porta/internal/workspace"
)

// Toolbox returns a configuration's tools, and what ends its connections and
// servers. None is opened or started until a tool needs it.
func Toolbox(db *store.DB, w workspace.Workspace, cfg *config.Config) (box *toolbox.Box, done func()) {
	servers, endServers := mcpServers(db, w, cfg)
	documents := &search{db: db, cfg: cfg}
	return toolbox.New(cfg, toolbox.Sources{Servers: servers, HTTP: httpTools(cfg), Search: documents, DB: db}), func() {
		endServers()
		documents.close()
	}
}
