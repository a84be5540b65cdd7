package sandbox

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"porta/internal/hint"
	"porta/internal/paths"
)

// leastCharge is what any file counts for, since even an empty one uses up an inode.
const leastCharge = 4096

// quickWalk is how long a walk may take before its length matters.
const quickWalk = 50 * time.Millisecond

// A diskGauge measures the growth of the writable mounts.
//
// Asking a filesystem how full it is costs nothing but counts every program's
// writes; walking the mounts is exact but slow. So the first gives a bound, and
// the gauge walks only when that bound nears the ceiling, and once in a long while
// in case others have freed as much as the run took.
type diskGauge struct {
	ceiling     int64
	roots       []*os.File
	filesystems map[uint64]*filesystem // by device
	began       unix.Timespec
	spilled     atomic.Int64 // output that the supervisor wrote to the owner's files

	walked   bool
	baseline int64 // the size at the start, as worked out by the first walk
	growth   int64 // as of the last walk
	risen    int64 // every rise of the filesystems since then
	nextWalk time.Time
}

type filesystem struct {
	root          *os.File
	bytes, inodes int64 // in use at the last look
}

func newDiskGauge(mounts []Mount, ceiling int64) (*diskGauge, error) {
	g := &diskGauge{ceiling: ceiling, filesystems: map[uint64]*filesystem{}, nextWalk: time.Now().Add(5 * time.Second)}
	for i, m := range mounts {
		if seenElsewhere(m, mounts[:i], mounts) {
			continue
		}
		root, err := pin(runTree, m.Target)
		if err != nil {
			return nil, err
		}
		var st unix.Stat_t
		if err := unix.Fstat(int(root.Fd()), &st); err != nil {
			return nil, err
		}
		g.roots, g.filesystems[st.Dev] = append(g.roots, root), &filesystem{root: root}
	}
	g.look()
	g.risen = 0
	return g, unix.ClockGettime(unix.CLOCK_REALTIME_COARSE, &g.began) // the clock that stamps files
}

// seenElsewhere reports whether the walk of another mount covers m's files. A walk
// stops at mount points, so that is not so of a mount that sits over its own source.
func seenElsewhere(m Mount, earlier, all []Mount) bool {
	inPlace := func(inner, outer Mount) bool {
		return inner.Target == outer.Target+strings.TrimPrefix(inner.Source, outer.Source)
	}
	outers := slices.DeleteFunc(slices.Clone(all), func(o Mount) bool { return o.Source == m.Source || !paths.Within(o.Source, m.Source) })
	if len(outers) == 0 {
		return slices.ContainsFunc(earlier, func(o Mount) bool { return o.Source == m.Source })
	}
	return !slices.ContainsFunc(outers, func(o Mount) bool { return inPlace(m, o) })
}

func (g *diskGauge) holds(device uint64) bool { return g.filesystems[device] != nil }

func (g *diskGauge) exceeded() bool { return g.ceiling > 0 && g.growth+g.spilled.Load() > g.ceiling }

// look returns an upper bound of the growth.
func (g *diskGauge) look() int64 {
	for _, fs := range g.filesystems {
		var st unix.Statfs_t
		if unix.Fstatfs(int(fs.root.Fd()), &st) != nil {
			continue // the walk that is due anyway will tell
		}
		bytes, inodes := int64(st.Blocks-st.Bfree)*int64(st.Bsize), int64(st.Files-st.Ffree) //nolint:unconvert // 32 bits on some machines
		g.risen += max(bytes-fs.bytes, 0) + max(inodes-fs.inodes, 0)*leastCharge
		fs.bytes, fs.inodes = bytes, inodes
	}
	return g.growth + g.risen + g.spilled.Load()
}

// measure returns an upper bound of the growth, which is exact if it is over the ceiling.
// While a long walk could let the run get far past the ceiling, hold keeps it still.
func (g *diskGauge) measure(ctx context.Context, hold func(still bool)) (int64, error) {
	bound := g.look()
	// The sooner the first walk comes, the less it has to guess.
	if g.ceiling == 0 || bound <= g.ceiling && (g.walked || bound <= g.ceiling/8) && time.Now().Before(g.nextWalk) {
		return bound, nil
	}
	held, lookAgain := false, time.Now().Add(quickWalk)
	err := g.walk(func() error {
		if !held && time.Now().After(lookAgain) {
			if held, lookAgain = g.look() > g.ceiling, time.Now().Add(quickWalk); held {
				hold(true)
			}
		}
		return ctx.Err()
	})
	if held && !g.exceeded() {
		hold(false)
	}
	return g.growth + g.spilled.Load(), err
}

// settle returns the final growth, given how much the run's processes wrote. Only
// the ceiling is worth a long walk; for the figure alone, an estimate will do.
func (g *diskGauge) settle(written int64) (int64, error) {
	const worthAWalk = 1 << 20
	var err error
	if bound := g.look(); g.ceiling > 0 && !g.exceeded() && (bound > g.ceiling || !g.walked && written > g.ceiling) {
		err = g.walk(func() error { return nil })
	} else if written > worthAWalk && !g.exceeded() {
		ctx, cancel := context.WithTimeout(context.Background(), quickWalk)
		defer cancel()
		_ = g.walk(ctx.Err) // leaves the bound as it was
	}
	return max(g.growth+min(g.risen, written), 0) + g.spilled.Load(), err
}

func (g *diskGauge) walk(interrupt func() error) error {
	began, before, t := time.Now(), g.risen, tally{since: g.began, interrupt: interrupt}
	for _, root := range g.roots {
		if err := t.addTree(int(root.Fd()), ""); err != nil {
			return hint.With(fmt.Errorf("the run was ended, since the size of %s cannot be measured: %w", root.Name(), err),
				"look there for a folder that is nested too deeply or cannot be read")
		}
	}
	for id, st := range namelessFiles(listProcesses()) {
		if g.holds(id.device) {
			t.add(&st)
		}
	}
	g.look()
	if !g.walked {
		// Old files have grown by no more than their size, nor than the filesystem has.
		g.walked, g.baseline = true, t.all-t.born-min(t.changed, max(g.risen-t.born, 0))
	}
	g.growth, g.risen = t.all-g.baseline, g.risen-before
	g.nextWalk = time.Now().Add(max(2*time.Second, 200*time.Since(began)))
	return nil
}
