//go:build !linux

package snapshot

import (
	"context"
	"errors"
)

var errNeedsLinux = errors.New("checkpoints need Linux")

// Exclude returns nothing: there are no checkpoints to keep files out of.
func Exclude(string, []string) []Exclusion { return nil }

func walk(context.Context, *batch, string, Options) (ID, []Gap, error) {
	return ID{}, nil, errNeedsLinux
}

func listen(string, map[string]int) func() bool { return nil }

func apply(*Store, Plan, string) ([]Leftover, error) { return nil, errNeedsLinux }
