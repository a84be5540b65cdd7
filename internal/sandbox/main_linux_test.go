package sandbox

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// actor is where a run finds this test binary, to play the parts in actors_linux_test.go.
const actor = "/run/actor"

func TestMain(m *testing.M) {
	Init()
	if len(os.Args) > 1 && !strings.HasPrefix(os.Args[1], "-") {
		act(os.Args[1], os.Args[2:])
		return
	}
	m.Run()
}

// Root's runs take other paths than a user's, and others again where there is no
// stand-in, so root runs every test as all three.
func TestAsOtherOwners(t *testing.T) {
	if bestIdentity() != asStandIn {
		t.Skip("only root can become the other owners")
	}
	dir, err := os.MkdirTemp("", "owners") //nolint:usetesting // other users must be able to enter it
	check(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	check(t, os.Chmod(dir, 0o777))
	binary, err := os.ReadFile("/proc/self/exe")
	check(t, err)
	check(t, os.WriteFile(dir+"/test", binary, 0o755))

	root := []syscall.SysProcIDMap{{Size: 1}}
	for name, attr := range map[string]*syscall.SysProcAttr{
		"unprivileged":          {Credential: &syscall.Credential{Uid: 4321, Gid: 4321}},
		"root with no stand-in": {Cloneflags: syscall.CLONE_NEWUSER, UidMappings: root, GidMappings: root},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cmd := exec.Command(dir+"/test", "-test.timeout=2m")
			cmd.Dir, cmd.Env, cmd.SysProcAttr = dir, []string{"TMPDIR=" + dir, "PATH=" + DefaultPath}, attr
			if out, err := cmd.CombinedOutput(); err != nil {
				t.Errorf("%v\n%s", err, out)
			}
		})
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, path, content string) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	check(t, os.WriteFile(path, []byte(content), 0o644))
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	check(t, err)
	return string(data)
}

// A trial is a run in a scratch workspace.
type trial struct {
	*Sandbox
	t         *testing.T
	dir       string
	spec      Spec
	listeners Listeners
	output    bytes.Buffer
}

func newTrial(t *testing.T) *trial {
	t.Helper()
	binary, err := os.Executable()
	check(t, err)
	tr := &trial{t: t, dir: t.TempDir()}
	tr.spec = Spec{Dir: tr.dir, Stdout: &tr.output, Stderr: &tr.output}
	return tr.with(Writable(tr.dir, tr.dir), ReadOnly(binary, actor))
}

func (tr *trial) with(mounts ...Mount) *trial {
	tr.spec.Layers = append(tr.spec.Layers, Layer{Mounts: mounts})
	return tr
}

func (tr *trial) build(command ...string) (err error) {
	tr.t.Helper()
	box, err := Launch()
	check(tr.t, err)
	tr.t.Cleanup(func() { check(tr.t, box.Close()) })
	tr.output.Reset()
	tr.Sandbox, tr.spec.Command = box, command
	tr.listeners, err = box.Build(tr.spec)
	return err
}

func (tr *trial) start(script string) {
	tr.t.Helper()
	check(tr.t, tr.build("bash", "-c", script))
	check(tr.t, tr.Start())
}

func (tr *trial) wait() Result {
	tr.t.Helper()
	result, err := tr.Wait()
	check(tr.t, err)
	check(tr.t, tr.Close())
	return result
}

func (tr *trial) run(script string) Result {
	tr.t.Helper()
	tr.start(script)
	return tr.wait()
}

// expect runs script and compares all it prints with want.
func (tr *trial) expect(script, want string) {
	tr.t.Helper()
	tr.run(script)
	if got := strings.TrimSpace(tr.output.String()); got != want {
		tr.t.Errorf("%s\n got: %q\nwant: %q", script, got, want)
	}
}
