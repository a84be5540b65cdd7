package relayed

import (
	"fmt"
	"path/filepath"
	"strings"

	"porta/test/rig"
)

// StartWorker pairs a worker with a relay, and starts it. It has w's workspace under the id "project", and its own porta.toml in ~/worker.
func StartWorker(w *rig.World, relay, token string) *Daemon {
	w.Helper()
	own := w.In(filepath.Join(w.Home, "worker"))
	own.Trust(fmt.Sprintf("[worker]\nrelay = %q\nworkspaces = { project = %q }\n", relay, strings.Replace(w.Workspace, w.Home, "~", 1)))
	Pair(own, token).OK()
	return Work(own)
}

// Work starts the worker of w's own porta.toml, which is paired.
func Work(w *rig.World) *Daemon {
	w.Helper()
	return startDaemon(w, "worker", "porta: taking tasks from ")
}

// Pair gives porta worker pair a token.
func Pair(w *rig.World, token string) rig.Result {
	w.Helper()
	cmd := w.Command("porta", "worker", "pair")
	cmd.Stdin = strings.NewReader(token + "\n")
	return w.Start(cmd)()
}
