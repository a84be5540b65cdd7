//go:build bench && linux

package bench

import (
	"slices"
	"testing"
	"time"

	"porta/test/model"
	"porta/test/rig"
)

// BenchmarkStart times `true` from start to exit in a small repository, under porta
// with everything on, bubblewrap and Codex's native sandbox. The three take turns, so
// that a busy moment costs each alike, and it reports the median of each.
func BenchmarkStart(b *testing.B) {
	for _, owner := range []string{"current", "unprivileged"} {
		b.Run(owner, func(b *testing.B) {
			w := rig.New(b)
			w.Write("README.md", "A small repository.\n")
			w.Repo().Write(".env", "TOKEN=hidden\n")
			if owner == "unprivileged" {
				w.Unprivileged()
			}
			commands := map[string][]string{
				"porta": {"porta", "run", "--", "true"},
				"bwrap": bubblewrap(b),
				"codex": {model.Codex(b).Path, "sandbox", "--", "true"},
			}
			once := func(argv []string) time.Duration {
				cmd := w.Command(argv[0], argv[1:]...)
				settle()
				began := time.Now()
				w.Start(cmd)().OK()
				return time.Since(began)
			}
			for _, argv := range commands {
				once(argv) // A first run sets up state.
			}
			times := map[string][]time.Duration{}
			for b.Loop() {
				for name, argv := range commands {
					times[name] = append(times[name], once(argv))
				}
			}
			medians := map[string]float64{}
			for name, all := range times {
				slices.Sort(all)
				medians[name] = all[len(all)/2].Seconds() * 1000
				b.ReportMetric(medians[name], name+"-ms")
			}
			b.ReportMetric(medians["porta"]/medians["codex"], "porta/codex")
			b.ReportMetric(0, "ns/op")
		})
	}
}
