package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// systemLinks are shown as the links they often are, and otherwise like systemPaths.
const systemLinks = `/bin /sbin /lib /lib32 /lib64 /libx32 /etc/localtime /etc/os-release`

// systemPaths are what programs need of the host, shown read-only if they exist.
// The rest of /etc, /opt and /var holds secrets and sockets, and stays out.
const systemPaths = `
	/usr /nix/store /gnu/store /run/current-system/sw /opt/google/chrome /var/cache/fontconfig
	/etc/alternatives /etc/ld.so.cache /etc/ld.so.conf /etc/ld.so.conf.d /etc/ld-musl-*
	/etc/ssl/certs /etc/ssl/cert.pem /etc/ssl/openssl.cnf /etc/ca-certificates /etc/crypto-policies
	/etc/pki/ca-trust /etc/pki/java /etc/pki/tls/certs /etc/pki/tls/cert.pem /etc/pki/tls/openssl.cnf
	/etc/services /etc/protocols /etc/mime.types /etc/timezone /etc/locale.alias /etc/terminfo /etc/inputrc
	/etc/debian_version /etc/lsb-release /etc/fonts /etc/chromium /etc/chromium.d
	/etc/java /etc/java-* /etc/maven/m2.conf /etc/maven/logging /etc/python3* /etc/perl /etc/php /etc/R
	/sys/devices/system/cpu /sys/devices/system/node /sys/kernel/mm/transparent_hugepage`

const devices = `/dev/null /dev/zero /dev/full /dev/random /dev/urandom /dev/tty`

// addSystem adds what every run sees.
func (v *view) addSystem() error {
	if err := cmp.Or(v.addPrograms(), v.addKernel(), v.addDevices()); err != nil {
		return err
	}
	for _, m := range v.account.furniture() {
		if err := v.add(m, nil); err != nil {
			return fmt.Errorf("%s: %w", m.Target, err)
		}
	}
	return nil
}

// addPrograms needs a view with no other mount in it: it makes all that is there read-only in one call.
func (v *view) addPrograms() error {
	shown := expand(strings.Fields(systemPaths))
	for path := range strings.FieldsSeq(systemLinks) {
		destination, err := os.Readlink(path)
		if err != nil || filepath.Dir(path) != "/" && !strings.Contains(destination, "usr/") {
			shown = append(shown, path)
		} else if err := v.put(Link(path, destination)); err != nil {
			return err
		}
	}
	for _, path := range shown {
		if _, err := v.show(path); err != nil {
			return err
		}
	}
	return cmp.Or(
		unix.MountSetattr(unix.AT_FDCWD, runTree, unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: inert | unix.MOUNT_ATTR_RDONLY}),
		unix.MountSetattr(unix.AT_FDCWD, runTree, 0, &unix.MountAttr{Attr_clr: unix.MOUNT_ATTR_RDONLY})) // the root, until it is sealed
}

// addDevices mounts each read-only: it still works, but its mode cannot be changed.
func (v *view) addDevices() error {
	for path := range strings.FieldsSeq(devices) {
		exists, err := v.show(path)
		if exists && err == nil {
			err = unix.MountSetattr(unix.AT_FDCWD, runTree+path, 0, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_RDONLY})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// expand replaces each path that ends in a star by the entries of /etc that it matches.
func expand(patterns []string) (paths []string) {
	var names []string
	if etc, err := os.Open("/etc"); err == nil {
		names, _ = etc.Readdirnames(-1)
		etc.Close()
	}
	for _, pattern := range patterns {
		prefix, starred := strings.CutSuffix(pattern, "*")
		if !starred {
			paths = append(paths, pattern)
			continue
		}
		for _, name := range names {
			if strings.HasPrefix(name, filepath.Base(prefix)) {
				paths = append(paths, "/etc/"+name)
			}
		}
	}
	return paths
}

// show mounts what a system path leads to, if anything, at that path. The caller makes it read-only.
// No run can have written either side, so it does without the care that [view.mount] takes.
func (v *view) show(path string) (exists bool, err error) {
	var st unix.Stat_t
	if err = unix.Stat(path, &st); errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.EACCES) {
		return false, nil
	}
	if err == nil {
		isDir := st.Mode&unix.S_IFMT == unix.S_IFDIR
		if isDir {
			v.grounds[path] = readOnly
		}
		if err = makeEmpty(path, isDir); errors.Is(err, unix.ENOENT) {
			err = cmp.Or(os.MkdirAll(runTree+filepath.Dir(path), 0o755), makeEmpty(path, isDir))
		}
		err = cmp.Or(err, unix.Mount(path, runTree+path, "", unix.MS_BIND|unix.MS_REC, ""))
	}
	if err != nil {
		return true, fmt.Errorf("%s: %w", path, err)
	}
	return true, nil
}

// furniture is the part of the system that is made up for the run.
func (a account) furniture() []Mount {
	return []Mount{
		File("/etc/passwd", fmt.Appendf(nil, "%s:x:%d:%d::%s:/bin/bash\nroot:x:0:0::/:/bin/false\nnobody:x:65534:65534::/:/bin/false\n",
			userName, a.uid, a.gid, Home)),
		File("/etc/group", fmt.Appendf(nil, "%s:x:%d:\nroot:x:0:\nnogroup:x:65534:\n", userName, a.gid)),
		File("/etc/hosts", []byte("127.0.0.1 localhost "+hostname+"\n::1 localhost\n")),
		File("/etc/hostname", []byte(hostname+"\n")),
		File("/etc/nsswitch.conf", []byte("passwd: files\ngroup: files\nhosts: files\n")),
		File("/etc/resolv.conf", nil),
		Link("/etc/mtab", "/proc/self/mounts"),
		Link("/dev/fd", "/proc/self/fd"),
		Link("/dev/stdin", "/proc/self/fd/0"),
		Link("/dev/stdout", "/proc/self/fd/1"),
		Link("/dev/stderr", "/proc/self/fd/2"),
		Link("/dev/ptmx", "pts/ptmx"),
		Link("/var/tmp", Tmp),
		Link("/var/run", "/run"),
		Hidden("/usr/local/var"), // the data and sockets of servers built from source
		{Kind: kindMemory, Target: "/dev/shm"},
	}
}

// addKernel mounts the run's own /proc and terminals.
func (v *view) addKernel() error {
	const attributes = unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NOEXEC
	proc, err := newFilesystem("proc", attributes|unix.MOUNT_ATTR_NODEV)
	if err == nil {
		_, err = v.mount(proc, "/proc", readOnly, nil)
	}
	if err == nil && v.account.identity == asOwner && unix.Access(runTree+"/proc/sys/kernel/core_pattern", unix.W_OK) == nil {
		err = v.disarmRoot()
	}
	if err != nil {
		return fmt.Errorf("/proc: %w", err)
	}
	terminals, err := newFilesystem("devpts", attributes, "ptmxmode", "666", "mode", "600", "max", "256")
	if err == nil {
		_, err = v.mount(terminals, "/dev/pts", readOnly, nil)
	}
	if err != nil {
		return fmt.Errorf("/dev/pts: %w", err)
	}
	return nil
}

// disarmRoot takes away what a command that is uid 0 on the host could do to it.
// All of /proc but the processes becomes read-only, and what only root may read
// is hidden. The kernel then refuses nested sandboxes a fresh /proc, which would
// undo that; and without a cgroup namespace they cannot mount the cgroups.
func (v *view) disarmRoot() error {
	const proc = runTree + "/proc/"
	if err := os.WriteFile(proc+"sys/user/max_cgroup_namespaces", []byte("0"), 0); err != nil {
		return err
	}
	entries, err := os.ReadDir(proc)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		name := entry.Name()
		info, err := entry.Info()
		if err != nil || entry.Type() == os.ModeSymlink || name == "1" {
			continue
		}
		dir, source := unix.AT_FDCWD, proc+name
		if !entry.IsDir() && (info.Mode()&0o004 == 0 || name == "keys") {
			dir, source = v.stock, emptyFile
		}
		tree, err := clone(dir, source, inert|unix.MOUNT_ATTR_RDONLY)
		if err != nil {
			return err
		}
		if err := attach(tree, unix.AT_FDCWD, proc+name); err != nil {
			return err
		}
	}
	return nil
}
