// Package relay tests remote tasks with the real binary at both ends.
package relay

import (
	"testing"

	"porta/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }
