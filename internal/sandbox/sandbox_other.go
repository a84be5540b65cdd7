//go:build !linux

package sandbox

import (
	"errors"

	"porta/internal/hint"
	"porta/internal/sandbox/birth"
)

var errNotLinux = hint.With(errors.New("runs need Linux"), "use a Linux machine, a virtual machine or WSL 2")

// A Sandbox cannot be made on this system.
type Sandbox struct{}

// Init does nothing on this system.
func Init() {}

// Launch refuses on this system.
func Launch() (*Sandbox, error) { return nil, errNotLinux }

// Adopt has nothing to take over on this system.
func Adopt(birth.Pending) *Sandbox { return nil }

// Prepare does nothing on this system.
func (*Sandbox) Prepare() {}

// Modes reports that no ceiling is kept on this system.
func (Ceilings) Modes() Modes { return Modes{Lifted, Lifted, Lifted, Lifted} }

// Build refuses on this system.
func (*Sandbox) Build(Spec) (Listeners, error) { return Listeners{}, errNotLinux }

// Start refuses on this system.
func (*Sandbox) Start() error { return errNotLinux }

// Wait refuses on this system.
func (*Sandbox) Wait() (Result, error) { return Result{}, errNotLinux }

// Stop does nothing on this system.
func (*Sandbox) Stop(error) {}

// Pause does nothing on this system.
func (*Sandbox) Pause() (resume func()) { return func() {} }

// Close does nothing on this system.
func (*Sandbox) Close() error { return nil }
