package sandbox

import (
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// maxFiles is how many descriptors the kernel passes at once.
const maxFiles = 253

// headerSize is that of the length before each message. Its files come with it.
const headerSize = 4

// A wire carries messages and open files. Any goroutine may send; one receives.
type wire struct {
	conn    *os.File
	raw     syscall.RawConn
	sending sync.Mutex
}

// newWire takes over the socket.
func newWire(socket int) (w *wire, err error) {
	if err := unix.SetNonblock(socket, true); err != nil { // so that closing it ends a read
		return nil, err
	}
	w = &wire{conn: os.NewFile(uintptr(socket), "wire")}
	w.raw, err = w.conn.SyscallConn()
	return w, err
}

// whenReady repeats call each time the socket is ready, until it does not have to wait.
func whenReady(wait func(func(uintptr) bool) error, call func(fd int) error) (err error) {
	waitErr := wait(func(fd uintptr) bool {
		err = call(int(fd))
		return !errors.Is(err, unix.EAGAIN)
	})
	return cmp.Or(waitErr, err)
}

func (w *wire) send(m message, files ...*os.File) error {
	c := codec{data: make([]byte, headerSize)}
	m.code(&c)
	binary.NativeEndian.PutUint32(c.data, uint32(len(c.data)-headerSize))
	var rights []byte
	if len(files) > 0 {
		fds := make([]int, len(files))
		for i, f := range files {
			fds[i] = int(f.Fd())
		}
		rights = unix.UnixRights(fds...)
	}
	w.sending.Lock()
	defer w.sending.Unlock()
	var n int
	err := whenReady(w.raw.Write, func(fd int) (err error) {
		n, err = unix.SendmsgN(fd, c.data, rights, nil, unix.MSG_NOSIGNAL)
		return err
	})
	if err == nil && n < len(c.data) {
		_, err = w.conn.Write(c.data[n:])
	}
	return err
}

func (w *wire) receive() (m message, err error) {
	header, rights := make([]byte, headerSize), make([]byte, unix.CmsgSpace(4*maxFiles))
	var n, size, flags int
	err = whenReady(w.raw.Read, func(fd int) (err error) {
		n, size, flags, _, err = unix.Recvmsg(fd, header, rights, unix.MSG_CMSG_CLOEXEC)
		return err
	})
	switch {
	case err != nil:
		return m, err
	case n < headerSize:
		return m, io.ErrUnexpectedEOF
	case flags&unix.MSG_CTRUNC != 0:
		return m, errors.New("too many open files")
	}
	c := codec{reading: true, data: make([]byte, binary.NativeEndian.Uint32(header))}
	if _, err := io.ReadFull(w.conn, c.data); err != nil {
		return m, err
	}
	m.code(&c)
	parts, err := unix.ParseSocketControlMessage(rights[:size])
	for _, part := range parts {
		fds, _ := unix.ParseUnixRights(&part) // nothing else is ever sent
		for _, fd := range fds {
			m.files = append(m.files, os.NewFile(uintptr(fd), "sandbox"))
		}
	}
	return m, err
}

// A codec writes values to data, or reads them from it, so that one list of
// fields does for both. Both ends are the same binary. JSON would mangle paths that
// are not UTF-8, and gob's start-up would be a tenth of a short run.
type codec struct {
	reading bool
	data    []byte
}

func integer[T ~int | ~int64 | ~uintptr](c *codec, v *T) {
	if !c.reading {
		c.data = binary.AppendVarint(c.data, int64(*v))
		return
	}
	n, size := binary.Varint(c.data)
	*v, c.data = T(n), c.data[size:]
}

func boolean(c *codec, v *bool) {
	n := 0
	if *v {
		n = 1
	}
	if integer(c, &n); c.reading {
		*v = n == 1
	}
}

func text[T ~string | ~[]byte](c *codec, v *T) {
	size := len(*v)
	if integer(c, &size); c.reading {
		*v, c.data = T(c.data[:size]), c.data[size:]
	} else {
		c.data = append(c.data, *v...)
	}
}

func list[T any](c *codec, v *[]T, each func(*codec, *T)) {
	size := len(*v)
	if integer(c, &size); c.reading {
		*v = make([]T, size)
	}
	for i := range *v {
		each(c, &(*v)[i])
	}
}

func closeAll[C io.Closer](closers []C) {
	for _, c := range closers {
		c.Close()
	}
}
