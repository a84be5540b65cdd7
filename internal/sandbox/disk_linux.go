package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"porta/internal/hint"
)

// leastCharge is what any file counts for, since even an empty one uses up an inode.
const leastCharge = 4096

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
	outers := slices.DeleteFunc(slices.Clone(all), func(o Mount) bool { return o.Source == m.Source || !within(m.Source, o.Source) })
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
func (g *diskGauge) measure(ctx context.Context) (int64, error) {
	bound := g.look()
	// The sooner the first walk comes, the less it has to guess.
	if g.ceiling == 0 || bound <= g.ceiling && (g.walked || bound <= g.ceiling/8) && time.Now().Before(g.nextWalk) {
		return bound, nil
	}
	err := g.walk(ctx)
	return g.growth + g.spilled.Load(), err
}

// settle returns the final growth, given how much the run's processes wrote. Only
// the ceiling is worth a long walk; for the figure alone, an estimate will do.
func (g *diskGauge) settle(written int64) (int64, error) {
	const worthAWalk, patience = 1 << 20, 50 * time.Millisecond
	var err error
	if bound := g.look(); g.ceiling > 0 && !g.exceeded() && (bound > g.ceiling || !g.walked && written > g.ceiling) {
		err = g.walk(context.Background())
	} else if written > worthAWalk && !g.exceeded() {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		_ = g.walk(ctx) // leaves the bound as it was
	}
	return max(g.growth+min(g.risen, written), 0) + g.spilled.Load(), err
}

// A tally adds up files.
type tally struct {
	since   unix.Timespec
	all     int64
	born    int64 // made during the run
	changed int64 // older, but changed during it
}

func (t *tally) add(st *unix.Statx_t) {
	size := max(int64(st.Blocks)*512, leastCharge)
	if st.Mode&unix.S_IFMT != unix.S_IFDIR {
		size /= max(int64(st.Nlink), 1) // each name is met once
	}
	during := func(at unix.StatxTimestamp) bool { return at.Sec*1e9+int64(at.Nsec) >= t.since.Nano() }
	t.all += size
	if st.Mask&unix.STATX_BTIME != 0 && during(st.Btime) {
		t.born += size
	} else if during(st.Ctime) {
		t.changed += size
	}
}

func (g *diskGauge) walk(ctx context.Context) error {
	began, t := time.Now(), tally{since: g.began}
	for _, root := range g.roots {
		if err := t.addTree(ctx, int(root.Fd()), ""); err != nil {
			return hint.With(fmt.Errorf("the run was ended, since the size of %s cannot be measured: %w", root.Name(), err),
				"look there for a folder that is nested too deeply or cannot be read")
		}
	}
	for id, st := range namelessFiles(listProcesses()) {
		if g.holds(id.device) {
			t.add(&st)
		}
	}
	before := g.risen
	g.look()
	if !g.walked {
		// Old files have grown by no more than their size, nor than the filesystem has.
		g.walked, g.baseline = true, t.all-t.born-min(t.changed, max(g.risen-t.born, 0))
	}
	g.growth, g.risen = t.all-g.baseline, g.risen-before
	g.nextWalk = time.Now().Add(max(2*time.Second, 200*time.Since(began)))
	return nil
}

// addTree adds name in dir, or dir itself, and all beneath it on the same mount.
func (t *tally) addTree(ctx context.Context, dir int, name string) error {
	var st unix.Statx_t
	err := unix.Statx(dir, name, unix.AT_EMPTY_PATH|unix.AT_SYMLINK_NOFOLLOW|unix.AT_NO_AUTOMOUNT|unix.AT_STATX_DONT_SYNC, statFields, &st)
	if err != nil || name != "" && st.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0 {
		return unlessOutOfReach(err)
	}
	if t.add(&st); st.Mode&unix.S_IFMT != unix.S_IFDIR {
		return nil
	}
	fd, err := unix.Openat(dir, "./"+name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return unlessOutOfReach(err)
	}
	folder := os.NewFile(uintptr(fd), name)
	defer folder.Close()
	for ctx.Err() == nil {
		children, _ := folder.Readdirnames(1024) // none at the end, or once it is deleted
		if len(children) == 0 {
			return nil
		}
		for _, child := range children {
			if err := t.addTree(ctx, fd, child); err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}

// unlessOutOfReach forgives a file that has just gone, and another user's folder, which the run cannot fill either.
func unlessOutOfReach(err error) error {
	for _, harmless := range []error{unix.ENOENT, unix.ENOTDIR, unix.ELOOP, unix.ESTALE, unix.EACCES} {
		if errors.Is(err, harmless) {
			return nil
		}
	}
	return err
}
