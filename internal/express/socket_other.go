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

// CanAsk says whether Ask can tell that a connection is not idle.
const CanAsk = false

// Ask is Send.
func (s *Socket) Ask(head, body []byte) error { return s.Send(head, body) }
