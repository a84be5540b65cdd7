package toolchain

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/pelletier/go-toml/v2"
	"gopkg.in/ini.v1"

	"porta/internal/hint"
)

var errInReach = errors.New("could have been written by a run")

// owner reads the owner's own settings. A project's files are never among them:
// a run could name a host of its choice there, and be sent the owner's token.
type owner struct {
	home  string
	reach func(path string) bool
}

// path returns what a variable names, or else the usual place in the owner's home.
func (o owner) path(variable, usual string) string {
	return cmp.Or(os.Getenv(variable), filepath.Join(o.home, usual))
}

func (o owner) config(names ...string) string {
	return filepath.Join(o.path("XDG_CONFIG_HOME", ".config"), filepath.Join(names...))
}

// read returns nothing for a file that does not exist.
func (o owner) read(path string) ([]byte, error) {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, nil
	}
	if absolute, err := filepath.Abs(path); err != nil || o.reach(absolute) {
		return nil, fmt.Errorf("%s %w", path, errInReach)
	}
	text, err := os.ReadFile(path)
	if bytes.IndexByte(text, 0) >= 0 { // Read as no settings at all, it would open the public registry in a mirror's place.
		return nil, hint.With(fmt.Errorf("%s is not UTF-8 text", path), "save it as UTF-8")
	}
	return []byte(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimPrefix(string(text), "\ufeff"))), err
}

// ini merges files of "key = value" lines, the later winning.
func (o owner) ini(options ini.LoadOptions, paths ...string) (*ini.File, error) {
	options.SkipUnrecognizableLines, options.SpaceBeforeInlineComment, options.IgnoreContinuation = true, true, true
	merged := ini.Empty(options)
	for _, path := range paths {
		text, err := o.read(path)
		if err != nil {
			return nil, err
		}
		if len(text) > 0 && merged.Append(text) != nil {
			return nil, damaged(path)
		}
	}
	return merged, nil
}

func readTOML[T any](o owner, path string, into *T) error {
	text, err := o.read(path)
	if err == nil && toml.Unmarshal(text, into) != nil {
		return damaged(path)
	}
	return err
}

// damaged leaves out what the parser said, since that may quote a token.
func damaged(path string) error {
	return hint.With(fmt.Errorf("cannot understand %s", path), "mend that file, or take the preset out of porta.toml")
}

// expand replaces each ${prefixNAME} with that variable, as npm and Maven do.
func expand(text, prefix string) string {
	before, rest, opened := strings.Cut(text, "${"+prefix)
	name, after, closed := strings.Cut(rest, "}")
	if !opened || !closed {
		return text
	}
	return before + os.Getenv(strings.TrimSuffix(name, "?")) + expand(after, prefix)
}
