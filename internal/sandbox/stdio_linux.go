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

// feed copies the owner's input into pipe. Of a file or a pipe it takes only what
// the command reads, so that a shell loop around porta keeps the rest.
func (s *stdio) feed(pipe *os.File) {
	file, ok := s.in.(*os.File)
	if !ok {
		go func() { // a read that cannot be interrupted must not hold up the end
			_, _ = io.Copy(pipe, s.in) // either side's error is the end of input
			pipe.Close()
		}()
		return
	}
	s.relays.Go(func() {
		defer pipe.Close()
		from, to := int(file.Fd()), int(pipe.Fd())
		// With room for one page, the pipe is writable exactly when it is empty.
		buffer := make([]byte, os.Getpagesize())
		if _, err := unix.FcntlInt(uintptr(to), unix.F_SETPIPE_SZ, len(buffer)); err != nil || unix.SetNonblock(to, true) != nil {
			return
		}
		peeks := fileType(from) == unix.S_IFIFO
		for more := true; more && s.quit.await(from, unix.POLLIN); {
			n, err := offer(from, to, buffer, peeks)
			if err == unix.EAGAIN || err == unix.EINTR {
				more = s.quit.await(to, unix.POLLOUT)
				continue
			} else if err != nil || n == 0 {
				return
			}
			more = s.quit.await(to, unix.POLLOUT)
			unread, _ := unix.IoctlGetInt(to, unix.TIOCINQ)
			if unread = min(unread, n); peeks {
				_, _ = unix.Read(from, buffer[:n-unread]) // known to be there
			} else if unread > 0 {
				_, _ = unix.Seek(from, -int64(unread), io.SeekCurrent) // only a file can take it back
			}
			more = more && unread == 0
		}
	})
}

// offer puts the next page of from into the empty pipe to.
func offer(from, to int, buffer []byte, peek bool) (int, error) {
	if peek {
		n, err := unix.Tee(from, to, len(buffer), unix.SPLICE_F_NONBLOCK)
		return int(n), err
	}
	n, err := unix.Read(from, buffer)
	if err != nil || n == 0 {
		return 0, err
	}
	if _, err := unix.Write(to, buffer[:n]); err != nil {
		_, _ = unix.Seek(from, -int64(n), io.SeekCurrent) // as in feed
		return 0, unix.EPIPE
	}
	return n, nil
}

func fileType(fd int) uint32 {
	var st unix.Stat_t
	_ = unix.Fstat(fd, &st) // an error leaves no type
	return st.Mode & unix.S_IFMT
}

// A descriptor is written to directly: an os.File would end the process when its
// stdout is a broken pipe, and give up on one that someone made non-blocking.
type descriptor int

func (d descriptor) Write(p []byte) (int, error) {
	for done := 0; done < len(p); {
		switch n, err := unix.Write(int(d), p[done:]); err {
		case nil:
			done += n
		case unix.EAGAIN, unix.EINTR:
			_, _ = unix.Poll([]unix.PollFd{{Fd: int32(d), Events: unix.POLLOUT}}, -1) // the next write tells
		default:
			return done, err
		}
	}
	return len(p), nil
}

// A latch interrupts waits on descriptors whose flags are not ours to change.
type latch struct{ fd int }

func newLatch() (*latch, error) {
	fd, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	return &latch{fd}, nil
}

func (l *latch) set()   { _, _ = unix.Write(l.fd, []byte{1, 7: 0}) } // an eventfd takes any eight bytes but all ones
func (l *latch) close() { unix.Close(l.fd) }

// await waits until fd is ready for events, and reports false if the latch was set first.
func (l *latch) await(fd int, events int16) bool {
	return l.poll(fd, events, -1)
}

// poll is await with a timeout in milliseconds, after which it reports true.
func (l *latch) poll(fd int, events int16, timeout int) bool {
	fds := []unix.PollFd{{Fd: int32(l.fd), Events: unix.POLLIN}, {Fd: int32(fd), Events: events}}
	for {
		if _, err := unix.Poll(fds, timeout); err != unix.EINTR {
			return err == nil && fds[0].Revents == 0
		}
	}
}
