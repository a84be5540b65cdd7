//go:build !linux

package express

import "net"

// A Socket reads and writes a TCP connection. One goroutine may read while another sends.
type Socket struct{ conn *net.TCPConn }

// NewSocket leaves deadlines and closing to conn.
func NewSocket(conn *net.TCPConn) *Socket { return &Socket{conn} }

func (s *Socket) Read(p []byte) (int, error) { return s.conn.Read(p) }

// Send writes head and then body.
func (s *Socket) Send(head, body []byte) error {
	_, err := (&net.Buffers{head, body}).WriteTo(s.conn)
	return err
}

// CanLook says whether Quiet can ever hold.
const CanLook = false

// Quiet cannot tell on this system.
func (*Socket) Quiet() bool { return false }

// Ask is Send.
func (s *Socket) Ask(head, body []byte) error { return s.Send(head, body) }
