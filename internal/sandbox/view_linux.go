package sandbox

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"

	"porta/internal/paths"
)

// A ground is what kind of place a folder of the view is.
type ground int

const (
	scaffolding ground = iota // porta's own, in memory; read-only once sealed
	private                   // Home and Tmp: the run's, but mount points may be made
	writable                  // the owner's
	readOnly                  // the owner's or the system's
)

// stockDir is scaffolding that holds whatever is mounted over existing files:
// only something in the tree can be the source of a mount.
const stockDir = "/run/porta/.stock"

// Items of the stock that every mask shares.
const (
	emptyFile = "file"
	emptyDir  = "dir"
)

// A view is the tree of mounts that a run sees, while PID 1 builds it.
type view struct {
	account      account
	grounds      map[string]ground // by mount point
	stock        int               // a descriptor of stockDir
	stocked      int
	masks        masks
	memory       []string // mount points of writable folders in memory
	writable     []Mount  // with resolved targets
	placeholders []string
	umask        int // the owner's
}

// newView makes a root that holds the system, and changes into it. The host's root stays in place.
func newView(user account) (*view, error) {
	v := &view{account: user, grounds: map[string]ground{"/": scaffolding}, umask: unix.Umask(0o022)}
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return nil, err
	}
	root, err := newFilesystem("tmpfs", inert, "mode", "755")
	if err != nil {
		return nil, err
	}
	err = cmp.Or(root.Chdir(), attach(root, unix.AT_FDCWD, "/"))
	if err != nil {
		return nil, err
	}
	stock := runTree + stockDir
	if err := cmp.Or(os.MkdirAll(stock+"/"+emptyDir, 0o755), unix.Mknod(stock+"/"+emptyFile, 0o444, 0)); err != nil {
		return nil, err
	}
	if v.stock, err = unix.Open(stock, unix.O_PATH|unix.O_CLOEXEC, 0); err != nil {
		return nil, err
	}
	v.masks.stock = v.stock
	return v, v.addSystem()
}

func (v *view) ground(path string) ground {
	for {
		if g, ok := v.grounds[path]; ok {
			return g
		}
		path = filepath.Dir(path)
	}
}

// add applies m. If m binds, tree is its source.
func (v *view) add(m Mount, tree *os.File) error {
	switch m.Kind {
	case KindHidden:
		return v.hide(m.Target)
	case KindFile, KindLink:
		return v.put(m)
	case kindMemory:
		tree, err := newFilesystem("tmpfs", inert, "mode", "1777")
		if err != nil {
			return err
		}
		v.memory = append(v.memory, m.Target)
		_, err = v.mount(tree, m.Target, private, nil)
		return err
	case KindWritable:
		g := writable
		if m.Target == Home || m.Target == Tmp {
			g = private
		}
		target, err := v.mount(tree, m.Target, g, nil)
		v.writable = append(v.writable, Writable(filepath.Clean(m.Source), target))
		return err
	default:
		var keep *mask
		if filepath.Clean(m.Source) == m.Target {
			keep = &mask{kind: KindReadOnly}
		}
		_, err := v.mount(tree, m.Target, readOnly, keep)
		return err
	}
}

// mount attaches tree at target, which it makes if need be, and returns the resolved target.
func (v *view) mount(tree *os.File, target string, g ground, keep *mask) (string, error) {
	target, err := v.reach(target, fileType(int(tree.Fd())) == unix.S_IFDIR)
	if err != nil {
		return "", err
	}
	return target, v.cover(tree, target, g, keep)
}

// cover attaches tree at a resolved target. With keep, it is put back if the target is replaced.
func (v *view) cover(tree *os.File, target string, g ground, keep *mask) error {
	parent, name := filepath.Dir(target), filepath.Base(target)
	beneath := v.ground(parent)
	if keep != nil && (beneath == writable || beneath == readOnly && keep.kind == KindHidden) {
		keep.target = target
		if err := v.masks.watch(keep); err != nil {
			return err
		}
	}
	dir, err := pin(runTree, parent)
	if err != nil {
		return err
	}
	defer dir.Close()
	if fileType(int(tree.Fd())) == unix.S_IFDIR {
		maps.DeleteFunc(v.grounds, func(path string, _ ground) bool { return paths.Within(target, path) })
		v.grounds[target] = g
	}
	return attach(tree, int(dir.Fd()), name)
}

func (v *view) hide(target string) error {
	var st unix.Stat_t
	target, err := resolve(runTree, target, func(step string, last bool) (bool, error) {
		if err := unix.Lstat(runTree+step, &st); err != nil {
			return false, err
		}
		return v.mayFollow(step, !last && st.Mode&unix.S_IFMT == unix.S_IFLNK)
	})
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) {
		return nil
	} else if err != nil {
		return err
	}
	item := emptyFile
	if st.Mode&unix.S_IFMT == unix.S_IFDIR { // one of its own, since later mounts may go into it
		item = v.newItem()
		if err := unix.Mkdirat(v.stock, item, 0o755); err != nil {
			return err
		}
	}
	return v.coverFromStock(item, target, &mask{kind: KindHidden})
}

// put makes the file or link that m describes.
func (v *view) put(m Mount) error {
	parent, err := v.reach(filepath.Dir(m.Target), true)
	if err != nil {
		return err
	}
	if v.ground(parent) == scaffolding {
		if err := create(m, unix.AT_FDCWD, runTree+filepath.Join(parent, filepath.Base(m.Target))); !errors.Is(err, unix.EEXIST) {
			return err
		}
	}
	item := v.newItem()
	if err := create(m, v.stock, item); err != nil {
		return err
	}
	target, err := v.reach(m.Target, false)
	if err != nil {
		return err
	}
	return v.coverFromStock(item, target, &mask{kind: m.Kind, item: item})
}

func create(m Mount, dir int, name string) error {
	if m.Kind == KindLink {
		return unix.Symlinkat(m.Source, dir, name)
	}
	mode := uint32(0o444)
	if bytes.HasPrefix(m.Data, []byte("#!")) {
		mode = 0o555
	}
	fd, err := unix.Openat(dir, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, mode)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	_, err = descriptor(fd).Write(m.Data)
	return err
}

func (v *view) newItem() string {
	v.stocked++
	return strconv.Itoa(v.stocked)
}

func (v *view) coverFromStock(item, target string, keep *mask) error {
	// Sealing would make it read-only anyway. But a nested bubblewrap remounts, by
	// path, each mount that is not marked so, and on a link that fails.
	var attributes uint64 = inert | unix.MOUNT_ATTR_RDONLY
	if item != emptyFile && keep.kind == KindHidden {
		attributes = inert
	}
	tree, err := clone(v.stock, item, attributes)
	if err != nil {
		return err
	}
	return v.cover(tree, target, scaffolding, keep)
}

// enter makes the view the root, and lets go of the host's.
func (v *view) enter() error {
	if err := unix.PivotRoot(".", "."); err != nil {
		return err
	}
	return cmp.Or(unix.Unmount(".", unix.MNT_DETACH), unix.Chdir("/"))
}

func (v *view) listenUnix(path string) (*os.File, error) {
	parent, err := v.reach(filepath.Dir(path), true)
	if err != nil {
		return nil, err
	}
	if v.ground(parent) != scaffolding {
		return nil, errors.New("the socket would be left behind in a folder of the host")
	}
	socket, err := listen(unix.AF_UNIX, &unix.SockaddrUnix{Name: path})
	return socket, cmp.Or(err, unix.Chmod(path, 0o666))
}

// seal makes all scaffolding read-only, wherever it is mounted.
func (v *view) seal() error {
	unix.Umask(v.umask)
	if err := unix.Mount("", "/", "", unix.MS_REMOUNT|unix.MS_RDONLY|unix.MS_NOSUID|unix.MS_NODEV, ""); err != nil {
		return fmt.Errorf("cannot make the run's root read-only: %w", err)
	}
	return nil
}
