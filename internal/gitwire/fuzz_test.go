package gitwire

import (
	"bufio"
	"bytes"
	"io"
	"net"
	"reflect"
	"testing"
)

// recorder is a connection that keeps what is written to it.
type recorder struct {
	net.Conn
	sent []byte
}

func (r *recorder) Write(p []byte) (int, error) {
	r.sent = append(r.sent, p...)
	return len(p), nil
}

func sendPush(tb testing.TB, updates Updates, pack []byte) []byte {
	wire := new(recorder)
	c := newConn(wire)
	if err := Send(c, updates); err != nil {
		tb.Skip(err) // Escapes can make it longer than a frame.
	}
	c.Note("counting objects")
	if err := c.SendStream(func(w io.Writer) error { _, err := w.Write(pack); return err }); err != nil {
		tb.Fatal(err)
	}
	return wire.sent
}

func receivePush(t *testing.T, wire []byte) (updates Updates, pack []byte, err error) {
	c := &Conn{Notes: io.Discard, in: bufio.NewReader(bytes.NewReader(wire))}
	if updates, err = Receive[Updates](c); err == nil {
		pack, err = io.ReadAll(c.Stream())
	}
	if len(c.body) > maxFrame {
		t.Fatalf("%d bytes were held", len(c.body))
	}
	return updates, pack, err
}

// FuzzPushStream holds that a push which is read can be sent on unchanged, and that one cut short is never taken for whole.
func FuzzPushStream(f *testing.F) {
	f.Add(sendPush(f, Updates{Refs: []Update{{Ref: "refs/heads/main", New: "0a", Force: true}}, LFS: true}, []byte("PACK\x00")), uint(9))
	f.Add([]byte("\x01\xff\xff\xff\xff"), uint(0))
	f.Add([]byte("\x04\x00\x00\x00\x02{}"), uint(0))
	f.Fuzz(func(t *testing.T, wire []byte, cut uint) {
		updates, pack, err := receivePush(t, wire)
		if err != nil {
			return
		}
		wire = sendPush(t, updates, pack)
		if again, same, err := receivePush(t, wire); err != nil || !reflect.DeepEqual(again, updates) || !bytes.Equal(same, pack) {
			t.Fatalf("%+v with %q came back as %+v with %q, %v", updates, pack, again, same, err)
		}
		if _, part, err := receivePush(t, wire[:cut%uint(len(wire))]); err == nil || !bytes.HasPrefix(pack, part) {
			t.Fatalf("a part of the push was read as %q, %v", part, err)
		}
	})
}
