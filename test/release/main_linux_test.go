// Package release builds a release of this source, and installs and uses it as docs/install.md says.
package release

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"porta/test/rig"
)

const (
	version     = "1.2.3-rc.1"
	archiveName = "porta_" + version + "_linux_" + runtime.GOARCH
	// sources is all that a release is made of.
	sources = ".gitignore go.mod go.sum README.md CHANGELOG.md cmd deploy docs internal packaging scripts"
)

// building tags a copy of the source, and builds three clones of it. The two releases share
// Go's cache, and differ in folder, time, time zone, umask and settings.
const building = `
export GIT_CONFIG_GLOBAL=/dev/null CGO_ENABLED=0
mkdir origin
(cd "$1" && cp -R ` + sources + ` "$OLDPWD/origin")
git -C origin init -q
git -C origin add -A
git -C origin -c user.name=Owner -c user.email=owner@example.com commit -qm Release
git -C origin tag v` + version + `
url=file://$PWD/origin

git clone -q "$url" first
first/scripts/release "$2"
(
	umask 077
	git clone -q "$url" 'the second'
	mkdir other-tmp
	TZ=Asia/Tokyo LC_ALL=C.UTF-8 TMPDIR=$PWD/other-tmp GOAMD64=v3 GOFLAGS=-tags=other 'the second/scripts/release' "$2"
)

git clone -q "$url" clone
(cd clone && GOBIN=$OLDPWD/gobin GOFLAGS=-buildvcs=auto sh -c "$3")
rm -rf clone
chmod -R a+rX first gobin
`

const goInstall = "go install -trimpath ./cmd/porta"

func TestMain(m *testing.M) {
	rig.Main(m, func(scratch string) error {
		cmd := exec.Command("bash", "-euc", building, "building", rig.Repository(), "linux/"+runtime.GOARCH, goInstall)
		cmd.Dir = scratch
		if output, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("building the release: %w\n%s", err, output)
		}
		return nil
	})
}

// newWorld returns an owner who has no porta yet.
func newWorld(t *testing.T) *rig.World {
	t.Parallel()
	for name := range strings.FieldsSeq(sources) { // So that go test reuses no result once one has changed.
		_ = filepath.WalkDir(filepath.Join(rig.Repository(), name), func(string, fs.DirEntry, error) error { return nil })
	}
	w := rig.New(t)
	w.Env = append(w.Env, "PATH=/usr/sbin:/usr/bin:/sbin:/bin")
	return w
}

func built(name string) string { return filepath.Join(rig.Scratch(), name) }

func dist(name string) string { return built("first/dist/" + name) }

// shown returns the rest of each line of the installation guide that starts so.
func shown(w *rig.World, start string) (rests []string) {
	w.Helper()
	for line := range strings.Lines(strings.ReplaceAll(guide(w), "\\\n", "")) {
		if rest, ok := strings.CutPrefix(line, start); ok {
			rests = append(rests, strings.TrimSpace(rest))
		}
	}
	if rests == nil {
		w.Fatalf("docs/install.md does not show %q", start)
	}
	return rests
}

func guide(w *rig.World) string { return w.Read(rig.Repository() + "/docs/install.md") }

// unpack installs the archive as the guide does, into a prefix of the World's.
func unpack(w *rig.World) (prefix string) {
	prefix = w.Dir + "/prefix"
	w.Must(os.Mkdir(prefix, 0o755))
	w.Shell("cd " + dist("") + " && tar " + strings.NewReplacer("/usr/local", prefix, "amd64", runtime.GOARCH).Replace(shown(w, "sudo tar ")[0])).OK()
	return prefix
}
