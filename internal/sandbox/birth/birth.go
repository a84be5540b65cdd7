// Package birth starts a run's PID 1 in namespaces of its own. The kernel takes as
// long over that as Go takes to initialise porta, so porta run has the two overlap:
// this package imports so little that it is initialised even before os.
package birth

// Name is PID 1's argv[0], by which it knows itself.
const Name = "porta-init"

// WireFD is where PID 1 finds its end of the wire.
const WireFD = 3

// A Child is a PID 1 whose ids are not mapped yet. It does nothing until it hears
// from its wire, and dies with this process. Its descriptors are the caller's to close.
type Child struct {
	PID  int
	Wire int
	// Stderr is where the Go runtime reports its crash.
	Stderr int
	// Reaped must be closed once the child has been waited for.
	Reaped chan<- struct{}
}

// A Pending waits until a child is started, or could not be. It is called once.
type Pending func() (Child, error)
