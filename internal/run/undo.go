package run

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"porta/internal/audit"
	"porta/internal/door"
	"porta/internal/hint"
	"porta/internal/history"
	"porta/internal/planted"
	"porta/internal/state"
	"porta/internal/store"
	"porta/internal/workspace"
)

// Latest returns a workspace's newest run. An undo counts only if undos is set.
func Latest(ctx context.Context, db *store.DB, w workspace.Workspace, undos bool) (*store.Run, error) {
	for record, err := range db.Runs(ctx, store.RunFilter{Workspace: w.Root}) {
		if err != nil || undos || record.Undoes == "" {
			return record, err
		}
	}
	return nil, hint.With(fmt.Errorf("there has been no run in %s", w.Root), "`porta runs --all` lists those of every workspace")
}

// UndoOptions describe an undo.
type UndoOptions struct {
	Door      *door.Door
	Workspace workspace.Workspace
	// Scope's Run may be empty, for the latest.
	Scope      history.Scope
	ToStep     bool // A step was named, even if it was 0.
	OnConflict history.OnConflict
	Command    []string // for the record
	By         string   // who asked, unless it was at the command line
	Stderr     io.Writer
}

// Undone is what an undo did.
type Undone struct {
	// ID names the undo, by which it can be undone. It is empty if nothing had to change.
	ID string `json:"id,omitempty"`
	// Run is what it took back, which was itself an undo if Redo is set.
	Run  string `json:"run"`
	Redo bool   `json:"redo"`
	Step int    `json:"step"`
	// Left is what stays as it is, though the run changed it.
	Left []history.Conflict `json:"left"`
}

// Undo takes back a run, and is recorded as a run of its own. It refuses while one
// is live. It returns what it did along with an error if that was only a part.
func Undo(ctx context.Context, o UndoOptions) (*Undone, error) {
	lock, err := takeHold(o.Workspace)
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	if err := recoverLocked(ctx, o.Door, o.Workspace); err != nil {
		return nil, err
	}
	h, err := history.Open(o.Workspace.Dir())
	if err != nil {
		return nil, err
	}
	defer h.Close()
	if o.Scope.Run == "" {
		if o.Scope, err = defaultScope(ctx, h, o); err != nil {
			return nil, err
		}
	}

	record := &store.Run{ID: state.NewID(), Workspace: o.Workspace.Root, Command: o.Command, Started: time.Now(), Undoes: o.Scope.Run}
	work := &work{out: o.Stderr}
	defer work.show("undoing")()
	undo, err := h.PlanUndo(ctx, history.UndoOptions{
		Scope: o.Scope, ID: record.ID, OnConflict: o.OnConflict, Vet: planted.Find, Progress: &work.Progress,
	})
	if err != nil {
		return nil, err
	}
	undone := &Undone{Run: o.Scope.Run, Redo: undo.Redo, Step: o.Scope.Step, Left: undo.Left}
	if undo.Empty() {
		return undone, nil
	}

	// From here the record is open, so the next command finishes what this one does not.
	event := runEvent(audit.RunUndone, record)
	event.Subject, event.By = o.Scope.Run, o.By
	err = o.Door.DB.Update(ctx, func(tx *store.Tx) error { return errors.Join(tx.SaveRun(ctx, record), tx.Record(ctx, event)) })
	if err != nil {
		return nil, err
	}
	// An undo plants nothing. Its empty job has a run of another workspace wait for it to be finished, since they may share files.
	job := &planted.Job{
		State: o.Workspace.State, Run: record.ID, Workspace: o.Workspace.Root, Started: record.Started, Store: history.StoreDir(o.Workspace.Dir()),
	}
	if err := job.Save(); err != nil {
		return nil, err
	}
	made, err := undo.Apply(ctx)
	if made == nil {
		return nil, err
	}
	undone.ID, undone.Left = record.ID, undo.Left
	record.Ending, record.Ended, record.Used.Time, record.Changed = store.Exited, time.Now(), time.Since(record.Started), true
	if err != nil {
		record.Exit = 1
	}
	return undone, errors.Join(err, job.Done(), saveEnd(ctx, o.Door.DB, record))
}

// defaultScope has a bare undo take back the latest run or undo, and a step or a
// path refer to the latest run. Whoever repeats an undo that was cut short wants it done, not taken back.
func defaultScope(ctx context.Context, h *history.History, o UndoOptions) (history.Scope, error) {
	bare := !o.ToStep && len(o.Scope.Paths) == 0
	latest, err := Latest(ctx, o.Door.DB, o.Workspace, bare)
	if err != nil {
		return o.Scope, err
	}
	o.Scope.Run = latest.ID
	if latest.Undoes == "" || latest.Exit == 0 {
		return o.Scope, nil
	}
	switch cut, err := h.Find(latest.ID); {
	case errors.Is(err, history.ErrNoCheckpoints): // It had not begun.
		return history.Scope{Run: latest.Undoes}, nil
	case err != nil:
		return o.Scope, err
	default:
		return *cut.Undo, nil
	}
}
