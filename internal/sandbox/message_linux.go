package sandbox

import (
	"os"
	"syscall"
)

// A verb says what a message is.
type verb int

const (
	// From the supervisor.
	doBegin  verb = iota // OwnerIsRoot; the ids are mapped
	doBuild              // Plan
	doAttach             // the offered trees are ready
	doStart              // files: the streams, then the cgroup's memory.events
	doSignal             // Number
	doStop
	doPause
	doResume
	doCharge   // Number: bytes relayed into the owner's files so far
	doContinue // the owner has brought the run back to the foreground

	// From PID 1.
	offeredTrees // files: mounts to be given to the stand-in user
	built        // Paths: placeholders; files: the listeners, then the terminal
	started
	notRunnable // Number: errno
	paused
	suspended // the command was stopped from its terminal
	remasked  // Paths
	ended     // Outcome
	failed    // Failure
)

// A message passes between the supervisor and PID 1. The command never holds
// either end.
type message struct {
	Verb        verb
	Number      int64
	Paths       []string
	OwnerIsRoot bool
	Plan        plan
	Outcome     outcome
	Failure     failure

	files []*os.File
}

// A plan is the part of a Spec that PID 1 needs.
type plan struct {
	Command, Env []string
	Dir          string
	Mounts       []Mount // parents first, one a target
	TCP, Unix    []string
	Ceilings     Ceilings
	Streams      [3]stream
}

// A stream says what stands behind one of the command's descriptors 0 to 2.
type stream int

const (
	nullStream stream = iota
	pipeStream
	terminalStream
)

type outcome struct {
	Code    int
	Ceiling Ceiling
	Stopped bool
	Usage   Usage
}

type failure struct {
	Text, Hint string
	Errno      syscall.Errno
}

// code lists the fields in the order in which they travel.
func (m *message) code(c *codec) {
	integer(c, &m.Verb)
	integer(c, &m.Number)
	boolean(c, &m.OwnerIsRoot)
	list(c, &m.Paths, text)
	m.Plan.code(c)
	m.Outcome.code(c)
	text(c, &m.Failure.Text)
	text(c, &m.Failure.Hint)
	integer(c, &m.Failure.Errno)
}

func (p *plan) code(c *codec) {
	for _, texts := range []*[]string{&p.Command, &p.Env, &p.TCP, &p.Unix} {
		list(c, texts, text)
	}
	text(c, &p.Dir)
	list(c, &p.Mounts, func(c *codec, m *Mount) {
		integer(c, &m.Kind)
		text(c, &m.Source)
		text(c, &m.Target)
		text(c, &m.Data)
	})
	integer(c, &p.Ceilings.Time)
	integer(c, &p.Ceilings.Memory)
	integer(c, &p.Ceilings.Processes)
	integer(c, &p.Ceilings.Disk)
	for i := range p.Streams {
		integer(c, &p.Streams[i])
	}
}

func (o *outcome) code(c *codec) {
	integer(c, &o.Code)
	text(c, &o.Ceiling)
	boolean(c, &o.Stopped)
	integer(c, &o.Usage.Time)
	integer(c, &o.Usage.Memory)
	integer(c, &o.Usage.Processes)
	integer(c, &o.Usage.Disk)
}
