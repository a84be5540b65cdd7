package agent

import (
	"fmt"
	"io/fs"
	"os"
	"path"

	"porta/internal/hint"
	"porta/internal/paths"
)

// startupFiles lie outside an agent's own folder, and configure it or its shell.
func startupFiles() []string {
	return []string{".profile", ".bash_profile", ".bash_login", ".bash_logout", ".bashrc", ".zshenv", ".zprofile", ".zshrc", ".zlogin"}
}

// openHome opens the private home, cleared of whatever would configure the agent.
func openHome(dir string, k kind) (*os.Root, error) {
	home, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	if err := reset(home, k); err != nil {
		home.Close()
		return nil, hint.With(fmt.Errorf("cannot clear its settings from the private home: %w", err), "remove %s", dir)
	}
	return home, nil
}

// reset leaves only the agent's history in its folder. Keeping what is known,
// rather than removing it, also covers the settings files of later versions.
func reset(home *os.Root, k kind) error {
	unwanted := append(startupFiles(), k.beside...)
	if info, err := home.Lstat(k.folder); err == nil && info.IsDir() {
		if err := home.Chmod(k.folder, 0o700); err != nil {
			return err
		}
		entries, err := fs.ReadDir(home.FS(), k.folder)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			if plain := entry.IsDir() || entry.Type().IsRegular(); !plain || !matches(k.history, entry.Name()) {
				unwanted = append(unwanted, path.Join(k.folder, entry.Name()))
			}
		}
	} else {
		unwanted = append(unwanted, k.folder)
	}
	for _, name := range unwanted {
		if err := paths.RemoveTree(home, name); err != nil {
			return err
		}
	}
	return nil
}
