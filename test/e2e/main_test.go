// Package e2e tests porta as its users meet it: the real binary, with real agents, git and toolchains.
package e2e

import (
	"testing"

	"porta/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }
