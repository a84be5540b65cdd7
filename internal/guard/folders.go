package guard

import (
	"os"
	"path/filepath"
	"strings"

	"mvdan.cc/sh/v3/expand"
)

const (
	workspaceVariable = "PORTA_WORKSPACE"
	writeVariable     = "PORTA_WRITE"
)

// Variables returns the environment that tells a guard where the agent may
// delete: in the first folder, which is the workspace, and in the others.
func Variables(folders []string) map[string]string {
	return map[string]string{
		workspaceVariable: folders[0],
		writeVariable:     strings.Join(folders[1:], string(os.PathListSeparator)),
	}
}

// Told reports whether this process has been given the [Variables].
func Told() bool { return filepath.IsAbs(os.Getenv(workspaceVariable)) }

// givenFolders returns what Variables was told or, failing that, the workspace that holds dir.
func (g Guard) givenFolders(env expand.Environ, dir string) []string {
	if root := env.Get(workspaceVariable).String(); filepath.IsAbs(root) {
		return append([]string{root}, filepath.SplitList(env.Get(writeVariable).String())...)
	}
	root, err := g.Workspace(dir)
	if err != nil { // The folder is gone, and the agent must still be able to leave it.
		return []string{dir}
	}
	return []string{root}
}
