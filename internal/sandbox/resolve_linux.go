package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"porta/internal/hint"
	"porta/internal/paths"
)

// The two trees that PID 1 works in while it builds, as prefixes of an absolute
// path: the host's is its root, the run's is its working folder.
const (
	hostTree = ""
	runTree  = "."
)

// resolve walks an absolute path in tree and returns it free of symlinks. It
// calls visit on each step, which says whether that is a link to follow.
func resolve(tree, path string, visit func(step string, last bool) (follow bool, err error)) (string, error) {
	const maxLinks = 40
	at, rest := "/", components(path)
	for links := 0; len(rest) > 0; {
		step := filepath.Join(at, rest[0])
		rest = rest[1:]
		follow, err := visit(step, len(rest) == 0)
		if err != nil {
			return "", err
		}
		if !follow {
			at = step
			continue
		}
		destination, err := os.Readlink(tree + step)
		if err != nil {
			return "", err
		}
		if links++; links > maxLinks {
			return "", unix.ELOOP
		}
		if filepath.IsAbs(destination) {
			at = "/"
		}
		rest = append(components(destination), rest...)
	}
	return at, nil
}

func components(path string) []string {
	return strings.FieldsFunc(path, func(r rune) bool { return r == '/' })
}

func plantedLink(path string) error {
	return hint.With(fmt.Errorf("%s is a symlink in a folder that runs can write", path),
		"remove the link, or name the place it points to")
}

// pin returns a handle on a resolved path, or on the link that ends it. It follows
// no symlink, so one swapped in since resolve leads nowhere.
func pin(tree, path string) (*os.File, error) {
	how := unix.OpenHow{Flags: unix.O_PATH | unix.O_NOFOLLOW | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS}
	fd, err := unix.Openat2(unix.AT_FDCWD, tree+"/"+strings.TrimPrefix(path, "/"), &how)
	if errors.Is(err, unix.ELOOP) { // a link stands where a folder did
		err = unix.ENOTDIR
	}
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), path), nil
}

// openSources returns, for each mount of p that binds, a copy of its source that is not attached yet.
func openSources(p *plan) ([]*os.File, error) {
	trees := make([]*os.File, len(p.Mounts))
	for i, m := range p.Mounts {
		if !m.binds() {
			continue
		}
		var err error
		if trees[i], err = openSource(p, m); err != nil {
			err = fmt.Errorf("cannot mount %s: %w", m.Source, err)
			if hint.Of(err) == "" {
				err = hint.With(err, "check that it exists and that you can reach it")
			}
			return nil, err
		}
	}
	return trees, nil
}

// pinSource pins where a path of the host leads, through no link that a run could have made.
func pinSource(p *plan, path string) (*os.File, error) {
	if handle, err := pin(hostTree, path); err == nil { // Most hold no link at all.
		if fileType(int(handle.Fd())) != unix.S_IFLNK {
			return handle, nil
		}
		handle.Close()
	}
	var writable []string
	for _, m := range p.writable() {
		// Where a planted link leads is then distrusted too, which does no harm.
		if source, err := filepath.EvalSymlinks(m.Source); err == nil {
			writable = append(writable, source)
		}
	}
	source, err := resolve(hostTree, path, func(step string, _ bool) (bool, error) {
		var st unix.Stat_t
		if err := unix.Lstat(step, &st); err != nil || st.Mode&unix.S_IFMT != unix.S_IFLNK {
			return false, err
		}
		if slices.ContainsFunc(writable, func(dir string) bool { return paths.Within(dir, step) }) {
			return false, plantedLink(step)
		}
		return true, nil
	})
	if err != nil {
		return nil, err
	}
	return pin(hostTree, source)
}

func openSource(p *plan, m Mount) (*os.File, error) {
	handle, err := pinSource(p, m.Source)
	if err != nil {
		return nil, err
	}
	defer handle.Close()
	if m.Kind == KindWritable {
		return clone(int(handle.Fd()), "", inert)
	}
	return clone(int(handle.Fd()), "", inert|unix.MOUNT_ATTR_RDONLY)
}

// inert is set on every mount that holds files.
const inert = unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NODEV

// clone copies the mounts at name in dir, or at dir itself, and sets attributes on all of them.
func clone(dir int, name string, attributes uint64) (*os.File, error) {
	const whole = unix.AT_EMPTY_PATH | unix.AT_RECURSIVE
	fd, err := unix.OpenTree(dir, name, whole|unix.AT_SYMLINK_NOFOLLOW|unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC)
	if err != nil {
		return nil, err
	}
	tree := os.NewFile(uintptr(fd), name)
	if err := unix.MountSetattr(fd, "", whole, &unix.MountAttr{Attr_set: attributes}); err != nil {
		tree.Close()
		return nil, err
	}
	return tree, nil
}

// attach mounts tree on name in dir, even if that is a symlink, and closes it.
func attach(tree *os.File, dir int, name string) error {
	defer tree.Close()
	return unix.MoveMount(int(tree.Fd()), "", dir, name, unix.MOVE_MOUNT_F_EMPTY_PATH)
}

// newFilesystem returns a fresh filesystem that is not attached yet. Options are name, value, name, value.
func newFilesystem(kind string, attributes int, options ...string) (*os.File, error) {
	context, err := unix.Fsopen(kind, unix.FSOPEN_CLOEXEC)
	if err != nil {
		return nil, err
	}
	defer unix.Close(context)
	for option := range slices.Chunk(options, 2) {
		if err := unix.FsconfigSetString(context, option[0], option[1]); err != nil {
			return nil, err
		}
	}
	if err := unix.FsconfigCreate(context); err != nil {
		return nil, err
	}
	fd, err := unix.Fsmount(context, unix.FSMOUNT_CLOEXEC, attributes)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), kind), nil
}
