package sandbox

import (
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// maxFiles is how many descriptors the kernel passes at once.
const maxFiles = 253

// headerSize is that of the length before each message. Its files come with it.
const headerSize = 4

// A wire carries messages and open files. Any goroutine may send; one receives.
type wire struct {
	conn    *net.UnixConn
	sending sync.Mutex
}

// newWire takes over the socket.
func newWire(socket *os.File) (*wire, error) {
	defer socket.Close()
	conn, err := net.FileConn(socket)
	if err != nil {
		return nil, err
	}
	return &wire{conn: conn.(*net.UnixConn)}, nil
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
	n, _, err := w.conn.WriteMsgUnix(c.data, rights, nil)
	if err == nil && n < len(c.data) {
		_, err = w.conn.Write(c.data[n:])
	}
	return err
}

func (w *wire) receive() (m message, err error) {
	header, rights := make([]byte, headerSize), make([]byte, unix.CmsgSpace(4*maxFiles))
	n, size, flags, _, err := w.conn.ReadMsgUnix(header, rights)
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
