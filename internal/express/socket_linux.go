package express

import (
	"cmp"
	"io"
	"net"
	"syscall"
	"unsafe"
)

// A Socket reads and writes a TCP connection without telling Go's scheduler of each system
// call. None of them blocks, but a write that wakes its peer looks as if it did, and the
// scheduler would then move the goroutine's work to another thread.
// One goroutine may read while another sends.
type Socket struct {
	conn    *net.TCPConn
	raw     syscall.RawConn
	in, out transfer
	spare   [1]byte
}

// A transfer is one direction's system call. Its attempt is bound once, and so allocates nothing.
type transfer struct {
	trap    uintptr
	data    []byte
	done    uintptr
	errno   syscall.Errno
	attempt func(fd uintptr) bool
}

func (t *transfer) try(fd uintptr) (finished bool) {
	for t.errno = syscall.EINTR; t.errno == syscall.EINTR; {
		t.done, _, t.errno = syscall.RawSyscall(t.trap, fd, uintptr(unsafe.Pointer(unsafe.SliceData(t.data))), uintptr(len(t.data)))
	}
	return t.errno != syscall.EAGAIN
}

func (t *transfer) move(data []byte, whenReady func(func(uintptr) bool) error) (int, error) {
	t.data = data
	err := whenReady(t.attempt)
	switch t.data = nil; {
	case err != nil:
		return 0, err
	case t.errno != 0:
		return 0, t.errno
	}
	return int(t.done), nil
}

// NewSocket leaves deadlines and closing to conn.
func NewSocket(conn *net.TCPConn) *Socket {
	s := &Socket{conn: conn, in: transfer{trap: syscall.SYS_READ}, out: transfer{trap: syscall.SYS_WRITE}}
	s.raw, _ = conn.SyscallConn() // It fails only for a nil connection.
	s.in.attempt, s.out.attempt = s.in.try, s.out.try
	return s
}

func (s *Socket) Read(p []byte) (int, error) {
	n, err := s.in.move(p, s.raw.Read)
	if n == 0 && err == nil && len(p) > 0 {
		return 0, io.EOF
	}
	return n, err
}

// Send writes head and then body. It may use the room after head.
func (s *Socket) Send(head, body []byte) error {
	if len(head)+len(body) > cap(head) {
		_, err := (&net.Buffers{head, body}).WriteTo(s.conn)
		return err
	}
	for head = append(head, body...); len(head) > 0; {
		n, err := s.out.move(head, s.raw.Write)
		if err != nil {
			return err
		}
		head = head[n:]
	}
	return nil
}

// CanAsk says whether Ask can tell that a connection is not idle.
const CanAsk = true

// Ask is Send on an idle connection, and fails with ErrNotIdle on another. It returns
// once there is something to read, which spares a read that would find nothing.
func (s *Socket) Ask(head, body []byte) (err error) {
	sent := false
	// Read waits only for what comes after it has begun, so whatever came before must be looked for within it.
	waitErr := s.raw.Read(func(fd uintptr) (done bool) {
		if sent {
			return true
		}
		if s.in.data = s.spare[:]; s.in.try(fd) {
			err = ErrNotIdle
		} else {
			sent, err = true, s.Send(head, body)
		}
		return err != nil
	})
	return cmp.Or(err, waitErr)
}
