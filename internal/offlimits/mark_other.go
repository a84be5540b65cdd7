//go:build !linux

package offlimits

import "porta/internal/route"

// Mark does nothing where there are no runs.
func Mark(route.Addr) error { return nil }

// Marked is false where there are no runs.
func Marked(route.Addr) bool { return false }
