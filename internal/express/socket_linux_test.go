package express_test

import (
	"errors"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"porta/internal/express"
)

func connected(t *testing.T) (own, peer *net.TCPConn) {
	t.Helper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	if own, err = net.DialTCP("tcp", nil, listener.Addr().(*net.TCPAddr)); err == nil {
		peer, err = listener.AcceptTCP()
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = errors.Join(own.Close(), peer.Close()) })
	_ = own.SetDeadline(time.Now().Add(time.Minute))
	return own, peer
}

func TestAskSendsAllAndAwaitsTheAnswer(t *testing.T) {
	for _, size := range []int{1, 8 << 20} { // The second is more than the kernel buffers.
		own, peer := connected(t)
		body, heard := strings.Repeat("b", size), make([]byte, len("head")+size)
		go func() {
			_, _ = io.ReadFull(peer, heard)
			_, _ = peer.Write(heard[:len("headb")])
			_ = peer.CloseWrite()
		}()
		socket := express.NewSocket(own)
		if err := socket.Ask(append(make([]byte, 0, express.Room), "head"...), []byte(body)); err != nil {
			t.Fatal(err)
		}
		if answer, err := io.ReadAll(socket); string(answer) != "headb" || err != nil {
			t.Errorf("of %d bytes: %q, %v", size, answer, err)
		}
	}
}

func TestAskSendsNothingToAPeerThatHasActedFirst(t *testing.T) {
	for name, act := range map[string]func(*net.TCPConn){
		"spoken":  func(peer *net.TCPConn) { _, _ = peer.Write([]byte("go away")) },
		"hung up": func(peer *net.TCPConn) { _ = peer.CloseWrite() },
	} {
		own, peer := connected(t)
		socket, read := express.NewSocket(own), make(chan struct{})
		go func() { // So that the poller has already told of the peer's act, and will not again.
			defer close(read)
			_, _ = socket.Read(make([]byte, 1))
		}()
		act(peer)
		<-read
		if err := socket.Ask([]byte("head"), nil); !errors.Is(err, express.ErrNotIdle) {
			t.Errorf("%s: %v", name, err)
		}
		_ = own.CloseWrite()
		if heard, _ := io.ReadAll(peer); len(heard) > 0 {
			t.Errorf("%s: it was sent %q", name, heard)
		}
	}
}
