//go:build !linux

package rig

import (
	"errors"
	"testing"
)

var errNeedsLinux = errors.New("the end-to-end tests need Linux")

func isolate(string) (int, error) { return 0, errNeedsLinux }

func runIsolated(*testing.M) (int, error) { return 0, errNeedsLinux }
