// Package stop lets one porta ask the others in a workspace to end.
//
// They meet at a FIFO in the workspace's state folder. The kernel knows who has
// it open, so nothing goes stale after a crash, and no process is ever signalled.
package stop

import "errors"

var (
	// ErrAsked is the cause of a context that `porta stop` ended.
	ErrAsked = errors.New("stopped by `porta stop`")
	// ErrIdle means that nothing was listening.
	ErrIdle = errors.New("no run or loop is going in this workspace")
)
