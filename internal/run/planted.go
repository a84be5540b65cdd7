package run

import (
	"context"
	"errors"
	"fmt"
	"os"

	"porta/internal/audit"
	"porta/internal/door"
	"porta/internal/gitrepo"
	"porta/internal/gitview"
	"porta/internal/hint"
	"porta/internal/history"
	"porta/internal/planted"
	"porta/internal/request"
	"porta/internal/store"
	"porta/internal/workspace"
)

// addSweep has what the run plants set aside at its end, or after a crash by the next command.
func (r *run) addSweep(context.Context) error {
	git, _ := r.Config.LookPath("git") // Without one, no file counts as committed.
	job := &planted.Job{
		State: r.Workspace.State, Run: r.record.ID, Workspace: r.Workspace.Root, Started: r.record.Started,
		Store: history.StoreDir(r.Workspace.Dir()), Git: git,
		Sheltered: r.git.view.Sheltered, Credentials: r.git.view.Credentials, OnPath: r.view.Exposed,
	}
	recorded := r.checkpoints.Run()
	for i, folder := range recorded.Folders {
		job.Folders = append(job.Folders, planted.Folder{Root: string(folder.Root), Before: recorded.Before[i], Hidden: folder.Hidden})
	}
	r.atEnd(func(ctx context.Context) (err error) {
		differs, _ := r.checkpoints.stop(ctx) // If it failed, the sweep is all the more needed; its own ending says why.
		r.checkpoints.tidied, err = sweeper{r.Door, r.Workspace, job, r.git.pins}.sweep(ctx, differs)
		if err == nil { // If this fails, the next run meets the error.
			r.background.Go(func() { _ = gitview.Clear(r.Workspace.Dir()) })
		}
		return err
	})
	return job.Save()
}

func recoverGit(ctx context.Context, d *door.Door, w workspace.Workspace, record *store.Run) error {
	job, err := planted.Load(w.State, record.ID)
	if job == nil {
		return err
	}
	pins, err := gitrepo.Pinned(w.Dir())
	if err == nil {
		_, err = sweeper{d, w, job, pins}.sweep(ctx, true)
	}
	if err == nil {
		err = gitview.Clear(w.Dir())
	}
	return err
}

type sweeper struct {
	door      *door.Door
	workspace workspace.Workspace
	job       *planted.Job
	pins      gitrepo.Pins
}

// sweep sets aside what was planted, carries back git's bookkeeping, and reports
// whether it may have written to the run's folders. It fails only if repeating it
// could help: what the run itself has spoilt is a notice.
func (s sweeper) sweep(ctx context.Context, differs bool) (tidied bool, err error) {
	var events []audit.Event
	notice := func(err error) {
		if err != nil {
			events = append(events, audit.Event{Kind: audit.RunNotice, Detail: err.Error(), Hint: hint.Of(err)})
		}
	}
	dir := gitview.Dir(s.workspace.Dir())
	changes, err := gitview.Read(dir, s.pins)
	notice(err)

	swept, err := s.job.Sweep(ctx, planted.Options{
		Private:   planted.Private{Edits: changes.Edits, Hooks: changes.Hooks},
		Unchanged: !differs,
		Offer: func(call request.Call) string {
			queued, err := s.door.Submit(ctx, planted.Tool{State: s.workspace.State}, call)
			if notice(err); err != nil {
				return ""
			}
			return queued.ID
		},
	})
	notice(changes.Merge())
	reopened := reopen(s.workspace.Root)
	if reopened {
		notice(errors.New("the run shut you out of the workspace's folder, so your permission to enter it was put back"))
	}

	for _, c := range swept.Committed {
		notice(hint.With(fmt.Errorf("the run committed %s, in %.10s", c.Path, c.Commit),
			"your own tools would run such a file: read it before you check that commit out, or reset or stash on top of it"))
	}
	for _, a := range swept.Aside[:min(len(swept.Aside), maxNotes)] {
		events = append(events, audit.Event{Kind: audit.FileSetAside, Subject: a.Path, Request: a.Request, Detail: a.Detail()})
	}
	for i := range events {
		events[i].Workspace, events[i].Run = s.workspace.Root, s.job.Run
	}
	if len(events) > 0 {
		err = errors.Join(err, s.door.DB.Record(ctx, events...))
	}
	if err == nil {
		err = s.job.Done()
	}
	return swept.Wrote || reopened || !changes.Empty(), err
}

// reopen reports whether root was left with a mode, as by `chmod -R 644 .`, in which not even `porta undo` could start, and mends that.
func reopen(root string) bool {
	const enter = 0o500
	info, err := os.Lstat(root)
	return err == nil && info.IsDir() && info.Mode()&enter != enter && os.Chmod(root, info.Mode()|enter) == nil
}
