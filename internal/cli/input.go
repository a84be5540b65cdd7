package cli

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"

	"porta/internal/config"
	"porta/internal/hint"
)

// optional returns the argument that may be left out, or "".
func optional(args []string) string { return cmp.Or(args[:min(len(args), 1)]...) }

func cutAssignment(word string) (name, value string, err error) {
	name, value, found := strings.Cut(word, "=")
	if !found {
		err = hint.With(fmt.Errorf("%q is not NAME=VALUE", word), "quote a value that has spaces: subject='two words'")
	}
	return name, value, err
}

// readAtMost reads the start of a file, or with the path "-" of stdin.
func (a *app) readAtMost(path string, limit int) ([]byte, error) {
	file := a.stdin
	if path != "-" {
		var err error
		if file, err = os.Open(path); err != nil {
			return nil, err
		}
		defer file.Close()
	}
	return io.ReadAll(io.LimitReader(file, int64(limit)))
}

// readFile is readAtMost, but refuses what is longer.
func (a *app) readFile(path string, limit int) ([]byte, error) {
	text, err := a.readAtMost(path, limit+1)
	if len(text) > limit {
		return nil, fmt.Errorf("%s is over the limit of %s", path, config.Size(limit))
	}
	return text, err
}
