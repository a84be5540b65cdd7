// Package resident keeps a process small once it has started, and while it has nothing to do.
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

// AfterStart lets go of what served only to start a command, unless that ends at once and calls stop.
func AfterStart() (stop func() bool) { return time.AfterFunc(20*time.Millisecond, unmapBinary).Stop }

// Worked says that a piece of work has just ended.
func (r Rest) Worked() { r.timer.Reset(quiet) }
