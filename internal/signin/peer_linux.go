package signin

import (
	"encoding/binary"
	"errors"
	"net/netip"
	"strconv"

	"golang.org/x/sys/unix"
)

// socketQuery is a netlink message with an inet_diag_req_v2: see sock_diag(7).
type socketQuery struct {
	unix.NlMsghdr
	Family, Protocol uint8
	_                [2]byte
	States           uint32
	socketID
}

// socketAnswer is one with an inet_diag_msg.
type socketAnswer struct {
	unix.NlMsghdr
	_ [4]byte
	socketID
	_           [3]uint32
	User, Inode uint32
}

type socketID struct {
	FromPort, ToPort [2]byte
	From, To         [16]byte
	Interface        uint32
	Cookie           uint64
}

// userOf returns who holds this machine's end of a TCP connection, or "" if the kernel knows of no such socket.
func userOf(from, to netip.AddrPort) (string, error) {
	const everything = ^uint64(0)
	q := socketQuery{Family: unix.AF_INET6, Protocol: unix.IPPROTO_TCP, socketID: socketID{Cookie: everything}}
	q.NlMsghdr = unix.NlMsghdr{Len: uint32(binary.Size(q)), Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST}
	if from.Addr().Is4() {
		q.Family = unix.AF_INET
	}
	binary.BigEndian.PutUint16(q.FromPort[:], from.Port())
	binary.BigEndian.PutUint16(q.ToPort[:], to.Port())
	copy(q.From[:], from.Addr().AsSlice())
	copy(q.To[:], to.Addr().Unmap().AsSlice())
	message, _ := binary.Append(nil, binary.NativeEndian, q) // Its size is fixed.

	kernel, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if errors.Is(err, unix.EAFNOSUPPORT) || errors.Is(err, unix.EPROTONOSUPPORT) { // As under a unit's RestrictAddressFamilies.
		return "", nil
	} else if err != nil {
		return "", err
	}
	defer unix.Close(kernel)
	if _, err := unix.Write(kernel, message); err != nil {
		return "", err
	}
	var answer socketAnswer
	reply := make([]byte, binary.Size(answer))
	if _, err := unix.Read(kernel, reply); err != nil {
		return "", err
	}
	if _, err := binary.Decode(reply, binary.NativeEndian, &answer); err != nil || answer.Type != unix.SOCK_DIAG_BY_FAMILY {
		return "", err
	}
	return strconv.FormatUint(uint64(answer.User), 10), nil
}
