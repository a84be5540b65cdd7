// Package resident keeps a server small while it has nothing to do.
package resident

import (
	"runtime/debug"
	"time"
)

// quiet is how long a server must have had no work before it counts as idle.
const quiet = time.Second

// Rest gives memory back whenever a server falls idle. It is safe for many goroutines.
type Rest struct{ timer *time.Timer }

// NewRest lets go of what served only to start the server, and counts that start as its latest work.
func NewRest() Rest {
	unmapBinary()
	return Rest{time.AfterFunc(quiet, func() {
		debug.FreeOSMemory()
		unmapBinary()
	})}
}

// Worked says that a piece of work has just ended.
func (r Rest) Worked() { r.timer.Reset(quiet) }
