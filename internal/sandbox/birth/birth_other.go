//go:build !linux

package birth

// ForRun is nil: runs need Linux.
var ForRun Pending
