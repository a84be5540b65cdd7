//go:build !linux

package gitrepo

import (
	"errors"
	"os"
)

// OpenFile refuses on this system, where no run can have touched a repository.
func OpenFile(string, int) (*os.File, error) { return nil, errors.ErrUnsupported }

// OpenDir refuses on this system.
func OpenDir(string) (*os.Root, error) { return nil, errors.ErrUnsupported }
