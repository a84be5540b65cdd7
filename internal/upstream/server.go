package upstream

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"porta/internal/config"
	"porta/internal/mcp"
)

// Server is one [mcp.NAME] table. It is safe for many goroutines.
type Server struct {
	pool  *Pool
	name  string
	table config.Server

	current atomic.Pointer[view]
	// changes counts the times that the server has said that its tools changed.
	changes atomic.Int64

	mu       sync.Mutex
	attempt  *attempt // The latest to get a view.
	watchers map[*watcher]bool
}

// view is a live session, and the tools that it had a moment ago.
type view struct {
	session *session
	tools   map[string]*tool
	changes int64 // Server.changes, before the tools were listed.
	at      time.Time
	took    time.Duration
}

// A server need not say when its tools change, so a view is used only for so long.
// The more a listing costs, the longer: listings never take over a twentieth of the time.
const (
	forLists    = 0
	forCalls    = time.Second
	listingCost = 20
	maxViewAge  = time.Minute
)

// How long porta waits for a session and its tools.
const (
	urlPatience     = 5 * time.Second
	commandPatience = 30 * time.Second // It may install itself first.
	// shortPatience is for a server that has a view already, or has just let porta down.
	shortPatience = time.Second
	retryAfter    = 200 * time.Millisecond
)

// attempt is one try at a new view, shared by all who need one meanwhile.
type attempt struct {
	started, ended time.Time
	afterFailure   bool
	done           chan struct{}
	view           *view
	err            error
}

// Refresh brings the server's tools up to date, for a listing.
func (s *Server) Refresh(ctx context.Context) error {
	_, err := s.look(ctx, forLists)
	return err
}

// look returns a view that is no older than it need be. Its error is a *DownError.
func (s *Server) look(ctx context.Context, age time.Duration) (*view, error) {
	old := s.current.Load()
	usable := old != nil && old.session.alive() && old.changes == s.changes.Load()
	if usable && time.Since(old.at) < max(age, min(listingCost*old.took, maxViewAge)) {
		return old, nil
	}
	a := s.try()
	var impatient <-chan time.Time
	if usable || a.afterFailure {
		impatient = time.After(time.Until(a.started.Add(shortPatience)))
	}
	select {
	case <-a.done:
	case <-impatient:
	case <-ctx.Done():
		return nil, &DownError{s.name, context.Cause(ctx)}
	}
	select {
	case <-a.done:
		if a.err == nil {
			return a.view, nil
		}
		return nil, &DownError{s.name, a.err}
	default:
	}
	if usable { // It may only be busy with a call.
		return old, nil
	}
	return nil, &DownError{s.name, errors.New("it does not answer")}
}

// try returns the attempt that is under way, or has only just failed, or else starts one.
func (s *Server) try() *attempt {
	s.mu.Lock()
	defer s.mu.Unlock()
	last := s.attempt
	if last != nil && (last.ended.IsZero() || last.err != nil && time.Since(last.ended) < retryAfter) {
		return last
	}
	a := &attempt{started: time.Now(), done: make(chan struct{}), afterFailure: last != nil && errors.Is(last.err, errSilent)}
	s.attempt = a
	if a.err = s.pool.background(func() { s.finish(a) }); a.err != nil {
		close(a.done)
	}
	return a
}

var errSilent = errors.New("it did not answer in time")

func (s *Server) finish(a *attempt) {
	old := s.current.Load()
	fresh, err := s.renew(old)
	if err != nil && old != nil && !errors.Is(err, errSilent) { // It may have restarted, and listing changes nothing.
		fresh, err = s.renew(old)
	}
	if err == nil {
		s.current.Store(fresh)
	}
	s.mu.Lock()
	a.view, a.err, a.ended = fresh, err, time.Now()
	s.mu.Unlock()
	close(a.done)
	if err == nil && (old == nil && a.afterFailure || old != nil && !sameTools(old.tools, fresh.tools)) {
		s.announce(&mcp.Message{Method: toolsChanged})
	}
}

func (s *Server) renew(old *view) (fresh *view, err error) {
	patience := urlPatience
	if s.table.Command != nil {
		patience = commandPatience
	}
	ctx, cancel := context.WithTimeoutCause(s.pool.life, patience, errSilent)
	defer cancel()
	fresh = &view{changes: s.changes.Load()}
	kept := old != nil && old.session.alive()
	if kept {
		fresh.session = old.session
	} else if fresh.session, err = s.connect(ctx); err != nil {
		return nil, err
	}
	started := time.Now()
	if fresh.tools, err = s.listTools(ctx, fresh.session, old); err != nil {
		if !kept {
			fresh.session.close()
		}
		return nil, err
	}
	fresh.at = time.Now()
	if kept { // The first listing also waits for the server to start, and for the pins.
		fresh.took = fresh.at.Sub(started)
	}
	return fresh, nil
}

// Request sends a request that calls no tool, and returns its result. The server's own refusal is an *mcp.Error.
func (s *Server) Request(ctx context.Context, method string, params mcp.Object) (mcp.Object, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, time.Minute, errSilent)
	defer cancel()
	return s.request(ctx, method, params, func(*view) (json.RawMessage, error) { return nil, nil })
}

// request has check pass the view that it is about to use, and return the schema of the tool that it calls.
func (s *Server) request(ctx context.Context, method string, params mcp.Object, check func(*view) (json.RawMessage, error)) (mcp.Object, error) {
	for retried := false; ; retried = true {
		current, err := s.look(ctx, forCalls)
		if err != nil {
			return nil, err
		}
		schema, err := check(current)
		if err != nil {
			return nil, err
		}
		result, err := current.session.request(ctx, method, params, schema)
		switch {
		case err == nil || errors.As(err, new(*mcp.Error)):
			return result, err
		case errors.Is(err, errSessionGone) && !retried:
			continue // The server did not take it, so this is no second execution.
		case errors.As(err, new(unsent)):
			return nil, &DownError{s.name, err}
		case errors.As(err, new(unanswered)):
			return nil, fmt.Errorf("the MCP server %s stopped for input that it could not be given: %w", s.name, err)
		}
		return nil, s.lost(err)
	}
}
