package front

import (
	"context"
	"sync"

	"porta/internal/mcp"
)

func (s *service) Watch(ctx context.Context, interest mcp.Interest, ready func(), notify func(string, mcp.Object)) {
	news := news{arrived: make(chan struct{}, 1), pending: map[string]*mcp.Message{}}
	toolsChanged := func() {
		if interest.Tools {
			news.add(&mcp.Message{Method: "notifications/tools/list_changed"})
		}
	}
	s.waiters.watch(ctx, s.party, toolsChanged)
	ready = sync.OnceFunc(ready)
	for ctx.Err() == nil {
		reloaded := s.caller.Changed()
		current, stop := context.WithCancel(ctx)
		s.watchServers(current, interest, news.add)
		ready()
		news.deliver(ctx, reloaded, notify)
		stop()
		toolsChanged()
	}
}

func (s *service) watchServers(ctx context.Context, interest mcp.Interest, tell func(*mcp.Message)) {
	o := s.offer()
	watch := func(servers []string, interest mcp.Interest) {
		for _, name := range servers {
			o.server(name).Watch(ctx, interest, tell)
		}
	}
	watch(toolServers(o.box.List(s.profile)), mcp.Interest{Tools: interest.Tools})
	watch(o.Prompts, mcp.Interest{Prompts: interest.Prompts})
	watch(o.Resources, mcp.Interest{Resources: interest.Resources, URIs: interest.URIs})
}

// news holds each kind of change once, so that a client that is slow to read holds up nobody.
type news struct {
	arrived chan struct{}
	mu      sync.Mutex
	pending map[string]*mcp.Message
}

func (n *news) add(m *mcp.Message) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.pending[m.Method+m.Params.Text("uri")] = m
	select {
	case n.arrived <- struct{}{}:
	default:
	}
}

func (n *news) deliver(ctx context.Context, until <-chan struct{}, notify func(string, mcp.Object)) {
	for {
		select {
		case <-n.arrived:
		case <-until:
			return
		case <-ctx.Done():
			return
		}
		n.mu.Lock()
		batch := n.pending
		n.pending = map[string]*mcp.Message{}
		n.mu.Unlock()
		for _, m := range batch {
			notify(m.Method, m.Params)
		}
	}
}
