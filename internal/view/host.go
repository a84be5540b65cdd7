package view

import (
	"errors"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"porta/internal/config"
	"porta/internal/paths"
	"porta/internal/state"
)

// host is a workspace and its [sandbox] table, on this machine.
type host struct {
	config.Sandbox
	place     config.Place
	state     state.Dir
	workspace string
	home      string            // $HOME, resolved
	homes     []string          // that, and the account's home
	said      map[string]string // what readlink has answered
}

func newHost(dir state.Dir, c *config.Config) *host {
	h := &host{Sandbox: c.Sandbox, place: c.Place, state: dir, workspace: c.Place.Root, said: map[string]string{}}
	h.home = h.trace(c.Place.Home).real
	h.homes = []string{h.home}
	if account, err := user.Current(); err == nil && filepath.IsAbs(account.HomeDir) {
		h.homes = append(h.homes, h.trace(account.HomeDir).real)
	}
	return h
}

// holdsHome reports whether dir is the owner's home or lies above it.
func (h *host) holdsHome(dir string) bool {
	return slices.ContainsFunc(h.homes, func(home string) bool { return paths.Within(dir, home) })
}

// A trail is the way to a path.
type trail struct {
	real  string            // where it leads, or would if it existed
	links map[string]string // the symlinks on the way, and what each says
	err   error
}

// trace resolves an absolute path as the kernel would, keeping the symlinks it meets.
func (h *host) trace(path string) trail {
	const maxLinks = 40
	t := trail{real: "/"}
	for followed := 0; path != ""; {
		var name string
		name, path, _ = strings.Cut(path, "/")
		next := filepath.Join(t.real, name)
		says, err := h.readlink(next)
		if says != "" && followed == maxLinks {
			err = &fs.PathError{Op: "resolve", Path: next, Err: syscall.ELOOP}
		}
		switch {
		case err != nil:
			return trail{filepath.Join(next, path), t.links, err}
		case says == "":
			t.real = next
			continue
		case filepath.IsAbs(says):
			t.real = "/"
		}
		if followed++; t.links == nil {
			t.links = map[string]string{}
		}
		t.links[next], path = says, says+"/"+path
	}
	return t
}

// readlink returns "" for what is not a symlink. The entries of PATH share most
// of their folders, so it asks about each once.
func (h *host) readlink(path string) (string, error) {
	says, known := h.said[path]
	if known {
		return says, nil
	}
	says, err := os.Readlink(path)
	if err != nil && !errors.Is(err, syscall.EINVAL) {
		return "", err
	}
	h.said[path] = says
	return says, nil
}

// inSystem reports whether path lies in what every run is shown of the system.
func inSystem(path string) bool {
	return beneath([]string{
		"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32",
		"/etc/alternatives", "/nix/store", "/gnu/store", "/run/current-system",
	}, path)
}

// reserved reports whether a mount at path would cover what the walls put there.
func reserved(path string) bool {
	return paths.Within(path, "/run/porta") || beneath([]string{"/proc", "/sys", "/run/porta"}, path) ||
		paths.Within("/dev", path) && !paths.Within("/dev/shm", filepath.Dir(path))
}
