//go:build bench && linux

package bench

import (
	"flag"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"porta/test/rig"
)

var slow = flag.Bool("slow", false, "also time what takes minutes")

// A job is one use of porta. Its name is the command or route, then perhaps a comma and a remark.
type job[M any] struct {
	name string
	// prepare is not timed. It is called before each use, and returns that use.
	prepare func(M) (use func())
}

// A machine is a porta with some past.
type machine interface{ world() *rig.World }

// A contest sets each job, on a fresh machine and an aged one, beside a peer.
type contest[M machine] struct {
	fresh, aged M
	peer        func(b *testing.B) (use func())
	// cpu is the processor time that porta has used so far on a machine.
	cpu func(M) time.Duration
	// patience is how long a job is repeated, if it has not had its turns by then.
	patience time.Duration
}

// time gives each job a benchmark of its own, so that one that fails costs no other its figures.
func (c contest[M]) time(b *testing.B, jobs ...job[M]) {
	b.Helper()
	for _, j := range jobs {
		b.Run(strings.ReplaceAll(j.name, " ", "+"), func(b *testing.B) {
			for _, w := range []*rig.World{c.fresh.world(), c.aged.world()} {
				defer func(tb testing.TB) { w.TB = tb }(w.TB)
				w.TB = b
			}
			c.takeTurns(b, j)
		})
	}
}

// takeTurns reports medians. The first turn warms things up, and counts only if there is time for no other.
func (c contest[M]) takeTurns(b *testing.B, j job[M]) {
	b.Helper()
	const turns = 41
	taken := map[string][]float64{}
	note := func(unit string, took time.Duration) { taken[unit] = append(taken[unit], took.Seconds()*1000) }
	wall := func(use func()) time.Duration {
		began := time.Now()
		use()
		return time.Since(began)
	}
	for turn, began := 0, time.Now(); turn <= turns && time.Since(began) < c.patience; turn++ {
		if turn == 1 {
			clear(taken)
		}
		for i, m := range []M{c.fresh, c.aged} {
			age, use := []string{"fresh", "aged"}[i], j.prepare(m)
			before := c.cpu(m)
			note(age+"-ms", wall(use))
			note(age+"-cpu-ms", c.cpu(m)-before)
		}
		note("peer-ms", wall(c.peer(b)))
	}
	for unit, all := range taken {
		b.ReportMetric(middle(all), unit)
	}
	b.ReportMetric(0, "ns/op")
}

// childrenCPU returns the processor time of all the processes that this one has waited for.
func childrenCPU() time.Duration {
	var used syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_CHILDREN, &used) // Its arguments are valid.
	return time.Duration(used.Utime.Nano() + used.Stime.Nano())
}

// processCPU returns the processor time that a living process has used.
func processCPU(w *rig.World, pid int) time.Duration {
	var used unix.Timespec
	w.Must(unix.ClockGettime(int32(^pid<<3|2), &used)) // The clock that clock_getcpuclockid names.
	return time.Duration(used.Nano())
}

func names[M any](lists ...[]job[M]) (all []string) {
	for _, jobs := range lists {
		for _, j := range jobs {
			all = append(all, j.name)
		}
	}
	return all
}

// cover fails unless each thing that porta offers is in the name of a job, or has a reason not to be.
// A name counts for the longest offer with which it begins, so `log verify` does not stand for `log`.
func cover(b *testing.B, offered, timed []string, reasons map[string]string) {
	b.Helper()
	covered := map[string]bool{}
	for _, name := range timed {
		var longest string
		for _, offer := range offered {
			if strings.HasPrefix(strings.Replace(name, ",", " ", 1)+" ", offer+" ") && len(offer) > len(longest) {
				longest = offer
			}
		}
		covered[longest] = true
	}
	for _, offer := range offered {
		if !covered[offer] && reasons[offer] == "" {
			b.Errorf("`%s` is neither timed, nor named with a reason", offer)
		}
	}
	if len(offered) == 0 {
		b.Error("nothing was found on offer")
	}
}
