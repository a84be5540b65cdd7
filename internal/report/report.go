// Package report tells the owner what runs did. Every word that a run could have
// chosen is made safe for a terminal on its way out.
package report

import (
	"time"

	"porta/internal/history"
	"porta/internal/snapshot"
	"porta/internal/store"
)

// A Report is the account of one run.
type Report struct {
	*store.Run
	// Undoable says that its checkpoints are still kept. Without them its steps, files and commits are unknown.
	Undoable bool `json:"undoable"`
	// UndoneBy lists the undos of it, whole or in part, newest first.
	UndoneBy []string `json:"undone_by,omitempty"`
	Steps    []Step   `json:"steps"`
	Findings
}

// Findings is what a report tells of one run or of several.
type Findings struct {
	Files []File `json:"files"`
	// Deleted is the files that were there before a run and that it did not leave anywhere.
	Deleted  []Loss    `json:"deleted"`
	Commits  []Commit  `json:"commits"`
	Waiting  []Waiting `json:"waiting"`
	Refused  []Note    `json:"refused"`
	Hidden   []Note    `json:"hidden"`
	SetAside []Note    `json:"set_aside"`
	Notices  []Note    `json:"notices"`
}

func noFindings() Findings {
	return Findings{[]File{}, []Loss{}, []Commit{}, []Waiting{}, []Note{}, []Note{}, []Note{}, []Note{}}
}

// A Step is one reply of the model, or a stretch of time, and the number of files that changed in it.
type Step struct {
	Number   int       `json:"step"`
	Commands []string  `json:"commands"`
	Ended    time.Time `json:"ended"`
	Files    int       `json:"files"`
}

// A File is a change to a path, which is relative to the workspace.
type File struct {
	Change snapshot.Op `json:"change"`
	Path   string      `json:"path"`
	From   string      `json:"from,omitempty"`
	Kind   string      `json:"kind"`
}

// NewFile names a change.
func NewFile(f history.File) File {
	kind := f.New.Kind
	if !f.New.Exists() {
		kind = f.Old.Kind
	}
	return File{f.Op, f.Path, f.From, kind.String()}
}

// A Loss is a file of the owner's that was deleted, and the run whose undo brings it back to that path.
type Loss struct {
	Path string `json:"path"`
	Run  string `json:"run"`
}

// A Commit is one that a run made.
type Commit struct {
	Repository string `json:"repository"`
	ID         string `json:"id"`
	Subject    string `json:"subject"`
}

// Waiting is a request at the door.
type Waiting struct {
	ID       string `json:"id"`
	Tool     string `json:"tool"`
	Sentence string `json:"sentence"`
	Question string `json:"question,omitempty"` // in the agent's words
}

// A Note is something from the log.
type Note struct {
	Subject string `json:"subject,omitempty"`
	Detail  string `json:"detail,omitempty"`
	Hint    string `json:"hint,omitempty"`

	routine bool
}
