package workspace

import (
	"cmp"

	"porta/internal/state"
)

// Finder finds the workspaces that a database's rows name.
type Finder struct {
	State state.Dir
	// Only, if set, is the root of the one workspace that they all mean: replicas need not keep it at one path.
	Only string
}

// At returns the workspace that a row means by root.
func (f Finder) At(root string) Workspace {
	return Workspace{Root: cmp.Or(f.Only, root), State: f.State}
}
