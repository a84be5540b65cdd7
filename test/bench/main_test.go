//go:build bench

// Package bench times porta beside its peers, in the same run. See docs/performance.md.
package bench

import (
	"testing"

	"porta/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }
