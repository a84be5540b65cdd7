package upstream

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync"
	"time"

	"porta/internal/clock"
	"porta/internal/mcp"
)

const (
	toolsChanged     = "notifications/tools/list_changed"
	promptsChanged   = "notifications/prompts/list_changed"
	resourcesChanged = "notifications/resources/list_changed"
	resourceUpdated  = "notifications/resources/updated"
)

type watcher struct {
	interest mcp.Interest
	tell     func(*mcp.Message)
}

// Watch has tell hear of changes until ctx ends. It must not block.
func (s *Server) Watch(ctx context.Context, interest mcp.Interest, tell func(*mcp.Message)) {
	w := &watcher{interest, tell}
	s.mu.Lock()
	if s.watchers == nil {
		s.watchers = map[*watcher]bool{}
	}
	s.watchers[w] = true
	s.mu.Unlock()
	context.AfterFunc(ctx, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.watchers, w)
	})
	if len(interest.URIs) > 0 {
		go s.subscribe(ctx, interest.URIs)
	} else if s.current.Load() == nil {
		s.try() // Only a session hears of changes.
	}
}

// changed takes a server's word that something has changed. No other word of it is passed on.
func (s *Server) changed(m *mcp.Message) {
	switch m.Method {
	case toolsChanged:
		s.changes.Add(1)
		s.announce(&mcp.Message{Method: m.Method})
	case promptsChanged, resourcesChanged:
		s.announce(&mcp.Message{Method: m.Method})
	case resourceUpdated:
		s.announce(&mcp.Message{Method: m.Method, Params: m.Params.Only("uri")})
	}
}

func (s *Server) announce(m *mcp.Message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for w := range s.watchers {
		if i := w.interest; m.Method == toolsChanged && i.Tools || m.Method == promptsChanged && i.Prompts ||
			m.Method == resourcesChanged && i.Resources || m.Method == resourceUpdated && slices.Contains(i.URIs, m.Params.Text("uri")) {
			w.tell(m)
		}
	}
}

// errNoStream says that a server has nothing to say between requests.
var errNoStream = errors.New("it has no stream")

// persist calls try again whenever it returns, less and less often, until ctx ends or there is no stream.
func persist(ctx context.Context, try func() error) {
	for pause := shortPatience; ; pause = min(2*pause, maxViewAge) {
		started := time.Now()
		if err := try(); errors.Is(err, errNoStream) || errors.As(err, new(*mcp.Error)) {
			return
		}
		if time.Since(started) > pause {
			pause = shortPatience
		}
		if clock.Sleep(ctx, pause) != nil {
			return
		}
	}
}

// listen hears of changes to the server's lists for the session's life.
func (s *session) listen() {
	persist(s.life, func() error {
		if !s.stateless() {
			return s.link.listen(s.life)
		}
		changes := func(of string) bool { return string(s.capabilities.Object(of).Get("listChanged")) == "true" }
		return s.listenFor(s.life, mcp.Interest{Tools: changes("tools"), Prompts: changes("prompts"), Resources: changes("resources")})
	})
}

func (s *session) listenFor(ctx context.Context, interest mcp.Interest) error {
	wanted, err := json.Marshal(interest)
	if err != nil || string(wanted) == "{}" {
		return errNoStream
	}
	_, err = s.round(ctx, nobody{}, listenMethod, mcp.Object{{Name: "notifications", Value: wanted}}, nil)
	return err
}

const listenMethod = "subscriptions/listen"

// subscribe keeps each session with the server subscribed to some resources, until ctx ends.
func (s *Server) subscribe(ctx context.Context, uris []string) {
	persist(ctx, func() error {
		current, err := s.look(ctx, forCalls)
		if err != nil {
			return errSessionGone
		}
		if current.session.stateless() {
			return current.session.listenFor(ctx, mcp.Interest{URIs: uris})
		}
		current.session.count(uris, +1, "resources/subscribe")
		defer current.session.count(uris, -1, "resources/unsubscribe")
		select {
		case <-ctx.Done():
		case <-current.session.life.Done():
		}
		return nil
	})
}

// count tells the server only of a resource's first subscriber and its last, since all share the session.
func (s *session) count(uris []string, change int, method string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	ctx, cancel := context.WithTimeout(s.life, urlPatience)
	defer cancel()
	var told sync.WaitGroup
	defer told.Wait()
	for _, uri := range uris {
		before := s.subscribed[uri]
		if s.subscribed[uri] += change; s.subscribed[uri] == 0 {
			delete(s.subscribed, uri)
		}
		if before == 0 || before+change == 0 {
			// A resource that the server will not watch is one that never changes.
			told.Go(func() { _, _ = s.request(ctx, method, mcp.Object{{Name: "uri", Value: mcp.Quote(uri)}}, nil) })
		}
	}
}
