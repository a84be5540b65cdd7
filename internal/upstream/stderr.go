package upstream

import (
	"errors"
	"fmt"
)

// WithStderr adds the last words of a server's command to the error of its end, for the owner.
func WithStderr(err error) error {
	if exit, ok := errors.AsType[*ExitError](err); ok && exit.Stderr != "" {
		return fmt.Errorf("%w; it said: %s", err, exit.Stderr)
	}
	return err
}
