// Package early judges a run's hook before the rest of the binary's libraries are
// initialised, since the agent waits for it at every step.
//
// Go initialises a package as soon as its imports are, so this works only while
// package guard imports little, and not net. A test holds the order.
package early

import (
	"os"

	"porta/internal/guard"
	"porta/internal/sandbox"
)

// Refusal is set if this process is a run's porta guard, for the command line to
// report. If that lets the command through, the process has ended by now.
var Refusal = func() error {
	if len(os.Args) != 2 || os.Args[1] != "guard" || !guard.Told() {
		return nil
	}
	err := guard.Guard{Env: os.Environ(), Confined: sandbox.Inside()}.Hook(os.Stdin)
	if err == nil {
		os.Exit(0)
	}
	return err
}()
