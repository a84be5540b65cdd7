package config

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// checkProgram checks a command line that runs outside the walls, and expands "~" in its program.
func (c *Config) checkProgram(command []string, key []keyPart) error {
	if len(command) == 0 || command[0] == "" {
		return c.fault(errors.New("no program is named"), `write command = ["/usr/bin/program", "argument"]`, key...)
	}
	if strings.ContainsRune(command[0], '/') {
		command[0] = c.Place.resolve(command[0])
	}
	for i, word := range command {
		if path, found := c.WritablePathIn(word); found {
			return c.fault(fmt.Errorf("the agent can write %s, and this command runs outside the walls", path),
				`move it out of the workspace and the write folders; to hand over a file, use a "file" argument`, child(key, i)...)
		}
	}
	return nil
}

// WritablePathIn looks for paths in one word of a command line, which may be
// a path, an option such as --in=PATH, or a script.
func (c *Config) WritablePathIn(word string) (string, bool) {
	const separators = " \t\n\"'`=:,;|&<>()@"
	for _, dir := range c.Writable() { // Whole, since the folder's own name may hold separators.
		if _, after, found := strings.Cut(word, dir); found && (after == "" || strings.ContainsAny(after[:1], "/"+separators)) {
			return dir, true
		}
	}
	parts := strings.FieldsFunc(word, func(r rune) bool { return strings.ContainsRune(separators, r) })
	for _, part := range append(parts, word) {
		part = strings.NewReplacer("${HOME}", "~", "$HOME", "~").Replace(part)
		if strings.HasPrefix(part, "~/") {
			part = c.Place.resolve(part)
		}
		if filepath.IsAbs(part) && c.AgentCanWrite(part) {
			return part, true
		}
		// A command starts in an empty folder, but its author may have meant the workspace's file.
		if strings.HasPrefix(part, "./") && len(part) > len("./") {
			if _, err := os.Lstat(c.Place.resolve(part)); err == nil {
				return part, true
			}
		}
	}
	return "", false
}

// SafePath returns the owner's PATH without the folders that a run could fill.
func (c *Config) SafePath() []string {
	return slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool {
		return !filepath.IsAbs(dir) || c.AgentCanWrite(dir)
	})
}

// LookPath finds a program to run outside the walls, never one that a run could have written.
func (c *Config) LookPath(program string) (string, error) {
	dirs := c.SafePath()
	if filepath.IsAbs(program) {
		dirs = []string{""}
	}
	for _, dir := range dirs {
		if path, err := exec.LookPath(filepath.Join(dir, program)); err == nil && !c.AgentCanWrite(path) {
			return path, nil
		}
	}
	return "", fmt.Errorf("no program %s was found outside the agent's reach", program)
}
