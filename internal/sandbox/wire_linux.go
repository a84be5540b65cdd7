package sandbox

import (
	"bufio"
	"encoding/gob"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// A verb says what a message is.
type verb int

const (
	// From the supervisor.
	doBuild    verb = iota // Plan
	doAttach               // the offered trees are ready
	doStart                // files: the streams, then the cgroup's memory.events
	doSignal               // Number
	doStop                 //
	doPause                //
	doResume               //
	doCharge               // Number: bytes relayed into the owner's files so far
	doContinue             // the owner has brought the run back to the foreground

	// From PID 1.
	offeredTrees // files: mounts to be given to the stand-in user
	built        // Paths: placeholders; files: the listeners, then the terminal
	started      //
	notRunnable  // Number: errno
	paused       //
	suspended    // the command was stopped from its terminal
	remasked     // Paths
	ended        // Outcome
	failed       // Failure
)

// A message passes between the supervisor and PID 1. The command never holds
// either end. It travels as gob, which unlike JSON keeps any bytes in a string.
type message struct {
	Verb    verb
	Number  int64
	Paths   []string
	Plan    *plan
	Outcome outcome
	Failure failure
	Files   int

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
	OwnerIsRoot  bool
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

// maxFiles is how many descriptors the kernel passes at once.
const maxFiles = 253

// A wire carries messages and open files. Any goroutine may send; one receives.
type wire struct {
	conn *net.UnixConn

	sending  sync.Mutex
	encoder  *gob.Encoder
	outgoing []byte // control data for the next write

	decoder  *gob.Decoder
	incoming []*os.File
}

// newWire takes over the socket.
func newWire(socket *os.File) (*wire, error) {
	defer socket.Close()
	conn, err := net.FileConn(socket)
	if err != nil {
		return nil, err
	}
	w := &wire{conn: conn.(*net.UnixConn)}
	w.encoder, w.decoder = gob.NewEncoder(w), gob.NewDecoder(bufio.NewReader(w))
	return w, nil
}

func (w *wire) send(m message, files ...*os.File) error {
	w.sending.Lock()
	defer w.sending.Unlock()
	if m.Files = len(files); m.Files > 0 {
		fds := make([]int, len(files))
		for i, f := range files {
			fds[i] = int(f.Fd())
		}
		w.outgoing = unix.UnixRights(fds...)
	}
	return w.encoder.Encode(m)
}

func (w *wire) receive() (message, error) {
	var m message
	if err := w.decoder.Decode(&m); err != nil {
		return m, err
	}
	if m.Files > len(w.incoming) {
		return m, errors.New("too many open files")
	}
	m.files, w.incoming = w.incoming[:m.Files:m.Files], w.incoming[m.Files:]
	return m, nil
}

func (w *wire) Write(p []byte) (int, error) {
	n, _, err := w.conn.WriteMsgUnix(p, w.outgoing, nil)
	w.outgoing = nil
	if err != nil || n == len(p) {
		return n, err
	}
	rest, err := w.conn.Write(p[n:])
	return n + rest, err
}

func (w *wire) Read(p []byte) (int, error) {
	control := make([]byte, unix.CmsgSpace(4*maxFiles))
	n, size, _, _, err := w.conn.ReadMsgUnix(p, control)
	if err != nil {
		return 0, err
	}
	if n == 0 {
		return 0, io.EOF
	}
	parts, err := unix.ParseSocketControlMessage(control[:size])
	for _, part := range parts {
		fds, _ := unix.ParseUnixRights(&part)
		for _, fd := range fds {
			w.incoming = append(w.incoming, os.NewFile(uintptr(fd), "sandbox"))
		}
	}
	return n, err
}

func closeAll[C io.Closer](closers []C) {
	for _, c := range closers {
		c.Close()
	}
}
