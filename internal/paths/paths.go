// Package paths answers where a path lies and whether anything is there, and removes trees.
package paths

import (
	"os"
	"path/filepath"
	"strings"
)

// Exists reports whether anything, even a broken link, can be seen at the path that names make up.
func Exists(names ...string) bool {
	_, err := os.Lstat(filepath.Join(names...))
	return err == nil
}

// Within reports whether path is dir or lies beneath it. Both must be clean and absolute.
func Within(dir, path string) bool {
	rest, found := strings.CutPrefix(path, dir)
	return found && dir != "" && (rest == "" || os.IsPathSeparator(rest[0]) || os.IsPathSeparator(dir[len(dir)-1]))
}

// Through reports whether following path one name at a time, as the kernel
// would, ever enters dir, which must be free of symlinks. Whoever can write dir
// then chooses where path leads.
func Through(dir, path string) bool {
	const maxLinks, separator = 40, string(filepath.Separator)
	at, rest := separator, path
	for links := 0; rest != ""; {
		var name string
		name, rest, _ = strings.Cut(rest, separator)
		next := filepath.Join(at, name)
		if Within(dir, next) {
			return true
		}
		target, err := os.Readlink(next)
		if err != nil {
			at = next
			continue
		}
		if links++; links > maxLinks {
			return true
		}
		if filepath.IsAbs(target) {
			at = separator
		}
		rest = target + separator + rest
	}
	return false
}
