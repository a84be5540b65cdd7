// Package upstream is porta's side of the MCP servers that it stands in front of.
//
// Every caller shares one session with a server, under porta's own ids and
// tokens. What a server says during a request goes only to that request's
// Audience, and no credential is left in anything that it says.
package upstream

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"

	"porta/internal/config"
	"porta/internal/door"
	"porta/internal/hint"
	"porta/internal/mcp"
	"porta/internal/render"
	"porta/internal/secrets"
	"porta/internal/store"
	"porta/internal/toolbox"
)

// Process is a server's command, to be run until it ends or ctx does.
type Process struct {
	Server  string
	Command []string
	// Env is what it gets besides the usual variables.
	Env            map[string]string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// Pool reaches the servers of one configuration, each when it is first needed. It implements toolbox.Servers.
type Pool struct {
	db      *store.DB
	config  *config.Config
	run     func(context.Context, Process) error
	servers map[string]*Server
	masker  secrets.Known

	life context.Context //nolint:containedctx // It is the life of the pool's connections.
	end  context.CancelFunc
	work sync.WaitGroup
	mu   sync.Mutex // Keeps work from starting once life has ended.
}

// NewPool returns the servers of cfg, whose commands run runs. Without db it pins nothing, and offers no tool.
func NewPool(db *store.DB, cfg *config.Config, run func(context.Context, Process) error) *Pool {
	p := &Pool{db: db, config: cfg, run: run, servers: map[string]*Server{}}
	p.life, p.end = context.WithCancel(context.Background())
	for name, table := range cfg.MCP {
		p.servers[name] = &Server{pool: p, name: name, table: table}
	}
	return p
}

// Close ends every session, and returns when every command has ended.
func (p *Pool) Close() {
	p.mu.Lock()
	p.end()
	p.mu.Unlock()
	p.work.Wait()
}

var errClosed = errors.New("porta has let go of it")

// background starts work that Close waits for.
func (p *Pool) background(work func()) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.life.Err() != nil {
		return errClosed
	}
	p.work.Go(work)
	return nil
}

// Server returns a configured server.
func (p *Pool) Server(name string) *Server { return p.servers[name] }

// DownError says that a server could not be asked: nothing was sent. It is a door.ErrUnavailable.
type DownError struct {
	Server string
	Err    error
}

func (e *DownError) Error() string {
	return fmt.Sprintf("the MCP server %s is unavailable: %v", e.Server, e.Err)
}

func (e *DownError) Unwrap() []error { return []error{door.ErrUnavailable, e.Err} }

// Definition implements toolbox.Servers.
func (p *Pool) Definition(ctx context.Context, server, name string) (*toolbox.Definition, error) {
	s := p.servers[server]
	current, err := s.look(ctx, forCalls)
	if err != nil {
		return nil, err
	}
	t, err := s.offered(ctx, current, name)
	if err != nil {
		return nil, err
	}
	return &t.Definition, nil
}

func (s *Server) offered(ctx context.Context, current *view, name string) (*tool, error) {
	t := current.tools[name]
	if t != nil && t.pinned != nil { // It may have been reviewed a moment ago.
		if fresh, err := s.look(ctx, forLists); err == nil {
			t = fresh.tools[name]
		}
	}
	switch {
	case t == nil:
		return nil, fmt.Errorf("the MCP server %s has no tool %s", s.name, name)
	case t.fault != nil:
		return nil, fmt.Errorf("the tool %s is withheld: %w", name, t.fault)
	case t.pinned != nil:
		return nil, hint.With(fmt.Errorf("the tool %s is withheld: its definition has changed since it was pinned", name),
			"the owner can see the change, and accept it, with `porta mcp review`")
	}
	return t, nil
}

// Call implements toolbox.Servers.
func (p *Pool) Call(ctx context.Context, server, name string, args json.RawMessage) ([]byte, error) {
	s := p.servers[server]
	params := mcp.Object{{Name: "name", Value: mcp.Quote(name)}, {Name: "arguments", Value: args}}
	result, err := s.request(ctx, "tools/call", params, func(current *view) (json.RawMessage, error) {
		t, err := s.offered(ctx, current, name)
		if err != nil {
			return nil, err
		}
		return t.schema, nil
	})
	if refusal, ok := errors.AsType[*mcp.Error](err); ok && !errors.Is(err, door.ErrUnavailable) {
		audienceOf(ctx).Answered(nil, refusal)
		return nil, fmt.Errorf("the MCP server %s answered with the error %d: %s", server, refusal.Code, render.Excerpt(refusal.Message, 1000))
	}
	switch content := result.Get("content"); {
	case err != nil:
		return nil, err
	case content == nil && result.Get("structuredContent") != nil:
		result = result.With("content", mcp.Array())
	case content == nil || content[0] != '[':
		return nil, s.lost(errors.New("its answer is not a tool's result"))
	}
	if string(result.Get("isError")) == "true" {
		err = errors.New("the tool reported an error")
	}
	audienceOf(ctx).Answered(result, nil)
	return result.JSON(), err
}

// lost returns the error for a request that was sent, and got no answer that can be used.
func (s *Server) lost(cause error) error {
	return fmt.Errorf("%w: the MCP server %s was asked, but %s", door.ErrUnknown, s.name, cause.Error())
}
