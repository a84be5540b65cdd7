package history

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"time"

	"porta/internal/durable"
	"porta/internal/snapshot"
)

const (
	day = 24 * time.Hour

	// A run can be undone for at least keepAlways, and for at most keepAtMost.
	keepAlways = 3 * day
	keepAtMost = 30 * day
	// olderBudget is the space that runs past keepAlways may take beyond what the newer ones need.
	olderBudget = 5 << 30
	// stepsBudget is the space that the steps of one run may take.
	stepsBudget = 10 << 30
)

// Prune forgets old runs and frees their space, in each workspace beside the
// given one too, since some are never used again. It does so once a day at most, and
// passes over a history that is open.
func Prune(workspaceDir string) error {
	if due, err := claimPruning(workspaceDir); !due {
		return err
	}
	all := filepath.Dir(workspaceDir)
	others, err := os.ReadDir(all)
	for _, other := range others {
		if dir := filepath.Join(all, other.Name()); dir != workspaceDir {
			if due, _ := claimPruning(dir); due { // Its faults are told to whoever next uses it.
				_ = prune(dir, time.Now())
			}
		}
	}
	return errors.Join(err, prune(workspaceDir, time.Now()))
}

func claimPruning(workspaceDir string) (due bool, err error) {
	stamp := filepath.Join(StoreDir(workspaceDir), "pruned")
	info, err := os.Stat(stamp)
	if err == nil && time.Since(info.ModTime()).Abs() < day {
		return false, nil
	}
	due = err == nil // A new store has nothing old in it.
	if err := os.WriteFile(stamp, nil, 0o600); err != nil {
		return false, err
	}
	return due, nil
}

func prune(workspaceDir string, now time.Time) error {
	return snapshot.Prune(StoreDir(workspaceDir), olderBudget, &retention{logs: logsIn(workspaceDir), now: now})
}

// retention puts the runs that always stay in the first group, and each older one in a group of its own.
type retention struct {
	logs  logs
	now   time.Time
	older []string // logs, newest first
}

func (r *retention) Wanted() ([][]snapshot.ID, error) {
	groups := make([][]snapshot.ID, 1)
	for run, err := range r.logs.all() {
		if err != nil {
			return nil, err
		}
		checkpoints, age := run.checkpoints(), r.now.Sub(cmp.Or(run.Ended, run.Started))
		switch {
		case run.Final == nil && len(groups[0]) == 0 || age < keepAlways:
			groups[0] = append(groups[0], checkpoints...)
			continue
		case age < keepAtMost && len(r.older) == len(groups)-1:
			groups = append(groups, checkpoints)
		}
		r.older = append(r.older, run.name)
	}
	return groups, nil
}

func (r *retention) Keep(groups int) error {
	forgotten := r.older[groups-1:]
	for _, name := range forgotten {
		if err := os.Remove(r.logs.path(name)); err != nil {
			return err
		}
	}
	if len(forgotten) == 0 {
		return nil
	}
	return durable.SyncDir(string(r.logs))
}
