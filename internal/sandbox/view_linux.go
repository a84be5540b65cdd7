package sandbox

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"porta/internal/hint"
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
	dir, err := pin(runTree, parent)
	if err != nil {
		return err
	}
	beneath := v.ground(parent)
	if keep != nil && (beneath == writable || beneath == readOnly && keep.kind == KindHidden) {
		keep.dir, keep.target = dir, target
		if err := v.masks.watch(keep); err != nil {
			return err
		}
	} else {
		defer dir.Close()
	}
	for path := range v.grounds {
		if within(path, target) {
			delete(v.grounds, path)
		}
	}
	if fileType(int(tree.Fd())) == unix.S_IFDIR {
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

func (v *view) mayFollow(step string, isLink bool) (bool, error) {
	if g := v.ground(filepath.Dir(step)); isLink && (g == writable || g == private) {
		return false, plantedLink(step)
	}
	return isLink, nil
}

// reach resolves target and sees to it that a folder, or something else, is there to mount on.
func (v *view) reach(target string, isDir bool) (string, error) {
	return resolve(runTree, target, func(step string, last bool) (bool, error) {
		wantDir := isDir || !last
		var st unix.Stat_t
		err := unix.Lstat(runTree+step, &st)
		kind := st.Mode & unix.S_IFMT
		switch {
		case errors.Is(err, unix.ENOENT):
			return false, v.makeMountPoint(step, wantDir)
		case err != nil:
			return false, err
		case wantDir == (kind == unix.S_IFDIR):
			return false, nil
		case v.ground(filepath.Dir(step)) == private:
			// What a run left in the way must not keep the next from starting.
			aside := fmt.Sprintf("%s.displaced-%d", step, time.Now().UnixNano())
			if err := v.account.do(func() error { return unix.Rename(runTree+step, runTree+aside) }); err != nil {
				return false, err
			}
			return false, v.makeMountPoint(step, wantDir)
		case kind == unix.S_IFLNK:
			return v.mayFollow(step, true)
		case wantDir:
			return false, fmt.Errorf("%s is not a folder", step)
		}
		return false, fmt.Errorf("%s is a folder", step)
	})
}

func (v *view) makeMountPoint(path string, isDir bool) error {
	parent := filepath.Dir(path)
	switch v.ground(parent) {
	case writable:
		return hint.With(fmt.Errorf("%s does not exist", path), "create it first: porta leaves no placeholder in your folders")
	case private:
		v.placeholders = append(v.placeholders, path)
		return v.account.do(func() error { return makeEmpty(path, isDir) })
	case readOnly:
		if err := v.unfold(parent); err != nil {
			return err
		}
	case scaffolding:
	}
	return makeEmpty(path, isDir)
}

func makeEmpty(path string, isDir bool) error {
	if isDir {
		return unix.Mkdir(runTree+path, 0o755)
	}
	return unix.Mknod(runTree+path, 0o644, 0)
}

// unfold replaces a read-only folder by scaffolding that holds each of its entries, so that more can be added.
func (v *view) unfold(path string) error {
	original, err := os.Open(runTree + path)
	if err != nil {
		return err
	}
	defer original.Close()
	entries, err := original.ReadDir(-1)
	if err != nil {
		return err
	}
	item := v.newItem()
	if err := unix.Mkdirat(v.stock, item, 0o755); err != nil {
		return err
	}
	tree, err := clone(v.stock, item, inert)
	if err != nil {
		return err
	}
	if err := attach(tree, unix.AT_FDCWD, runTree+path); err != nil {
		return err
	}
	v.grounds[path] = scaffolding
	for _, entry := range entries {
		if err := v.carryOver(int(original.Fd()), entry, filepath.Join(path, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}

func (v *view) carryOver(original int, entry os.DirEntry, path string) error {
	if entry.Type() == os.ModeSymlink {
		destination := make([]byte, unix.PathMax)
		n, err := unix.Readlinkat(original, entry.Name(), destination)
		if err != nil {
			return err
		}
		return unix.Symlink(string(destination[:n]), runTree+path)
	}
	tree, err := clone(original, entry.Name(), inert)
	if err != nil {
		return err
	}
	if _, mounted := v.grounds[path]; !mounted && entry.IsDir() {
		v.grounds[path] = readOnly
	}
	return cmp.Or(makeEmpty(path, entry.IsDir()), attach(tree, unix.AT_FDCWD, runTree+path))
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
