//go:build !linux

package snapshot

import (
	"context"
	"errors"
	"io/fs"
	"time"
)

var errNeedsLinux = errors.New("checkpoints need Linux")

// Exclude returns nothing: there are no checkpoints to keep files out of.
func Exclude(string, []string) []Exclusion { return nil }

// Stamp returns no inode, and the modification time: there is no run here that could have set it.
func Stamp(info fs.FileInfo) (inode uint64, changed time.Time) { return 0, info.ModTime() }

func walk(context.Context, *batch, string, Options) (ID, []Gap, error) {
	return ID{}, nil, errNeedsLinux
}

func apply(*Store, Plan, string) ([]Leftover, error) { return nil, errNeedsLinux }
