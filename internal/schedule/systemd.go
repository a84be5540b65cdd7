package schedule

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"porta/internal/durable"
	"porta/internal/hint"
	"porta/internal/outside"
)

// Systemd is the owner's service manager.
type Systemd struct {
	// Reach keeps a program that a run wrote from standing in for systemctl.
	Reach outside.Reach
}

// An Entry is a job that is installed.
type Entry struct {
	Name      string `json:"name"`
	Workspace string `json:"workspace"`
	At        string `json:"at"`
	Command   string `json:"command"` // as the unit spells it
	Next      string `json:"next"`    // "" if the timer is not waiting
}

// CheckCalendar has systemd judge at. Where there is none to ask, nothing can be installed either.
func (s Systemd) CheckCalendar(ctx context.Context, at string) error {
	out, err := s.output(ctx, "systemd-analyze", "calendar", "--", at)
	if _, refused := errors.AsType[*exec.ExitError](err); refused || strings.Contains(out, "Next elapse: never") {
		return badCalendar(at)
	}
	return nil
}

// Install writes a job's units, in place of any earlier ones, and starts its timer.
func (s Systemd) Install(ctx context.Context, job Job) (Entry, error) {
	units, err := job.Units()
	if err != nil {
		return Entry{}, err
	}
	dir, err := unitDir()
	if err != nil {
		return Entry{}, err
	}
	if _, err := s.systemctl(ctx, "show-environment"); err != nil {
		return Entry{}, hint.With(fmt.Errorf("cannot reach your systemd: %w", err),
			"log in as this user directly, not through su or sudo; or see the units with --print, or leave `porta loop` running in tmux")
	}
	if missing := s.Lacks(ctx, job.Required); len(missing) > 0 {
		return Entry{}, Missing("nothing was scheduled, since no cycle could start", missing)
	}
	for _, unit := range units {
		if err := durable.WriteFile(filepath.Join(dir, unit.Name), []byte(unit.Text), 0o644); err != nil {
			return Entry{}, err
		}
	}
	name := Name(job.Workspace)
	for _, args := range [][]string{{"daemon-reload"}, {"enable", "--now", name + ".timer"}, {"restart", name + ".timer"}} {
		if _, err := s.systemctl(ctx, args...); err != nil {
			return Entry{}, hint.With(err, "the units are in %s, but their timer is not waiting; `porta schedule remove` takes them away", dir)
		}
	}
	return s.readEntry(ctx, dir, name)
}

// List returns every job of the owner's.
func (s Systemd) List(ctx context.Context) ([]Entry, error) {
	dir, err := unitDir()
	if err != nil {
		return nil, err
	}
	timers, err := fs.Glob(os.DirFS(dir), "porta-*.timer")
	if err != nil {
		return nil, err
	}
	entries := []Entry{}
	for _, timer := range timers {
		entry, err := s.readEntry(ctx, dir, strings.TrimSuffix(timer, ".timer"))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		if entry.Name == Name(entry.Workspace) { // Any other is the owner's own work.
			entries = append(entries, entry)
		}
	}
	return entries, nil
}

// Remove takes away a job that List returned, and ends its loop if that is going.
func (s Systemd) Remove(ctx context.Context, entry Entry) error {
	dir, err := unitDir()
	if err != nil {
		return err
	}
	timer, service := entry.Name+".timer", entry.Name+".service"
	if _, err := s.systemctl(ctx, "disable", "--now", timer); err != nil {
		return err
	}
	if _, err := s.systemctl(ctx, "stop", service); err != nil {
		return err
	}
	_, _ = s.systemctl(ctx, "reset-failed", service) // An error only says that it had not failed.
	if err := errors.Join(os.Remove(filepath.Join(dir, timer)), os.Remove(filepath.Join(dir, service))); err != nil {
		return err
	}
	_, err = s.systemctl(ctx, "daemon-reload")
	return err
}

// Lingers reports whether the owner's services are known to outlive logout.
func (s Systemd) Lingers(ctx context.Context) bool {
	out, err := s.output(ctx, "loginctl", "show-user", strconv.Itoa(os.Getuid()), "--property=Linger")
	return err == nil && strings.HasSuffix(out, "yes")
}

// Lacks returns those of the named variables that a service would start without.
func (s Systemd) Lacks(ctx context.Context, names []string) (missing []string) {
	if len(names) == 0 {
		return nil
	}
	env, _ := s.systemctl(ctx, "show-environment") // With no systemd to ask, it has none.
	for _, name := range names {
		if setting(env, name) == "" {
			missing = append(missing, name)
		}
	}
	return missing
}

// Missing explains that a service would lack some variables, with what comes of that, and how to do without them.
func Missing(outcome string, names []string) error {
	return hint.With(fmt.Errorf("%s: at night there will be no %s, as no secret goes in a unit", outcome, strings.Join(names, " or ")),
		`sign the agent in and unset its key, or give the API secret = { env = "%s", file = "~/.config/keys/name" }
in porta.toml; a harmless value can go in [sandbox] set.
Until the next boot, `+"`systemctl --user import-environment %s`"+` also does`, names[0], strings.Join(names, " "))
}

func (s Systemd) readEntry(ctx context.Context, dir, name string) (Entry, error) {
	service, serviceErr := os.ReadFile(filepath.Join(dir, name+".service"))
	timer, timerErr := os.ReadFile(filepath.Join(dir, name+".timer"))
	if err := errors.Join(serviceErr, timerErr); err != nil {
		return Entry{}, err
	}
	status, _ := s.systemctl(ctx, "show", name+".timer", "--property=NextElapseUSecRealtime") // With no systemd, nothing comes next.
	return Entry{
		Name:      name,
		Workspace: strings.ReplaceAll(strings.TrimSuffix(setting(string(service), "WorkingDirectory"), "/"), "%%", "%"),
		At:        setting(string(timer), "OnCalendar"),
		Command:   setting(string(service), "ExecStart"),
		Next:      setting(status, "NextElapseUSecRealtime"),
	}, nil
}

// setting returns the value of the first line that reads key=value.
func setting(text, key string) string {
	for line := range strings.Lines(text) {
		if value, ok := strings.CutPrefix(line, key+"="); ok {
			return strings.TrimRight(value, "\r\n")
		}
	}
	return ""
}

func unitDir() (string, error) {
	config, err := os.UserConfigDir()
	return filepath.Join(config, "systemd", "user"), hint.With(err, "set HOME")
}

func (s Systemd) systemctl(ctx context.Context, args ...string) (string, error) {
	return s.output(ctx, "systemctl", append([]string{"--user"}, args...)...)
}

func (s Systemd) output(ctx context.Context, program string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := outside.Command(ctx, s.Reach, program, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w", cmp.Or(strings.TrimSpace(stderr.String()), program), err)
	}
	return strings.TrimSpace(string(out)), nil
}
