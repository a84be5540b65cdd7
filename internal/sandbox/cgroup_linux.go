package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"porta/internal/hint"
)

const (
	cgroupRoot = "/sys/fs/cgroup"
	// taskOverhead is room, in a cgroup's task limit, for porta's own threads.
	taskOverhead = 128
)

// limits is how a run's ceilings are kept.
type limits struct {
	modes  Modes
	events *os.File // memory.events of the cgroup that enforces memory, if one does
}

// Modes tells how each ceiling would be kept by a run started now.
func (c Ceilings) Modes() Modes {
	if _, ok := findManager(); ok {
		return c.modesWith(true, true)
	}
	return c.modesIn(cgroupOf("self"))
}

// modesIn gives the modes of a run in the cgroup dir.
func (c Ceilings) modesIn(dir string) Modes {
	return c.modesWith(
		limitedTo(dir, "memory.max", c.Memory+MemoryOverhead),
		limitedTo(dir, "pids.max", int64(c.Processes)+taskOverhead))
}

func (c Ceilings) modesWith(memoryLimit, taskLimit bool) Modes {
	mode := func(ceiling int64, enforced bool) Mode {
		switch {
		case ceiling == 0:
			return Lifted
		case enforced:
			return Enforced
		}
		return Watched
	}
	return Modes{
		Time:      mode(int64(c.Time), false),
		Memory:    mode(c.Memory, memoryLimit),
		Processes: mode(int64(c.Processes), taskLimit || !ownerIsRoot()), // RLIMIT_NPROC binds all but root
		Disk:      mode(c.Disk, false),
	}
}

func (m Modes) anyWatched() bool { return m.Memory == Watched || m.Processes == Watched }

// impose has the kernel keep what it can of the ceilings for the process pid and its
// children. It only asks systemd: porta never writes to a cgroup itself.
func impose(spec Spec, pid int) (limits, error) {
	c := spec.Ceilings
	dir := cgroupOf(strconv.Itoa(pid))
	l := limits{modes: c.modesIn(dir)}
	why := errors.New("there is no systemd with cgroup v2 to make a scope")
	if l.modes.anyWatched() {
		if manager, ok := findManager(); ok && spec.StartScope != nil {
			var tasks int64
			if c.Processes > 0 {
				tasks = int64(c.Processes) + taskOverhead
			}
			why = spec.StartScope(manager, pid, c.Memory, tasks)
			dir = cgroupOf(strconv.Itoa(pid))
			l.modes = c.modesIn(dir)
		}
	}
	if c.Strict && l.modes.anyWatched() {
		return l, hint.With(
			errors.Join(fmt.Errorf("ceilings are strict, but here memory is %s and processes are %s", l.modes.Memory, l.modes.Processes), why),
			"run porta in a login session of systemd, or remove `strict` from [ceilings]")
	}
	if l.modes.Memory != Enforced {
		return l, nil
	}
	var err error
	l.events, err = os.Open(filepath.Join(dir, "memory.events"))
	return l, err
}

// cgroupOf returns the folder of a process's cgroup, or "" if the hierarchy is not v2 alone.
func cgroupOf(pid string) string {
	if path, ok := strings.CutPrefix(readText("/proc/"+pid+"/cgroup"), "0::"); ok {
		return filepath.Join(cgroupRoot, path)
	}
	return ""
}

func limitedTo(dir, file string, most int64) bool {
	limit, err := strconv.ParseInt(readText(filepath.Join(dir, file)), 10, 64)
	return dir != "" && err == nil && limit <= most
}

// findManager returns the socket of the owner's systemd, if that can limit memory and tasks.
func findManager() (socket string, ok bool) {
	socket, dir := "/run/systemd/private", cgroupRoot
	if uid := os.Geteuid(); uid != 0 {
		socket = fmt.Sprintf("/run/user/%d/systemd/private", uid)
		dir = fmt.Sprintf("%s/user.slice/user-%[2]d.slice/user@%[2]d.service", cgroupRoot, uid)
	}
	if _, err := os.Stat(socket); err != nil {
		return "", false
	}
	controllers := strings.Fields(readText(dir + "/cgroup.controllers"))
	return socket, slices.Contains(controllers, "memory") && slices.Contains(controllers, "pids")
}
