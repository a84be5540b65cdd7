package report

import (
	"porta/internal/history"
	"porta/internal/store"
)

// A Review reads one run's checkpoints a piece at a time, for a reader who does not want all of a long run at once.
type Review struct {
	*history.Run
	history *history.History
}

// Review lends look a run's checkpoints. If they are no longer kept, it returns history.ErrNoCheckpoints.
func (s Sources) Review(run *store.Run, look func(*Review) error) error {
	return s.inHistory(run.Workspace, func(h *history.History) error {
		past, err := h.Find(run.ID)
		if err != nil {
			return err
		}
		return look(&Review{past, h})
	})
}

// Files returns what one step changed or, for step 0, the whole run.
func (r *Review) Files(step int) ([]history.File, error) { return r.history.Files(r.Run, step) }

// FilesAfter returns what changed after a step, and so what an undo to that step takes back.
func (r *Review) FilesAfter(step int) ([]history.File, error) {
	return r.history.FilesAfter(r.Run, step)
}

// Compare says how a file changed.
func (r *Review) Compare(f history.File) (Difference, error) {
	d := Difference{File: NewFile(f)}
	err := d.compare(r.history.Store, f)
	return d, err
}
