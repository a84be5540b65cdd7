package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"porta/internal/config"
	"porta/internal/run"
	"porta/internal/workspace"
)

// Exit codes. A run has its own.
const (
	exitFailed  = 1
	exitUsage   = 2
	exitWaiting = 75
)

// exitError chooses the exit code. With no cause it prints nothing.
type exitError struct {
	code  int
	cause error
}

func (e *exitError) Error() string {
	if e.cause == nil {
		return fmt.Sprintf("exit status %d", e.code)
	}
	return e.cause.Error()
}

func (e *exitError) Unwrap() error { return e.cause }

// exitWith ends the command with a code, and says cause if there is one.
func exitWith(code int, cause error) error { return &exitError{code, cause} }

// usageFault marks a fault in the command line.
type usageFault struct{ error }

func (e usageFault) Unwrap() error { return e.error }

func usageError(cause error) error { return usageFault{cause} }

// exit says what went wrong, if anything did, and returns the code for it.
func (a *app) exit(cmd *cobra.Command, err error) int {
	chosen, isChosen := errors.AsType[*exitError](err)
	switch {
	case err == nil:
		return 0
	case isChosen && chosen.cause == nil:
		return chosen.code
	}
	a.complain(err)
	_, badUsage := errors.AsType[usageFault](err)
	_, badConfig := errors.AsType[*config.Error](err)
	switch {
	case isChosen:
		return chosen.code
	case cmd.Name() == "run":
		return run.ExitCannotStart
	case badUsage || badConfig || errors.Is(err, workspace.ErrUntrusted):
		return exitUsage
	default:
		return exitFailed
	}
}
