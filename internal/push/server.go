package push

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"porta/internal/door"
	"porta/internal/gitrepo"
	"porta/internal/gitwire"
	"porta/internal/hint"
	"porta/internal/mirror"
	"porta/internal/paths"
	"porta/internal/policy"
	"porta/internal/request"
)

// Limits bound what a run can have porta keep.
type Limits struct {
	Refs   int   // in one push
	Pack   int64 // bytes of git objects in one push
	Staged int64 // bytes of all the workspace's pushes, LFS content included
}

// DefaultLimits returns the limits of every run.
func DefaultLimits() Limits { return Limits{Refs: 200, Pack: 2 << 30, Staged: 10 << 30} }

// Server answers git's helpers inside one run. It takes all that they say as the agent's.
type Server struct {
	Tool   *Tool
	Pins   gitrepo.Pins
	Door   *door.Door
	Caller policy.Caller
	Run    string
	Limits Limits

	staging sync.Mutex   // held while a stage is made, or stages are swept
	pushing atomic.Int32 // pushes under way
}

// Serve answers on the listener for gitwire.GitSocket until ctx is done. Once a
// day it also removes the stages of requests whose content is no longer kept.
func (s *Server) Serve(ctx context.Context, listener net.Listener) {
	var sweeping sync.WaitGroup
	defer sweeping.Wait()
	if mirror.SweepDue(s.Tool.workspace.Dir()) {
		sweeping.Go(func() {
			s.staging.Lock()
			defer s.staging.Unlock()
			_, _ = s.sweep(context.WithoutCancel(ctx), kept) // The next push sweeps again, and reports a failure.
		})
	}
	gitwire.Serve(ctx, listener, s.handle)
}

func (s *Server) handle(ctx context.Context, conn *gitwire.Conn) error {
	task, err := gitwire.Receive[gitwire.Task](conn)
	if err != nil {
		return err
	}
	remote, m, err := s.open(task)
	if err != nil {
		return s.refuse(ctx, "remote", err)
	}
	m.Progress = conn.Note
	switch task.Service {
	case gitwire.Fetch:
		return conn.SendStream(func(w io.Writer) error { return fetch(ctx, m, conn.Stream(), w) })
	case gitwire.Push:
		s.pushing.Add(1)
		defer s.pushing.Add(-1)
		return (&receiver{Server: s, conn: conn, remote: remote, mirror: m}).receive(ctx)
	case gitwire.Download:
		return download(ctx, m, conn)
	case gitwire.Upload:
		if s.pushing.Load() == 0 {
			return s.refuse(ctx, "lfs", hint.With(errors.New("LFS content is sent only with the commits that point to it"), "use `git push`"))
		}
		return conn.SendStream(func(io.Writer) error { return nil })
	default:
		return fmt.Errorf("no service %q", task.Service)
	}
}

// open finds the pinned remote that a task means: of those with its name and
// URL, the one whose repository is nearest. The task itself supplies no address.
func (s *Server) open(task gitwire.Task) (gitrepo.Remote, *mirror.Mirror, error) {
	var remote gitrepo.Remote
	var address gitrepo.URL
	for _, candidate := range s.Pins.Remotes {
		urls := []gitrepo.URL{candidate.Fetch}
		if task.Service == gitwire.Push {
			urls = candidate.Push
		}
		for _, url := range urls {
			if candidate.Name == task.Remote && paths.Within(candidate.GitDir, task.GitDir) && len(candidate.GitDir) > len(remote.GitDir) && means(task, url) {
				remote, address = candidate, url
			}
		}
	}
	if remote.Name == "" {
		return remote, nil, hint.With(
			fmt.Errorf("the remote %s is not one of this workspace's pinned remotes", strings.TrimSpace(task.Remote+" "+gitrepo.Public(task.URL))),
			"a remote that a run adds or changes counts only after the owner approves it; it is offered when the run ends")
	}
	m, err := s.Tool.connect(s.Pins, remote, address, task.Service == gitwire.Push)
	return remote, m, err
}

func means(task gitwire.Task, url gitrepo.URL) bool {
	if task.Service == gitwire.Download || task.Service == gitwire.Upload {
		return true
	}
	same := func(a, b string) bool { return strings.TrimSuffix(a, "/") == strings.TrimSuffix(b, "/") }
	return same(task.URL, url.Seen) || filepath.IsAbs(url.Real) && (task.URL == url.Real || task.URL == url.Real+standIn)
}

// refuse records a refusal, and returns its cause.
func (s *Server) refuse(ctx context.Context, rule string, cause error) error {
	_ = s.Door.Refuse(ctx, request.Call{Tool: ToolName, Caller: s.Caller, Run: s.Run}, rule, cause) // Recorded or not, it is refused.
	return cause
}

func download(ctx context.Context, m *mirror.Mirror, conn *gitwire.Conn) error {
	object, err := gitwire.Receive[gitwire.LFSObject](conn)
	if err != nil {
		return err
	}
	p := mirror.Pointer{OID: object.OID, Size: object.Size}
	if !p.Valid() {
		return errors.New("that is not an LFS object")
	}
	return conn.SendStream(func(w io.Writer) error { return m.Download(ctx, p, w) })
}
