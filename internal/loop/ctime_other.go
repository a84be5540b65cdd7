//go:build !linux

package loop

import (
	"io/fs"
	"time"
)

// Runs need Linux, so here no run can have set the time.
func changeTime(info fs.FileInfo) time.Time { return info.ModTime() }
