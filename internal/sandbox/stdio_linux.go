package sandbox

import (
	"io"
	"os"
	"reflect"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// stdio relays the command's three streams. None of the owner's descriptors
// enters the run, since each reaches further than its stream: through
// /proc/self/fd a file or pipe opens again the other way, a folder leads to the
// host's tree, a socket can be reconnected and a terminal typed into.
type stdio struct {
	in       io.Reader
	out      [3]io.Writer // by descriptor
	streams  [3]stream
	terminal *terminal // nil if no stream is one

	quit    *latch
	relays  sync.WaitGroup
	spilled atomic.Int64 // bytes written to the owner's files
}

func newStdio(spec Spec) *stdio {
	s := &stdio{in: spec.Stdin, out: [3]io.Writer{1: spec.Stdout, 2: spec.Stderr}}
	var terminals [3]*os.File
	for fd, end := range []any{spec.Stdin, spec.Stdout, spec.Stderr} {
		file, _ := end.(*os.File)
		switch {
		case end == nil || file != nil && isNull(file):
			s.streams[fd] = nullStream
		case file != nil && term.IsTerminal(int(file.Fd())):
			s.streams[fd], terminals[fd] = terminalStream, file
		default:
			s.streams[fd] = pipeStream
		}
	}
	s.terminal = newTerminal(terminals)
	return s
}

func isNull(f *os.File) bool {
	var st unix.Stat_t
	return unix.Fstat(int(f.Fd()), &st) != nil || st.Mode&unix.S_IFMT == unix.S_IFCHR && st.Rdev == unix.Mkdev(1, 3)
}

// signals adds to common the signals that the relays need.
func (s *stdio) signals(common ...os.Signal) []os.Signal {
	if s.terminal != nil {
		return append(common, unix.SIGWINCH)
	}
	return common
}

// open starts the relays and returns the command's end of each pipe. It tells
// charge, now and then, how much has gone into files.
func (s *stdio) open(charge func(total int64)) (inner []*os.File, err error) {
	defer func() {
		if err != nil {
			closeAll(inner)
		}
	}()
	if s.quit, err = newLatch(); err != nil {
		return nil, err
	}
	for fd, kind := range s.streams {
		if kind != pipeStream {
			continue
		}
		if fd == 2 && s.streams[1] == pipeStream && sameDestination(s.out[1], s.out[2]) {
			inner = append(inner, inner[len(inner)-1]) // one pipe keeps the order of the two
			continue
		}
		r, w, err := os.Pipe()
		if err != nil {
			return inner, err
		}
		_ = r.Chmod(0o666) // so that a stand-in user can open /dev/stdout too
		if fd == 0 {
			inner = append(inner, r)
			s.feed(w)
			continue
		}
		inner = append(inner, w)
		s.relays.Go(func() { s.drain(s.out[fd], r, charge) })
	}
	if s.terminal != nil {
		err = s.terminal.open(s.quit, &s.relays)
	}
	return inner, err
}

func sameDestination(a, b io.Writer) bool {
	fileA, okA := a.(*os.File)
	fileB, okB := b.(*os.File)
	if !okA || !okB {
		return reflect.TypeOf(a).Comparable() && a == b
	}
	infoA, errA := fileA.Stat()
	infoB, errB := fileB.Stat()
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// close waits for the output that is left. The run must be dead or dying.
func (s *stdio) close() {
	if s.quit != nil {
		s.quit.set()
		s.relays.Wait()
		s.quit.close()
		s.quit = nil
	}
	if s.terminal != nil {
		s.terminal.close()
	}
}

// drain copies one stream out. If the destination breaks, so does the command's pipe.
func (s *stdio) drain(to io.Writer, from *os.File, charge func(int64)) {
	defer from.Close()
	fillsDisk := false
	if file, ok := to.(*os.File); ok {
		fillsDisk = fileType(int(file.Fd())) == unix.S_IFREG
		to = descriptor(file.Fd())
	}
	buffer := make([]byte, 64<<10)
	for {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
		if fillsDisk {
			if total := s.spilled.Add(int64(n)); total>>20 != (total-int64(n))>>20 {
				charge(total)
			}
		}
	}
}
