//go:build linux

package e2e

import (
	"testing"

	"porta/test/rig"
)

// Each job is bounded, and its control is the same job under the default ceilings.
func TestTheCeilingThatWasHitIsNamed(t *testing.T) {
	for _, c := range []struct{ ceiling, limit, job string }{
		{"time", `"200ms"`, `sleep 0.3`},
		{"memory", `"48MiB"`, `held=$(head -c 60M /dev/zero | tr '\0' x)`},
		{"processes", `20`, `for i in $(seq 60); do sleep 30 & done`},
		{"disk", `"4MiB"`, `yes 'a line of the log' | head -c 16M >/tmp/log`},
	} {
		t.Run(c.ceiling, func(t *testing.T) {
			asEachOwner(t, func(_ *testing.T, w *rig.World) {
				w.Run(c.job).OK()
				w.Trust("[ceilings]\n" + c.ceiling + " = " + c.limit + "\n")
				w.Run(c.job + "; sleep 30; echo outlived").Exits(124).Says(c.ceiling + " ceiling").Omits("outlived")
			})
		})
	}
}

func TestStrictCeilingsMustBeEnforced(t *testing.T) {
	w := rig.New(t) // The rig hides systemd, and these tests are under no limit as low as this.
	w.Trust("[ceilings]\nstrict = true\nmemory = \"64MiB\"\n")
	w.Run("touch ran").Exits(125).Says("strict", "memory is watched")
	w.Porta("prove").Exits(1).Says("strict")
	if w.Exists("ran") {
		t.Fatal("the command ran")
	}
	w.Trust("[ceilings]\nstrict = true\nmemory = \"none\"\nprocesses = \"none\"\n")
	w.Run("true").OK()
}
