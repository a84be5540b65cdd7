package planted

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"porta/internal/gitrepo"
	"porta/internal/request"
)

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

// Committed is a file of the kind that a sweep guards, as a commit of the run's has it.
// No sweep rewrites history, so checking that commit out makes the file live.
type Committed struct{ Path, Commit string }

// Swept is what a sweep found and did.
type Swept struct {
	Aside     []SetAside
	Committed []Committed
	// Wrote says that it may have changed the job's folders.
	Wrote bool
}

// Sweep sets aside what the job's run planted. Nothing of that run may be alive.
// It offers before it takes away, so a crash loses nothing, and can be repeated.
// What fails does not stop the rest.
func (j *Job) Sweep(ctx context.Context, o Options) (Swept, error) {
	pruneSealed(j.State)
	if o.Unchanged && len(o.Private.Edits)+len(o.Private.Hooks) == 0 {
		return Swept{}, nil
	}
	s := newScan(ctx, j)
	var err, lost error
	if s.before, err = openPast(j, func(err error) { lost = cmp.Or(lost, err) }); err != nil {
		return Swept{}, giveUpHint(err, j.State, j.Run)
	}
	defer s.before.store.Close()
	defer s.close()
	if !o.Unchanged {
		s.search()
	}
	if s.addPrivate(o.Private); lost != nil { // The owner's own files would all seem new.
		return Swept{}, giveUpHint(lost, j.State, j.Run)
	}

	aside, offerErr := s.offer(o.Offer)
	s.settle()
	s.recordCommits()
	return Swept{aside, s.inCommits, len(s.outcome) > 0}, giveUpHint(errors.Join(append(s.errs, offerErr, lost)...), j.State, j.Run)
}
