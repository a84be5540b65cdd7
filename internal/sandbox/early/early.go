// Package early starts the sandbox before the binary's libraries are initialised,
// which takes longer than putting up the walls. PID 1 never initialises them, and
// porta run does so while PID 1 starts.
//
// Go initialises a package as soon as its imports are, so this works only while
// package sandbox imports little, and not net. A test holds the order.
package early

import (
	"porta/internal/sandbox"
	"porta/internal/sandbox/birth"
)

// Sandbox is already launched if this process is porta run, and is otherwise nil.
// Left unused, it dies with the process.
var Sandbox = func() *sandbox.Sandbox {
	sandbox.Init()
	if birth.ForRun == nil {
		return nil
	}
	return sandbox.Adopt(birth.ForRun)
}()
