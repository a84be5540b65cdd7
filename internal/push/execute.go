package push

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"porta/internal/door"
	"porta/internal/gitrepo"
	"porta/internal/gitview"
	"porta/internal/mirror"
	"porta/internal/request"
)

// Execute pushes exactly the staged objects, if the remote is still as the person saw it.
func (t *Tool) Execute(ctx context.Context, r *request.Request) ([]byte, error) {
	s, err := t.find(r.Call)
	if err != nil {
		return nil, err
	}
	if err := s.prepare(ctx); err != nil {
		return nil, fmt.Errorf("nothing was pushed: %w", err)
	}
	said, err := s.stage.Push(ctx, s.Ref, s.Old, s.New)
	if err != nil {
		if err := s.settle(ctx, err); err != nil {
			return nil, err
		}
	}

	lines := []string{fmt.Sprintf("%s is now %s on %s", s.Ref, position(s.New), s.URL)}
	if err := gitview.Track(t.workspace.Dir(), s.Repository, gitrepo.Pushed{Remote: s.Remote, Ref: s.Ref, Commit: s.New, Branch: s.Branch}); err != nil {
		lines = append(lines, "the workspace could not be told, so fetch and set the upstream there: "+err.Error())
	}
	return []byte(strings.Join(append(lines, said...), "\n") + "\n"), nil
}

// prepare checks the remote, and sends the LFS content that the commits will point to.
func (s staged) prepare(ctx context.Context) error {
	refs, err := s.mirror.List(ctx)
	if err != nil {
		return err
	}
	if now := refs.ID(s.Ref); now != s.Old {
		return s.moved(now)
	}
	if s.New == "" {
		return nil
	}
	// Knowing the remote's tips, git sends nothing that it has already.
	if err := s.mirror.Fetch(ctx, refs.Tips("")); err != nil {
		return err
	}
	if s.Old == "" && len(s.Added.Bases) > 0 {
		// What the new ref builds on was not shown. If the remote has since been rid of it, it must not come back.
		unseen, err := s.stage.Range(ctx, s.Added.Bases, refs.Tips(""))
		if err != nil {
			return err
		}
		if unseen.Count > 0 {
			return fmt.Errorf("%w: it no longer has %s that this push builds on; push again to have them shown", mirror.ErrMoved, commits(unseen.Count))
		}
	}
	if s.LFS == 0 {
		return nil
	}
	pointers, err := s.stage.Pointers(ctx, s.Added)
	if err != nil {
		return err
	}
	return s.stage.Upload(ctx, pointers)
}

func (s staged) moved(now string) error {
	return fmt.Errorf("%w: the ref is now %s, which is not what was approved; fetch, and push again", mirror.ErrMoved, position(now))
}

// settle finds out what became of a push that git reported as failed. It returns nil if it happened after all.
func (s staged) settle(ctx context.Context, cause error) error {
	for _, certain := range []error{mirror.ErrMoved, mirror.ErrRejected, mirror.ErrCredential, mirror.ErrUnreachable} {
		if errors.Is(cause, certain) {
			return fmt.Errorf("nothing was pushed: %w", cause)
		}
	}
	// A remote that got everything may take a moment to finish without us.
	for _, pause := range []time.Duration{0, time.Second, 2 * time.Second} {
		time.Sleep(pause)
		refs, err := s.mirror.List(ctx)
		switch now := refs.ID(s.Ref); {
		case err != nil:
			return fmt.Errorf("%w: %w; and then the remote could not be asked", door.ErrUnknown, cause)
		case now == s.New:
			return nil
		case now != s.Old:
			return fmt.Errorf("%w: %w; and the ref is now %s", door.ErrUnknown, cause, position(now))
		}
	}
	return fmt.Errorf("the ref was not changed: %w", cause)
}

func position(id string) string {
	if id == "" {
		return "gone"
	}
	return "at " + id
}
