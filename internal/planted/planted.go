// Package planted keeps a run from leaving behind anything that the owner's own
// tools would run later, outside the walls: git's hooks and config, the agents'
// settings, an editor's tasks. When a run has ended, [Job.Sweep] finds each such
// file as those tools would, through symlinks, includes and pointers, and compares
// it with the checkpoint from before the run. What the run wrote is offered at the
// door, and the old content is put back.
package planted

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"porta/internal/durable"
	"porta/internal/hint"
	"porta/internal/paths"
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

func jobFile(dir state.Dir, run string) string { return filepath.Join(jobsDir(dir), run+".json") }

// file names something that is kept until the job is done.
func (j *Job) file(name string) string { return filepath.Join(jobsDir(j.State), j.Run, name) }

// Save keeps the job for [Load]. It must come before the command starts. It is
// synced a moment later, so that a short run never waits for the disk.
func (j *Job) Save() error {
	data, err := json.Marshal(j.withPaths(quotePath))
	for _, other := range unswept(j.State) {
		if other.Workspace == j.Workspace { // Its porta died before the command started.
			err = errors.Join(err, other.Done())
		}
	}
	if err := errors.Join(err, os.MkdirAll(jobsDir(j.State), 0o700)); err != nil {
		return err
	}
	file := jobFile(j.State, j.Run)
	time.AfterFunc(200*time.Millisecond, func() {
		if f, err := os.Open(file); err == nil { // A disk that cannot sync fails the run's next checkpoint.
			_ = errors.Join(f.Sync(), f.Close(), durable.SyncDir(filepath.Dir(file)))
		}
	})
	return os.WriteFile(file, data, 0o600)
}

// Load returns the job of a run that has not been swept, or nil.
func Load(dir state.Dir, run string) (*Job, error) {
	job, err := readJob(jobFile(dir, run))
	return job, giveUpHint(err, dir, run)
}

func readJob(file string) (*Job, error) {
	job, found, err := durable.ReadJSON[Job](file)
	if !found {
		return nil, err
	}
	return job.withPaths(unquotePath), nil
}

// quotePath keeps JSON from changing a path that is not UTF-8. No absolute path looks quoted.
func quotePath(path string) string {
	if utf8.ValidString(path) {
		return path
	}
	return strconv.Quote(path)
}

func unquotePath(text string) string {
	if path, err := strconv.Unquote(text); err == nil {
		return path
	}
	return text
}

// withPaths returns a copy of the job with every path converted.
func (j *Job) withPaths(convert func(string) string) *Job {
	c := *j
	c.State, c.Workspace, c.Store, c.Git = state.Dir(convert(string(c.State))), convert(c.Workspace), convert(c.Store), convert(c.Git)
	for _, list := range []*[]string{&c.Sheltered, &c.Credentials, &c.OnPath} {
		*list = slices.Clone(*list)
		for i, path := range *list {
			(*list)[i] = convert(path)
		}
	}
	c.Folders = slices.Clone(c.Folders)
	for i, folder := range c.Folders {
		c.Folders[i].Root = convert(folder.Root)
	}
	return &c
}

// Done forgets a job whose sweep has succeeded.
func (j *Job) Done() error {
	return errors.Join(os.RemoveAll(jobFile(j.State, j.Run)), os.RemoveAll(j.file("")))
}

// AnyUnswept reports whether a run or an undo is live, or has crashed and is not finished yet.
func AnyUnswept(dir state.Dir) bool { return len(unswept(dir)) > 0 }

// unswept returns the jobs of every live or crashed run, oldest first.
func unswept(dir state.Dir) []*Job {
	entries, _ := os.ReadDir(jobsDir(dir)) // No folder, no jobs.
	var jobs []*Job
	for _, entry := range entries {
		// One that is still being written has no command yet.
		if job, _ := readJob(filepath.Join(jobsDir(dir), entry.Name())); job != nil {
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

func giveUpHint(err error, dir state.Dir, run string) error {
	return hint.With(err, "every porta command tries this sweep again; to give it up, check the workspace's hooks and settings yourself and delete %s",
		jobFile(dir, run))
}
