package sandbox

import (
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// A memoryGauge measures the memory that the kernel could not take back from a
// run: what its processes have written to, and its files in memory.
type memoryGauge struct {
	ceiling int64
	folders []string                 // the run's own tmpfs mounts
	onDisk  func(device uint64) bool // whether the disk ceiling covers that filesystem

	events      *os.File // of the cgroup, if one enforces the ceiling
	killsBefore int64

	peak        int64
	mappedFiles int64 // the most that one process was seen to have resident
}

func (g *memoryGauge) exceeded() bool {
	return g.ceiling > 0 && g.peak > g.ceiling || g.kills() > g.killsBefore
}

// kills is how many processes of the cgroup the kernel has killed for want of memory.
func (g *memoryGauge) kills() int64 {
	if g.events == nil {
		return 0
	}
	text := make([]byte, 512)
	n, _ := g.events.ReadAt(text, 0)
	return number(text[:n], "oom_kill")
}

// measure returns an upper bound of what is in use, and keeps the peak.
func (g *memoryGauge) measure(all []process) int64 {
	var anonymous, shared int64
	for _, p := range all {
		anonymous, shared = anonymous+p.anonymous, shared+p.shared
		g.mappedFiles = max(g.mappedFiles, p.mappedFiles)
	}
	// Shared pages are mostly those of the files in memory, so the larger stands for both.
	files := g.inFiles(all)
	bound := anonymous + max(shared, files)
	if bound <= g.peak+g.peak/8 && (g.ceiling == 0 || bound <= g.ceiling) {
		return bound
	}
	// Dividing each page among the processes that share it is slow, so it waits until it matters.
	if len(all) > 1 {
		anonymous, shared = 0, 0
		for _, p := range all {
			anonymous, shared = p.addShare(anonymous, shared)
		}
	}
	used := anonymous + max(shared, files)
	g.peak = max(g.peak, used)
	return used
}

// addShare adds the process's fair share of its pages.
func (p process) addShare(anonymous, shared int64) (int64, int64) {
	rollup, err := os.ReadFile(p.dir + "/smaps_rollup")
	if os.IsPermission(err) {
		return anonymous + p.anonymous, shared + p.shared
	}
	// A child between vfork and exec shows its parent's pages as its own.
	const sameMemory = 1 // KCMP_VM
	if order, _, errno := unix.Syscall6(unix.SYS_KCMP, uintptr(p.pid), uintptr(p.parent), sameMemory, 0, 0, 0); errno == 0 && order == 0 ||
		readProcess(p.pid).anonymous < p.anonymous/2 {
		return anonymous, shared
	}
	return anonymous + kilobytes(rollup, "Pss_Anon", "SwapPss"), shared + kilobytes(rollup, "Pss_Shmem")
}

// settle takes account of the largest process there ever was, which sampling may
// have missed, less what was seen of it to be mapped files.
func (g *memoryGauge) settle(largest int64) {
	g.peak = max(g.peak, g.inFiles(nil))
	if largest -= g.mappedFiles; g.events == nil || largest <= g.ceiling {
		g.peak = max(g.peak, largest)
	}
}

// inFiles adds up tmpfs mounts, memfds and System V segments.
func (g *memoryGauge) inFiles(all []process) (sum int64) {
	counted := map[uint64]bool{}
	for _, folder := range append(nestedTmpfs(all), g.folders...) {
		var st unix.Stat_t
		if unix.Stat(folder, &st) == nil && !counted[st.Dev] && !g.onDisk(st.Dev) {
			counted[st.Dev] = true
			sum += spaceUsed(folder)
		}
	}
	for id, st := range namelessFiles(all) {
		if !counted[id.device] && !g.onDisk(id.device) {
			sum += int64(st.Blocks) * 512
		}
	}
	for line := range strings.Lines(string(readKernelFile("/proc/sysvipc/shm"))) {
		columns := strings.Fields(line)
		for _, residentOrSwapped := range columns[len(columns)-2:] {
			n, _ := strconv.ParseInt(residentOrSwapped, 10, 64) // the heading counts as zero
			sum += n
		}
	}
	return sum
}

func spaceUsed(path string) int64 {
	var fs unix.Statfs_t
	if unix.Statfs(path, &fs) != nil || fs.Type != unix.TMPFS_MAGIC {
		return 0
	}
	return int64(fs.Blocks-fs.Bfree) * int64(fs.Bsize) //nolint:unconvert // 32 bits on some machines
}

// nestedTmpfs returns a path to each tmpfs that a sandbox inside the run has mounted.
func nestedTmpfs(all []process) (paths []string) {
	nested := nestedViews(all)
	if len(nested) == 0 {
		return nil
	}
	inherited := tmpfsMounts("/proc/self")
	for _, p := range nested {
		for device, path := range tmpfsMounts(p.dir) {
			if _, ok := inherited[device]; !ok {
				paths = append(paths, p.dir+"/root"+path)
			}
		}
	}
	return paths
}

// tmpfsMounts returns, by device, where the process at dir has a tmpfs.
func tmpfsMounts(dir string) map[string]string {
	const deviceColumn, pathColumn = 2, 4
	unescape := strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`)
	mounts := map[string]string{}
	for line := range strings.Lines(string(readKernelFile(dir + "/mountinfo"))) {
		if strings.Contains(line, " - tmpfs ") {
			columns := strings.Split(line, " ")
			mounts[columns[deviceColumn]] = unescape.Replace(columns[pathColumn])
		}
	}
	return mounts
}

// follow has the gauge heed a cgroup's memory.events from now on.
func (g *memoryGauge) follow(events *os.File) {
	g.events = events
	g.killsBefore = g.kills()
}
