package sandbox

import (
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// bulk is how much a command must have read before its input is read ahead of it.
const bulk = 1 << 20

// feed copies the owner's input into pipe, and closes that.
func (s *stdio) feed(pipe *os.File) {
	file, ok := s.in.(*os.File)
	if !ok {
		go func() { // a read that cannot be interrupted must not hold up the end
			_, _ = io.Copy(pipe, s.in) // either side's error is the end of input
			pipe.Close()
		}()
		return
	}
	f := feeder{quit: s.quit, from: int(file.Fd()), to: int(pipe.Fd())}
	s.relays.Go(func() {
		defer pipe.Close()
		if unix.SetNonblock(f.to, true) == nil && f.trickle() {
			f.pour()
		}
	})
}

type feeder struct {
	quit     *latch
	from, to int
}

// trickle takes from a file or a pipe only what the command reads, so that a shell
// loop around porta keeps the rest. It reports whether the command wants bulk.
func (f feeder) trickle() bool {
	// With room for one page, the pipe is writable exactly when it is empty.
	page := make([]byte, os.Getpagesize())
	if _, err := unix.FcntlInt(uintptr(f.to), unix.F_SETPIPE_SZ, len(page)); err != nil {
		return true
	}
	peek := fileType(f.from) == unix.S_IFIFO
	for total := 0; total < bulk; {
		if !f.quit.await(f.from, unix.POLLIN) {
			return false
		}
		n, err := f.offer(page, peek)
		if again(err) {
			continue
		} else if err != nil || n == 0 {
			return false
		}
		f.quit.await(f.to, unix.POLLOUT)
		unread, _ := unix.IoctlGetInt(f.to, unix.TIOCINQ)
		if unread = min(unread, n); peek {
			_, _ = unix.Read(f.from, page[:n-unread]) // known to be there
		} else {
			f.giveBack(unread)
		}
		if total += n; unread > 0 {
			return false
		}
	}
	return true
}

// offer puts the next page of input into the empty pipe.
func (f feeder) offer(page []byte, peek bool) (int, error) {
	if !f.quit.await(f.to, unix.POLLOUT) {
		return 0, nil
	}
	if peek {
		n, err := unix.Tee(f.from, f.to, len(page), unix.SPLICE_F_NONBLOCK)
		return int(n), err
	}
	n, err := unix.Read(f.from, page)
	if err == nil && !f.quit.write(f.to, page[:n]) {
		f.giveBack(n)
		return 0, nil
	}
	return n, err
}

func (f feeder) giveBack(n int) {
	_, _ = unix.Seek(f.from, -int64(n), io.SeekCurrent) // only a file can take it
}

func (f feeder) pour() {
	buffer := make([]byte, 256<<10)
	_, _ = unix.FcntlInt(uintptr(f.to), unix.F_SETPIPE_SZ, len(buffer)) // a small pipe is only slower
	for f.quit.await(f.from, unix.POLLIN) {
		if n, err := unix.Read(f.from, buffer); !again(err) && (n <= 0 || !f.quit.write(f.to, buffer[:n])) {
			return
		}
	}
}
