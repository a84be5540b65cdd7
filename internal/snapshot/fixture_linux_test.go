package snapshot

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// A fixture is a folder, a store, and the latest checkpoint of the one in the other.
type fixture struct {
	*testing.T
	root    string
	store   *Store
	latest  ID
	exclude []Exclusion
	gaps    []Gap
}

func newFixture(t *testing.T) *fixture { return fixtureAt(t, t.TempDir(), t.TempDir()) }

func fixtureAt(t *testing.T, root, dir string) *fixture {
	store, err := Open(dir)
	must(t, err)
	t.Cleanup(func() { store.Close() })
	return &fixture{T: t, root: root, store: store}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (f *fixture) path(name string) string { return filepath.Join(f.root, name) }

func (f *fixture) write(name, content string) {
	f.Helper()
	must(f.T, os.MkdirAll(filepath.Dir(f.path(name)), 0o755))
	must(f.T, os.WriteFile(f.path(name), []byte(content), 0o644))
}

func (f *fixture) read(name string) string {
	f.Helper()
	data, err := os.ReadFile(f.path(name))
	must(f.T, err)
	return string(data)
}

func (f *fixture) take() ID {
	f.Helper()
	var err error
	f.latest, f.gaps, err = f.store.Take(f.Context(), f.root, Options{Previous: f.latest, Exclude: f.exclude})
	must(f.T, err)
	return f.latest
}

// takeSettled waits until the stat cache will trust what is there.
func (f *fixture) takeSettled() ID {
	time.Sleep(40 * time.Millisecond)
	return f.take()
}

func (f *fixture) plan(want ID, paths ...string) Plan {
	f.Helper()
	plan, err := f.store.Plan(f.root, f.take(), want, func(c Change) bool {
		return slices.ContainsFunc(paths, func(folder string) bool { return within(c.Path, folder) })
	})
	must(f.T, err)
	return plan
}

func (f *fixture) restore(want ID, paths ...string) {
	f.Helper()
	left, err := f.store.Restore(f.plan(want, paths...))
	if err != nil || len(left) > 0 {
		f.Fatalf("restore left %.500v, error %v", left, err)
	}
}

func (f *fixture) content(checkpoint ID, name string) string {
	f.Helper()
	e, err := f.store.Lookup(checkpoint, name)
	must(f.T, err)
	data, err := f.store.Read(e)
	must(f.T, err)
	return string(data)
}

func (f *fixture) packs() (count int, size int64) {
	files, err := os.ReadDir(f.store.dir)
	must(f.T, err)
	for _, file := range files {
		if ext := filepath.Ext(file.Name()); ext == packSuffix || ext == draftSuffix {
			info, err := file.Info()
			must(f.T, err)
			count, size = count+1, size+info.Size()
		}
	}
	return count, size
}

const (
	asRoot = 0
	asUser = 1000
)

// inNamespace reports whether this is the copy of the test that runs as uid in
// user and mount namespaces of its own. If not, it has run that copy.
func inNamespace(t *testing.T, uid int) bool {
	if os.Getenv("SNAPSHOT_TEST") == t.Name() {
		return true
	}
	cmd := again(t)
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: uid, HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: uid, HostID: os.Getgid(), Size: 1}},
	}
	if out, err := cmd.CombinedOutput(); err != nil || !strings.Contains(string(out), "--- PASS: "+t.Name()) {
		t.Fatalf("%v\n%s", err, out)
	}
	return false
}

func again(t *testing.T, env ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), "/proc/self/exe", "-test.v", "-test.run=^"+t.Name()+"$")
	cmd.Env = append(append(os.Environ(), "SNAPSHOT_TEST="+t.Name()), env...)
	return cmd
}

// tmpfs mounts a file system of the given size, in a test that is inNamespace asRoot.
func tmpfs(t *testing.T, size string) string {
	dir := t.TempDir()
	must(t, unix.Mount("tmpfs", dir, "tmpfs", 0, "size="+size))
	t.Cleanup(func() { must(t, unix.Unmount(dir, unix.MNT_DETACH)) })
	return dir
}
