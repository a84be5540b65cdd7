package run

import (
	"context"
	"net"
)

// server answers, from outside the walls, on a listener inside them. It returns
// when the listener is closed and its work is done; ctx ends with the command.
type server struct {
	unix  bool
	serve func(ctx context.Context, listener net.Listener)
}

// serveTCP has serve answer at a loopback address inside the run.
func (r *run) serveTCP(address string, serve func(context.Context, net.Listener)) {
	r.spec.TCP = append(r.spec.TCP, address)
	r.servers = append(r.servers, server{serve: serve})
}

// serveUnix has serve answer at a socket inside the run.
func (r *run) serveUnix(path string, serve func(context.Context, net.Listener)) {
	r.spec.Unix = append(r.spec.Unix, path)
	r.servers = append(r.servers, server{unix: true, serve: serve})
}

// afterServing is atEnd for what a server uses, which must stop before the last checkpoint.
func (r *run) afterServing(ending func(context.Context) error) {
	r.serverEndings = append(r.serverEndings, ending)
}

func (r *run) buildAndServe(ctx context.Context) error {
	listeners, err := r.finishWalls()
	if err != nil {
		return err
	}
	for _, s := range r.servers {
		queue := &listeners.TCP
		if s.unix {
			queue = &listeners.Unix
		}
		listener := (*queue)[0]
		*queue = (*queue)[1:]
		r.serving.Go(func() { s.serve(ctx, listener) })
	}
	return nil
}
