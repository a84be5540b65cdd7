// Package gittest sets up repositories for the tests of single packages.
package gittest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Home gives the test a scratch home, whose git knows only the owner's name, and returns it.
func Home(tb testing.TB) string {
	tb.Helper()
	home, err := filepath.EvalSymlinks(tb.TempDir())
	if err != nil {
		tb.Fatal(err)
	}
	tb.Setenv("HOME", home)
	tb.Setenv("XDG_CONFIG_HOME", home+"/.config")
	tb.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	tb.Setenv("GIT_CONFIG_GLOBAL", home+"/.gitconfig")
	const config = "[user]\nname = Owner\nemail = owner@example.com\n[init]\ndefaultBranch = main\n[protocol]\nallow = always\n"
	if err := os.WriteFile(home+"/.gitconfig", []byte(config), 0o600); err != nil {
		tb.Fatal(err)
	}
	return home
}

// Sh runs a script that must succeed, and returns its output less the last line feed.
// In it, "repo DIR" makes a repository with one commit.
func Sh(tb testing.TB, dir, script string) string {
	tb.Helper()
	const prelude = `repo() { git init -q "$1"; git -C "$1" commit -q --allow-empty -m "$1"; }` + "\n"
	cmd := exec.CommandContext(tb.Context(), "sh", "-ec", prelude+script)
	var stderr strings.Builder
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, err := cmd.Output()
	if err != nil {
		tb.Fatalf("%s\n%v: %s%s", script, err, out, &stderr)
	}
	return strings.TrimSuffix(string(out), "\n")
}
