//go:build bench && linux

package bench

import (
	"slices"
	"strings"
	"testing"
	"time"

	"porta/test/limits"
	"porta/test/rig"
)

// BenchmarkLimits times each kind of input at its usual size and at ten times that, in turn, and gives the medians
// of three. The times are a client's: they include starting porta, or opening a conversation. A growth of at most 10 is linear.
func BenchmarkLimits(b *testing.B) {
	for _, in := range limits.Inputs() {
		b.Run(strings.ReplaceAll(in.Name, "/", ""), func(b *testing.B) {
			const rounds = 3
			site := limits.NewSite(rig.New(b))
			in.Send(site, in.Usual) // Which starts any server.
			var usual, tenfold []float64
			timed := func(n int) (milliseconds float64) {
				began := time.Now()
				if answer := in.Send(site, n); !strings.Contains(answer, in.Taken) {
					b.Fatalf("one of %d is not taken: %.300s", n, answer)
				}
				return time.Since(began).Seconds() * 1e3
			}
			for b.Loop() {
				for range rounds {
					usual, tenfold = append(usual, timed(in.Usual)), append(tenfold, timed(10*in.Usual))
				}
			}
			middle := func(times []float64) float64 { return slices.Sorted(slices.Values(times))[len(times)/2] }
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(in.Usual), "size")
			b.ReportMetric(middle(usual), "ms-usual")
			b.ReportMetric(middle(tenfold), "ms-tenfold")
			b.ReportMetric(middle(tenfold)/middle(usual), "growth")
		})
	}
}
