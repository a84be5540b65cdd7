//go:build linux

package schedule

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"porta/internal/sandbox"
)

func oddJob(t *testing.T) Job {
	bin := filepath.Join(t.TempDir(), "my bin é 5%h $X")
	if err := os.Mkdir(bin, 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink("/bin/true", filepath.Join(bin, "porta")); err != nil {
		t.Fatal(err)
	}
	dir := `/srv/café 100%h $HOME "q" \`
	return Job{
		Workspace: dir, At: "Mon..Fri 22:00", Porta: filepath.Join(bin, "porta"),
		Args: []string{"--", "sh", "-c", `echo "$HOME" 50%h 'é' \n`, ";", "", "two\nlines"},
		Env:  []string{"PATH=/opt/a b/%h:/usr/bin"}, Time: time.Hour, Memory: 1 << 30,
	}
}

// verify has the real systemd load units, and returns all that it printed.
func verify(t *testing.T, units []Unit, env ...string) (string, error) {
	if _, err := exec.LookPath("systemd-analyze"); err != nil && os.Getenv("CI") == "" {
		t.Skip("systemd-analyze is not installed")
	}
	dir := t.TempDir()
	cmd := exec.Command("systemd-analyze", "--user", "verify")
	cmd.Env = append([]string{"HOME=" + dir, "XDG_RUNTIME_DIR=" + dir, "LANG=C.UTF-8"}, env...)
	for _, unit := range units {
		path := filepath.Join(dir, unit.Name)
		if err := os.WriteFile(path, []byte(unit.Text), 0o600); err != nil {
			t.Fatal(err)
		}
		cmd.Args = append(cmd.Args, path)
	}
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func TestSystemdReadsTheUnitsAsMeant(t *testing.T) {
	job := oddJob(t)
	units, err := job.Units()
	if err != nil {
		t.Fatal(err)
	}
	if out, err := verify(t, units); err != nil || out != "" {
		t.Fatalf("%v: %s", err, out)
	}
	dump, _ := verify(t, units, "SYSTEMD_LOG_LEVEL=debug")
	for _, want := range []string{
		"Type: oneshot", "TimeoutStartSec: 1h 10min", fmt.Sprint("MemoryMax: ", 1<<30+sandbox.MemoryOverhead),
		"WorkingDirectory: " + job.Workspace + "\n", "Environment: " + job.Env[0] + "\n",
		` loop -- sh -c "echo \"\$\$HOME\" 50%h 'é' \\n" ";" "" "two\nlines"`,
	} {
		if !strings.Contains(dump, want) {
			t.Errorf("systemd did not read %q", want)
		}
	}

	units[0].Text = strings.Replace(units[0].Text, "MemoryMax=", "MemoryMost=", 1)
	if out, _ := verify(t, units); !strings.Contains(out, "MemoryMost") {
		t.Errorf("the control passed with a wrong key: %q", out)
	}
}

func TestWhatAUnitCannotHoldIsRefused(t *testing.T) {
	for name, spoil := range map[string]func(*Job){
		"a second line in the time":   func(j *Job) { j.At = "22:00\nUnit=other.service" },
		"a second line in the folder": func(j *Job) { j.Workspace = "/srv/a\nExecStartPre=/bin/false" },
		"bytes that are not text":     func(j *Job) { j.Args = []string{"\xff"} },
		"a quote in porta's path":     func(j *Job) { j.Porta = `/opt/it's/porta` },
	} {
		job := oddJob(t)
		if spoil(&job); job.validate() == nil {
			t.Errorf("%s was accepted", name)
		}
	}
}

func TestWorkspacesOfOneNameGetTheirOwnUnits(t *testing.T) {
	if one, other := Name("/a/my app"), Name("/b/my app"); one == other || !strings.HasPrefix(one, "porta-my-app-") {
		t.Errorf("got %s and %s", one, other)
	}
}
