// Package paths answers where one path lies in relation to another.
package paths

import (
	"os"
	"path/filepath"
	"strings"
)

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
