package signin

import (
	"net"
	"net/http"
	"net/netip"
	"os"
	"strconv"
	"syscall"
	"testing"
)

func TestTheKernelNamesWhoHoldsAConnection(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	conn, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	user := os.Geteuid()
	raw, _ := conn.(*net.TCPConn).SyscallConn()
	_ = raw.Control(func(fd uintptr) {
		if syscall.Fchown(int(fd), 4321, -1) == nil { // Root's zero could come from any field.
			user = 4321
		}
	})
	from, to := conn.LocalAddr().(*net.TCPAddr).AddrPort(), conn.RemoteAddr().(*net.TCPAddr).AddrPort()
	for from, want := range map[netip.AddrPort]string{from: strconv.Itoa(user), netip.MustParseAddrPort("192.0.2.1:1"): ""} {
		if got, err := userOf(from, to); got != want || err != nil {
			t.Errorf("%s is held by %q, want %q: %v", from, got, want, err)
		}
	}
}

func TestACookieIsNoGoodToAnotherUserOfTheMachine(t *testing.T) {
	eachSite(t, func(s *site) {
		s.user = "1000"
		v := s.visitor().enrol(s.link(""))
		s.user = "1001"
		v.wants(v.do("GET", "/account"), http.StatusSeeOther, "")
		s.user = "1000"
		v.wants(v.do("GET", "/account"), http.StatusOK, "")
	})
}
