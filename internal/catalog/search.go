package catalog

import (
	"context"
	"fmt"
	"sync"

	"github.com/go-json-experiment/json"

	"porta/internal/config"
	"porta/internal/door"
	"porta/internal/library"
	"porta/internal/request"
	"porta/internal/store"
)

// search is the toolbox.Backend of the built-in tool. It reads the collections of the caller's profile.
type search struct {
	db  *store.DB
	cfg *config.Config

	mu      sync.Mutex
	library *library.Library
	opened  *store.DB
}

func (*search) Describe(request.Call) (request.Plan, error) { return request.Plan{}, nil }

func (*search) Prepare(context.Context) error { return nil }

func (s *search) Execute(ctx context.Context, r *request.Request) ([]byte, error) {
	l, err := s.open(ctx)
	if err != nil {
		return nil, err
	}
	query, _ := r.Values["query"].(string)
	results, err := l.Search(ctx, s.cfg.Readable(r.Caller.Profile), query)
	if err != nil {
		return nil, err
	}
	return json.Marshal(map[string][]library.Result{"results": results}) // Unlike encoding/json, it leaves <, > and & readable.
}

// open finds the documents. They are in the gateway's database, which a run does not otherwise use.
func (s *search) open(ctx context.Context) (l *library.Library, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.library != nil {
		return s.library, nil
	}
	if address := s.cfg.Serve.Database; address != "" && !s.db.Shared() {
		if s.opened, err = store.OpenPostgres(ctx, string(address)); err != nil {
			return nil, fmt.Errorf("the documents' database is %w", door.ErrUnavailable) // The cause would tell the agent its address.
		}
		s.opened.Settings, s.db = s.db.Settings, s.opened
	}
	s.library = library.New(s.db, s.cfg)
	return s.library, nil
}

func (s *search) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.opened != nil {
		_ = s.opened.Close() // Whatever it wrote is already durable.
	}
}
