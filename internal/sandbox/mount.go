package sandbox

import "porta/internal/paths"

// Places that every run has. Each is an empty folder in memory unless a layer
// mounts something else there.
const (
	Home = "/run/porta/home"
	Tmp  = "/tmp"
)

// Porta is where a run finds porta's own binary, if a layer mounts it. PID 1 makes room for it while it waits for the plan.
const Porta = "/usr/local/bin/porta"

// Door is the socket at which a run makes its requests.
const Door = "/run/porta/door.sock"

// Inside reports whether this process is behind porta's walls. It only chooses
// what to try: inside, there is no state to open and no way to approve.
func Inside() bool { return paths.Exists(Door) }

// DefaultPath is PATH inside a run unless a layer sets it.
const DefaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// A Layer adds to what a run sees. Of two layers that name the same target or
// variable, the later wins; otherwise parents are mounted before their children.
type Layer struct {
	Mounts []Mount
	Env    map[string]string
}

// A Mount puts one thing at an absolute path inside the run.
//
// A symlink that lies in a writable folder is never followed, on the way to a
// source or to a target: an earlier run may have planted it. A missing target is
// made, except in a writable folder other than [Home] and [Tmp], where it would
// be left behind as a placeholder and is an error.
type Mount struct {
	Kind   MountKind
	Source string // a host path, or what a link says
	Target string
	Data   []byte // a file's content
}

// MountKind tells which constructor made a [Mount].
type MountKind int

// The kinds of mount.
const (
	KindReadOnly MountKind = iota
	KindWritable
	KindHidden
	KindFile
	KindLink
)

// ReadOnly shows the host's file or folder source at target. It does not stop
// connections to Unix sockets beneath it: hide those.
func ReadOnly(source, target string) Mount {
	return Mount{Kind: KindReadOnly, Source: source, Target: target}
}

// Writable shows the host's file or folder source at target, and lets the run
// change it. Its growth counts towards the disk ceiling.
func Writable(source, target string) Mount {
	return Mount{Kind: KindWritable, Source: source, Target: target}
}

// Hidden covers the file, folder or socket at target with an empty, read-only
// one. If nothing is there it does nothing.
func Hidden(target string) Mount {
	return Mount{Kind: KindHidden, Target: target}
}

// File shows data as a read-only file at target. It is executable if data begins with "#!".
func File(target string, data []byte) Mount {
	return Mount{Kind: KindFile, Target: target, Data: data}
}

// Link shows a symlink to destination at target, which may be an existing file.
func Link(target, destination string) Mount {
	return Mount{Kind: KindLink, Source: destination, Target: target}
}
