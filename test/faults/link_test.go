package faults

import (
	"context"
	"io"
	"net"
	"os"
	"path/filepath"
	"sync/atomic"

	"porta/test/rig"
)

const postgresSocket = ".s.PGSQL.5432"

// A link carries connections to PostgreSQL. Cut, it drops every byte and tells neither
// end. A connection that has lost a byte stays silent for good, as behind a firewall that forgot it.
type link struct {
	dir string // Of its socket.
	cut atomic.Bool
}

func newLink(w *rig.World, to string) *link {
	l := &link{dir: filepath.Join(w.Dir, "link")}
	w.Must(os.Mkdir(l.dir, 0o700))
	listener, err := net.Listen("unix", filepath.Join(l.dir, postgresSocket))
	w.Must(err)
	context.AfterFunc(w.Context(), func() { listener.Close() })
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			go l.carry(w.Context(), near, filepath.Join(to, postgresSocket))
		}
	}()
	return l
}

func (l *link) carry(ctx context.Context, near net.Conn, to string) {
	defer near.Close()
	far, err := net.Dial("unix", to)
	if err != nil {
		return
	}
	defer far.Close()
	var lost atomic.Bool
	ended := make(chan struct{}, 2)
	for from, to := range map[net.Conn]net.Conn{near: far, far: near} {
		go func() {
			_, _ = io.Copy(writerFunc(func(p []byte) (int, error) {
				if l.cut.Load() || lost.Load() {
					lost.Store(true)
					return len(p), nil
				}
				return to.Write(p)
			}), from)
			if !l.cut.Load() && !lost.Load() {
				ended <- struct{}{}
			}
		}()
	}
	select {
	case <-ended:
	case <-ctx.Done():
	}
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }
