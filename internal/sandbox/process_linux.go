package sandbox

import (
	"bytes"
	"cmp"
	"errors"
	"os"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"
)

// A process is one process of the run, as /proc showed it a moment ago.
type process struct {
	pid, parent, threads int
	state                byte
	dir                  string // in /proc; that of a live thread if the first has exited
	anonymous, shared    int64  // bytes, each counted in full however many processes share them
	mappedFiles          int64
}

func (p process) stopped() bool { return p.state == 'T' || p.state == 't' }
func (p process) active() bool  { return p.state == 'R' || p.state == 'S' }

// listProcesses returns every process inside but PID 1.
func listProcesses() (all []process) {
	for _, name := range names("/proc") {
		if pid, err := strconv.Atoi(name); err == nil && pid != 1 {
			if p := readProcess(pid); p.state != 0 {
				all = append(all, p)
			}
		}
	}
	return all
}

// readProcess leaves the state zero if the process is gone.
func readProcess(pid int) process {
	p := process{pid: pid, dir: "/proc/" + strconv.Itoa(pid)}
	status := readKernelFile(p.dir + "/status")
	if bytes.HasPrefix(field(status, "State"), []byte("Z")) {
		if threads := names(p.dir + "/task"); len(threads) > 1 {
			p.dir += "/task/" + threads[len(threads)-1]
			status = readKernelFile(p.dir + "/status")
		}
	}
	if state := field(status, "State"); len(state) > 0 {
		p.state = state[0]
	}
	p.parent, p.threads = int(number(status, "PPid")), int(number(status, "Threads"))
	p.anonymous = kilobytes(status, "RssAnon", "VmSwap", "VmPTE")
	p.shared, p.mappedFiles = kilobytes(status, "RssShmem"), kilobytes(status, "RssFile")
	return p
}

func parentsFirst(all []process) []process {
	parents := make(map[int]int, len(all))
	for _, p := range all {
		parents[p.pid] = p.parent
	}
	depths := make(map[int]int, len(all))
	for _, p := range all {
		for pid := p.pid; pid > 1 && depths[p.pid] <= len(all); pid = parents[pid] {
			depths[p.pid]++
		}
	}
	slices.SortFunc(all, func(a, b process) int { return cmp.Compare(depths[a.pid], depths[b.pid]) })
	return all
}

// nestedViews returns one process for each mount namespace other than the run's.
func nestedViews(all []process) (found []process) {
	own, _ := os.Readlink("/proc/self/ns/mnt")
	seen := map[string]bool{own: true}
	for _, p := range all {
		if namespace, err := os.Readlink(p.dir + "/ns/mnt"); err == nil && !seen[namespace] {
			seen[namespace] = true
			found = append(found, p)
		}
	}
	return found
}

// A fileID tells files apart.
type fileID struct{ device, inode uint64 }

func deviceOf(st *unix.Statx_t) uint64 { return unix.Mkdev(st.Dev_major, st.Dev_minor) }

const statFields = unix.STATX_TYPE | unix.STATX_NLINK | unix.STATX_INO | unix.STATX_BLOCKS | unix.STATX_CTIME | unix.STATX_BTIME

// namelessFiles returns the files that take up room only because a process holds
// them open: deleted ones, and those made by memfd_create.
func namelessFiles(all []process) map[fileID]unix.Statx_t {
	files := map[fileID]unix.Statx_t{}
	for _, p := range all {
		for _, fd := range names(p.dir + "/fdinfo") {
			var st unix.Statx_t
			err := unix.Statx(unix.AT_FDCWD, p.dir+"/fd/"+fd, unix.AT_STATX_DONT_SYNC, statFields, &st)
			if errors.Is(err, unix.EACCES) {
				err = p.statGuarded(fd, &st)
			}
			if err == nil && st.Nlink == 0 && st.Mode&unix.S_IFMT == unix.S_IFREG {
				files[fileID{deviceOf(&st), st.Ino}] = st
			}
		}
	}
	return files
}

// statGuarded looks at a descriptor of a process that has made itself undumpable, which closes its fd folder.
func (p process) statGuarded(name string, st *unix.Statx_t) error {
	handle, err := unix.PidfdOpen(p.pid, 0)
	if err != nil {
		return err
	}
	defer unix.Close(handle)
	theirs, _ := strconv.Atoi(name)
	fd, err := unix.PidfdGetfd(handle, theirs, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return unix.Statx(fd, "", unix.AT_EMPTY_PATH|unix.AT_STATX_DONT_SYNC, statFields, st)
}

// names lists a folder of /proc, which may have gone with its process.
func names(path string) []string {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	dir := os.NewFile(uintptr(fd), path)
	defer dir.Close()
	all, _ := dir.Readdirnames(-1)
	return all
}

// readKernelFile reads a file of /proc, which may have gone with its process.
func readKernelFile(path string) []byte {
	data, _ := os.ReadFile(path)
	return data
}

// field returns the value on the line "name: value" or "name value", which is never a file's first.
func field(text []byte, name string) []byte {
	for _, separator := range []string{":", " "} {
		if _, rest, ok := bytes.Cut(text, []byte("\n"+name+separator)); ok {
			line, _, _ := bytes.Cut(rest, []byte("\n"))
			return bytes.TrimSpace(line)
		}
	}
	return nil
}

func number(text []byte, name string) int64 {
	n, _ := strconv.ParseInt(string(bytes.TrimSuffix(field(text, name), []byte(" kB"))), 10, 64)
	return n
}

// kilobytes adds up fields that are given in kB, and returns bytes.
func kilobytes(text []byte, names ...string) (sum int64) {
	for _, name := range names {
		sum += number(text, name) << 10
	}
	return sum
}
