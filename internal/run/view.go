package run

import (
	"context"
	"os"

	"porta/internal/sandbox"
)

type viewPart struct{}

func (r *run) addView(context.Context) error {
	self, err := os.Executable()
	root := r.Workspace.Root
	r.add(sandbox.Layer{Mounts: []sandbox.Mount{sandbox.Writable(root, root), sandbox.ReadOnly(self, "/usr/local/bin/porta")}})
	return err
}
