//go:build !linux

package view

import (
	"errors"
	"io/fs"
	"os"
)

func list(string, func(string, fs.FileMode, uint64)) error { return errors.ErrUnsupported }

func identify(string) (file, error) { return file{}, errors.ErrUnsupported }

func identifyOpen(*os.File) (file, error) { return file{}, errors.ErrUnsupported }

func abandoned(string) bool { return false }

func boundSockets() ([]string, error) { return nil, errors.ErrUnsupported }
