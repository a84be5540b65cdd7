// Package faults breaks what a gateway stands on while clients use it, and holds all that they saw to a model of the door.
package faults

import (
	"flag"
	"testing"
	"time"

	"porta/test/rig"
)

// The defaults are the quick forms. scripts/faults has the long ones.
var (
	seed     = flag.Uint64("seed", 1, "chooses the calls, the answers and the faults")
	requests = flag.Int("requests", 1000, "the least number of requests that TestCrashes makes")
	kills    = flag.Int("kills", 10, "how many times TestCrashes kills a replica")
	soak     = flag.Duration("soak", 3*time.Second, "how long TestSoak lasts")
	onSQLite = flag.Bool("sqlite", false, "soak one server on SQLite, and not three on PostgreSQL")
)

func TestMain(m *testing.M) {
	wrapDrivers()
	rig.Main(m)
}
