// Package rig runs the real porta binary in tests. Main builds it once and
// moves the tests into namespaces of their own, where there is no route out, no
// process of the machine's, and nothing to write but a scratch folder: a wall
// that is broken reaches nothing that matters.
package rig

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"testing"
)

const (
	// scratchVariable tells the isolated tests where they may write, and that they are isolated.
	scratchVariable = "PORTA_TEST_SCRATCH"
	// raceVariable, if set, has porta itself built with the race detector.
	raceVariable = "PORTA_TEST_RACE"
)

// Main is a test package's TestMain. Whatever needs the machine itself, such as Go's
// build cache, is done by prepare beforehand, which leaves its results in the scratch folder.
func Main(m *testing.M, prepare ...func(scratch string) error) {
	code, err := stage(m, prepare)
	if err != nil {
		fmt.Fprintln(os.Stderr, "rig:", err)
		code = 1
	}
	os.Exit(code)
}

func stage(m *testing.M, prepare []func(string) error) (int, error) {
	if os.Getenv(scratchVariable) != "" {
		return runIsolated(m)
	}
	scratch, err := os.MkdirTemp("", "rig")
	if err != nil {
		return 0, err
	}
	defer removeScratch(scratch)
	build := exec.Command("go", "build", "-ldflags=-w", "-o", filepath.Join(scratch, "built", "porta"))
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if os.Getenv(raceVariable) != "" {
		build.Args, build.Env = append(build.Args, "-race"), append(build.Env, "CGO_ENABLED=1")
	}
	build.Args = append(build.Args, "./cmd/porta")
	build.Dir, build.Stderr = Repository(), os.Stderr
	if err := build.Run(); err != nil {
		return 0, fmt.Errorf("building porta: %w", err)
	}
	// A copy is laid out in memory as an installed program is. The linker's own file starts more slowly.
	if err := exec.Command("cp", "-R", filepath.Join(scratch, "built"), filepath.Join(scratch, "bin")).Run(); err != nil {
		return 0, err
	}
	for _, step := range prepare {
		if err := step(scratch); err != nil {
			return 0, err
		}
	}
	if err := os.Chmod(scratch, 0o777|os.ModeSticky); err != nil {
		return 0, err
	}
	return isolate(scratch)
}

// removeScratch also removes what tools such as go leave read-only.
func removeScratch(scratch string) {
	_ = exec.Command("chmod", "-R", "u+rwX", scratch).Run()
	_ = os.RemoveAll(scratch)
}

// Binary returns the path of the porta that Main built.
func Binary() string {
	dependOnSource()
	return filepath.Join(Scratch(), "bin", "porta")
}

// Scratch returns the folder that Main made.
func Scratch() string { return os.Getenv(scratchVariable) }

// dependOnSource opens porta's folders, so that go test does not reuse a result once a file in them has changed.
var dependOnSource = sync.OnceFunc(func() {
	for _, dir := range []string{"cmd", "internal"} {
		_ = filepath.WalkDir(filepath.Join(Repository(), dir), func(string, fs.DirEntry, error) error { return nil })
	}
})

// Repository returns the root of porta's own source.
func Repository() string {
	_, self, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(self), "..", "..")
}

// Need returns the path of a program on PATH, or the first match of the given
// patterns. If there is none the test is skipped, except in CI, where it fails.
func Need(tb testing.TB, program string, patterns ...string) string {
	tb.Helper()
	if path, err := exec.LookPath(program); err == nil && filepath.IsAbs(path) {
		return path
	}
	for _, pattern := range patterns {
		if matches, _ := filepath.Glob(pattern); len(matches) > 0 {
			return matches[0]
		}
	}
	Missing(tb, program+" is not installed: scripts/install-test-tools installs it")
	return ""
}

// Missing skips a test that lacks something, except in CI, where a skip would prove nothing.
func Missing(tb testing.TB, what string) {
	tb.Helper()
	if os.Getenv("CI") != "" {
		tb.Fatal(what)
	}
	tb.Skip(what)
}
