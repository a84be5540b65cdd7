package push

import (
	"context"
	"fmt"
	"sync"

	"porta/internal/hint"
	"porta/internal/mirror"
	"porta/internal/request"
	"porta/internal/store"
)

func kept(r *request.Request) bool { return !r.Erased() }
func open(r *request.Request) bool { return !r.State.Ended() }

// sweep removes the stages of all but the wanted requests, and returns the size of the rest.
func (s *Server) sweep(ctx context.Context, wanted func(*request.Request) bool) (int64, error) {
	claims := sync.OnceValues(func() (map[string]bool, error) { // With no stage, the store is not asked.
		claims := map[string]bool{}
		for r, err := range s.Door.Each(ctx, store.RequestFilter{Workspace: s.Caller.Workspace, Kept: true}) {
			if err != nil {
				return nil, err
			}
			if r.Tool == ToolName && wanted(r) {
				claims[claim(r.Args)] = true
			}
		}
		return claims, nil
	})
	return mirror.Sweep(s.Tool.workspace.Dir(), func(claim string) (bool, error) {
		needed, err := claims()
		return needed[claim], err
	})
}

// room returns the bytes that may yet be staged. When they run short, requests that have ended give way.
func (s *Server) room(ctx context.Context) (int64, error) {
	used, err := s.sweep(ctx, kept)
	if err == nil && used > s.Limits.Staged/2 {
		used, err = s.sweep(ctx, open)
	}
	if err == nil && used >= s.Limits.Staged {
		err = s.full()
	}
	return s.Limits.Staged - used, err
}

func (s *Server) full() error {
	return hint.With(fmt.Errorf("this workspace's waiting pushes would pass their limit of %d MiB", s.Limits.Staged>>20),
		"push less at a time, or carry on until the owner has answered")
}
