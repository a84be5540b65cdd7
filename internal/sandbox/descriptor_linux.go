package sandbox

import (
	"errors"

	"golang.org/x/sys/unix"
)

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
		switch n, err := unix.Write(int(d), p[done:]); {
		case err == nil:
			done += n
		case again(err):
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
		if _, err := unix.Poll(fds, timeout); !again(err) {
			return err == nil && fds[0].Revents == 0
		}
	}
}

// write writes all of p to the non-blocking fd, and reports false if that breaks or the latch is set first.
func (l *latch) write(fd int, p []byte) bool {
	for len(p) > 0 && l.await(fd, unix.POLLOUT) {
		n, err := unix.Write(fd, p)
		if err != nil && !again(err) {
			return false
		}
		p = p[max(n, 0):]
	}
	return len(p) == 0
}

func again(err error) bool { return errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EINTR) }
