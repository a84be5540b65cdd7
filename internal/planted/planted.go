// Package planted keeps a run from leaving behind anything that the owner's own
// tools would run later, outside the walls: git's hooks and config, the agents'
// settings, an editor's tasks. When a run has ended, [Job.Sweep] finds each such
// file as those tools would, through symlinks, includes and pointers, and compares
// it with the checkpoint from before the run. What the run wrote is offered at the
// door, and the old content is put back.
package planted

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"porta/internal/durable"
	"porta/internal/gitrepo"
	"porta/internal/hint"
	"porta/internal/paths"
	"porta/internal/request"
	"porta/internal/snapshot"
	"porta/internal/state"
)

// Job is all that the sweep after one run needs, in this process or a later one.
type Job struct {
	State     state.Dir
	Run       string
	Workspace string
	Started   time.Time

	// Store is the folder of the checkpoints, and Folders all that the run can write.
	Store   string
	Folders []Folder
	// Sheltered are folders in those that the run finds read-only or covered.
	Sheltered []string
	// Credentials are the git config files in those that hold any, and that the run finds covered.
	Credentials []string
	// OnPath are folders in those that are on the owner's PATH.
	OnPath []string
	// Git is the owner's git, or "" if there is none that a run cannot write.
	Git string
}

// Folder is a folder that a run can write, as it was before the run.
type Folder struct {
	Root   string
	Before snapshot.ID
	Hidden []snapshot.Exclusion
}

func jobsDir(dir state.Dir) string { return dir.Join("unswept") }

// dir returns the folder that lasts from a run's start until it is swept.
func (j *Job) dir() string { return filepath.Join(jobsDir(j.State), j.Run) }

func (j *Job) file(name string) string { return filepath.Join(j.dir(), name) }

// Save keeps the job for [Load]. It must come before the command starts. To keep
// starts quick it does not wait for the disk, which catches up within seconds.
func (j *Job) Save() error {
	data, err := json.Marshal(j)
	if err != nil {
		return err
	}
	for _, other := range unswept(j.State) {
		if other.Workspace == j.Workspace { // Its porta died before the command started.
			err = errors.Join(err, other.Done())
		}
	}
	if err := errors.Join(err, os.MkdirAll(j.dir(), 0o700)); err != nil {
		return err
	}
	if err := os.WriteFile(j.file("job.new"), data, 0o600); err != nil {
		return err
	}
	return os.Rename(j.file("job.new"), j.file("job.json"))
}

// Load returns the job of a run that has not been swept, or nil.
func Load(dir state.Dir, run string) (*Job, error) {
	job, _, err := durable.ReadJSON[*Job](filepath.Join(jobsDir(dir), run, "job.json"))
	return job, err
}

// Done forgets a job whose sweep has succeeded.
func (j *Job) Done() error { return os.RemoveAll(j.dir()) }

// unswept returns the jobs of every live or crashed run, oldest first.
func unswept(dir state.Dir) []*Job {
	entries, _ := os.ReadDir(jobsDir(dir)) // No folder, no jobs.
	var jobs []*Job
	for _, entry := range entries {
		if job, _ := Load(dir, entry.Name()); job != nil {
			jobs = append(jobs, job)
		}
	}
	slices.SortFunc(jobs, func(a, b *Job) int { return a.Started.Compare(b.Started) })
	return jobs
}

// folderOf returns the innermost of the job's folders that holds path, or nil.
func (j *Job) folderOf(path string) (found *Folder) {
	for i, f := range j.Folders {
		if paths.Within(f.Root, path) && (found == nil || len(f.Root) > len(found.Root)) {
			found = &j.Folders[i]
		}
	}
	return found
}

func (j *Job) writable(path string) bool { return j.folderOf(path) != nil }

// Private is what a run wrote to private copies of a repository's files, by their real paths.
type Private struct {
	// Edits holds the edits to each config file that need approval.
	Edits map[string][]gitrepo.Edit
	// Hooks holds the path of the copy of each hook.
	Hooks map[string]string
}

// Options adjust a sweep.
type Options struct {
	Private Private
	// Unchanged says that the job's folders are known to be as they were, so only Private is looked at.
	Unchanged bool
	// Offer submits a call for [Tool], and returns the request's id, or "" if there is none.
	Offer func(request.Call) string
}

// SetAside is one thing that a sweep took from where it would have run.
type SetAside struct {
	Path string
	Keys []gitrepo.Key // If only these settings in the file were.
	// Request offers it back. If none can, Kept is the harmless name that it now has in its folder, if any.
	Request, Kept string
}

// Detail says what there is to know besides the path, if anything.
func (a SetAside) Detail() string {
	switch {
	case a.Kept != "":
		return "no request can carry it, so it is now " + a.Kept
	case a.Request == "":
		return "it cannot be offered back"
	}
	return strings.Trim(fmt.Sprint(a.Keys), "[]")
}

// Sweep sets aside what the job's run planted. Nothing of that run may be alive.
// It offers before it takes away, so a crash loses nothing, and can be repeated.
// What fails does not stop the rest.
func (j *Job) Sweep(ctx context.Context, o Options) ([]SetAside, error) {
	if o.Unchanged && len(o.Private.Edits)+len(o.Private.Hooks) == 0 {
		return nil, nil
	}
	s := newScan(ctx, j)
	var err, lost error
	if s.before, err = openPast(j, func(err error) { lost = cmp.Or(lost, err) }); err != nil {
		return nil, j.giveUpHint(err)
	}
	defer s.before.store.Close()
	defer s.close()
	if !o.Unchanged {
		s.search()
	}
	if s.addPrivate(o.Private); lost != nil { // The owner's own files would all seem new.
		return nil, j.giveUpHint(lost)
	}

	aside, offerErr := s.offer(o.Offer)
	s.settle()
	s.recordCommits()
	return aside, j.giveUpHint(errors.Join(append(s.errs, offerErr, lost)...))
}

func (j *Job) giveUpHint(err error) error {
	return hint.With(err, "every porta command tries this sweep again; to give it up, check the hooks and settings in %s yourself and delete %s",
		j.Workspace, j.dir())
}
