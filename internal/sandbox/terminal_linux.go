package sandbox

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// A terminal joins the owner's terminal to the run's own.
type terminal struct {
	keyboard *os.File // nil if stdin is not a terminal
	screen   *os.File
	shared   bool     // stdout goes elsewhere, perhaps to a program that also writes to the screen
	master   *os.File // of the run's terminal

	mu       sync.Mutex
	saved    *unix.Termios // the owner's settings, while the keyboard is raw
	lastKeys atomic.Int64  // Unix nanoseconds
}

// newTerminal takes, by descriptor, the streams that are terminals.
func newTerminal(streams [3]*os.File) *terminal {
	screen := cmp.Or(streams[1], streams[2], streams[0])
	if screen == nil {
		return nil
	}
	return &terminal{keyboard: streams[0], screen: screen, shared: streams[0] == nil || streams[1] == nil}
}

func (t *terminal) open(quit *latch, relays *sync.WaitGroup) error {
	master, screen := int(t.master.Fd()), int(t.screen.Fd())
	settings, err := unix.IoctlGetTermios(screen, unix.TCGETS)
	if err != nil {
		return fmt.Errorf("read the terminal's settings: %w", err)
	}
	// Line ends are translated once: outside if the screen is not ours alone.
	if t.shared = t.shared || !inForeground(screen); t.shared {
		settings.Oflag &^= unix.OPOST
	}
	if err := cmp.Or(unix.IoctlSetTermios(master, unix.TCSETS, settings), unix.SetNonblock(master, true)); err != nil {
		return fmt.Errorf("set up the run's terminal: %w", err)
	}
	t.resize()
	relays.Go(func() { t.show(master, screen) })
	if t.keyboard != nil {
		t.seize()
		relays.Go(func() { t.listen(master, quit) })
	}
	return nil
}

// show copies to the screen until the run's side of the terminal is closed. If
// the screen goes away it reads on, so that the command is not left blocked.
func (t *terminal) show(master, screen int) {
	var to io.Writer = descriptor(screen)
	buffer := make([]byte, 32<<10)
	for {
		switch n, err := unix.Read(master, buffer); {
		case again(err):
			_, _ = unix.Poll([]unix.PollFd{{Fd: int32(master), Events: unix.POLLIN}}, -1) // the next read tells
		case err != nil || n == 0:
			return
		default:
			if _, err := to.Write(buffer[:n]); err != nil {
				to = io.Discard
			}
		}
	}
}

// listen passes keys on while porta is the terminal's foreground job.
func (t *terminal) listen(master int, quit *latch) {
	const backgroundPoll = 100 // ms; a shell's fg sends a running job no signal
	keyboard := int(t.keyboard.Fd())
	buffer := make([]byte, 4096)
	for {
		if !t.seize() {
			if !quit.poll(-1, 0, backgroundPoll) {
				return
			}
			continue
		}
		if !quit.poll(keyboard, unix.POLLIN, backgroundPoll) {
			return
		}
		if waiting, err := unix.IoctlGetInt(keyboard, unix.TIOCINQ); err != nil {
			return
		} else if waiting == 0 || !inForeground(keyboard) {
			continue
		}
		n, _ := unix.Read(keyboard, buffer)
		t.lastKeys.Store(time.Now().UnixNano())
		if !quit.write(master, buffer[:max(n, 0)]) {
			return
		}
	}
}

func (t *terminal) justTyped() bool {
	return t != nil && time.Since(time.Unix(0, t.lastKeys.Load())) < 3*time.Second
}

// inForeground also holds for a terminal that is not this process's controlling one.
func inForeground(fd int) bool {
	group, err := unix.IoctlGetUint32(fd, unix.TIOCGPGRP)
	return err != nil || group == 0 || int(group) == unix.Getpgrp()
}

// seize makes the keyboard raw, if porta is in the foreground, and reports whether it is.
func (t *terminal) seize() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.keyboard == nil || !inForeground(int(t.keyboard.Fd())) {
		return false
	}
	if t.saved != nil {
		return true
	}
	keyboard := int(t.keyboard.Fd())
	saved, err := unix.IoctlGetTermios(keyboard, unix.TCGETS)
	if err != nil {
		return false
	}
	raw := *saved
	raw.Iflag &^= unix.IGNBRK | unix.BRKINT | unix.PARMRK | unix.ISTRIP | unix.INLCR | unix.IGNCR | unix.ICRNL | unix.IXON
	raw.Lflag &^= unix.ECHO | unix.ECHONL | unix.ICANON | unix.ISIG | unix.IEXTEN
	raw.Cc[unix.VMIN], raw.Cc[unix.VTIME] = 1, 0
	if !t.shared {
		raw.Oflag &^= unix.OPOST
	}
	if unix.IoctlSetTermios(keyboard, unix.TCSETS, &raw) != nil {
		return false
	}
	t.saved = saved
	t.resize()
	return true
}

// handBack restores the owner's settings and keeps them until takeAgain is called.
func (t *terminal) handBack() (takeAgain func()) {
	t.mu.Lock()
	t.restore()
	return func() {
		t.mu.Unlock()
		t.seize()
	}
}

func (t *terminal) restore() {
	if t.saved != nil && inForeground(int(t.keyboard.Fd())) {
		_ = unix.IoctlSetTermios(int(t.keyboard.Fd()), unix.TCSETSW, t.saved) // fails only if it has hung up
	}
	t.saved = nil
}

func (t *terminal) resize() {
	size, err := unix.IoctlGetWinsize(int(t.screen.Fd()), unix.TIOCGWINSZ)
	if master, closed := t.master.SyscallConn(); err == nil && closed == nil {
		_ = master.Control(func(fd uintptr) { _ = unix.IoctlSetWinsize(int(fd), unix.TIOCSWINSZ, size) }) // the run may have ended
	}
}

func (t *terminal) close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.restore()
	t.keyboard = nil // so that a suspension which ends after the run does not seize it
	t.master.Close()
}
