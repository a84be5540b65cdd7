package web

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"porta/internal/history"
	"porta/internal/render"
	"porta/internal/report"
	"porta/internal/snapshot"
	"porta/internal/web/ui"
)

const (
	stepsPerPage = 20
	// In the timeline a step shows the diffs that fit in so many rows, of files that are quick to compare.
	previewRows     = 60
	previewRowBytes = 160
	previewFileSize = 32 << 10
	previewFiles    = 4
	// maxCompared is how many files are compared for one diff. More are listed, each with a link to its own.
	maxCompared = 250
)

// review lends look a run's checkpoints.
func (s *server) review(run shownRun, look func(*report.Review) error) error {
	err := s.reports().Review(run.Run, look)
	if errors.Is(err, history.ErrNoCheckpoints) {
		return ui.Refuse(http.StatusNotFound, ui.Msg("This run's checkpoints are no longer kept."))
	}
	return err
}

// stepOf returns the step that the path names, which has a checkpoint. Step 0 is the whole run, or its start.
func stepOf(x *visit, r *report.Review) (int, error) {
	step, err := strconv.Atoi(x.r.PathValue("step"))
	if err != nil || step < 0 || step > len(r.Steps) || step > 0 && r.Steps[step-1].After == nil {
		return 0, ui.Refuse(http.StatusNotFound, ui.Msg("This run has no checkpoint of such a step."))
	}
	return step, nil
}

// ownersFirst puts what happened to the owner's files before what was added, which can be thousands.
func ownersFirst(files []history.File, err error) ([]history.File, error) {
	var added []history.File
	owned := slices.DeleteFunc(files, func(f history.File) bool {
		if f.Op == snapshot.Added {
			added = append(added, f)
		}
		return f.Op == snapshot.Added
	})
	return append(owned, added...), err
}

// A change is one file of a step.
type change struct {
	report.File
	Link string
	Diff *ui.Diff // If it is shown in place.
}

func changeOf(r *report.Review, step int, files []history.File, i int) change {
	return change{File: report.NewFile(files[i]), Link: fmt.Sprintf("/runs/%s/steps/%d/files/%d", r.ID, step, i+1)}
}

func (c change) Badge() badge {
	switch c.Change {
	case snapshot.Added:
		return badge{Label: ui.Msg("added"), Tone: "good"}
	case snapshot.Deleted:
		return badge{Label: ui.Msg("deleted"), Tone: "bad"}
	case history.Moved:
		return badge{Label: ui.Msg("moved from %s", c.From), Tone: "info"}
	default:
		return badge{Label: ui.Msg("changed")}
	}
}

// patchOf returns a file's change as a unified diff, with what a diff cannot say as notes at its top.
func patchOf(x *visit, r *report.Review, f history.File) (string, error) {
	d, err := r.Compare(f)
	notes := d.Notes
	if d.Change != snapshot.Modified {
		notes = append([]string{change{File: d.File}.Badge().Label.In(ui.Language(x.r))}, notes...)
	}
	patch := fmt.Sprintf("diff a/%s b/%[1]s\n", render.Line(d.Path))
	if len(notes) > 0 {
		patch += strings.Join(notes, "; ") + "\n"
	}
	return patch + d.Patch, err
}

type timeline struct {
	Pager *ui.Pager
	Steps []shownStep
	Total int
	// Whole stands in for the steps of a run that has none.
	Whole shownStep
}

type shownStep struct {
	Number   int
	Commands []string
	Ended    time.Time
	// Kept says that it has a checkpoint.
	Kept    bool
	Changes few[change]
}

func (t *timeline) fill(x *visit, r *report.Review) error {
	t.Total, t.Pager = len(r.Steps), ui.NewPager(x.r)
	previews := ui.NewPager(&http.Request{URL: new(url.URL)}) // They all fit on its first page.
	if t.Total == 0 {
		return t.Whole.preview(x, r, previews)
	}
	for i, step := range r.Steps {
		if !t.Pager.PlaceOneOf(stepsPerPage) {
			continue
		}
		shown := shownStep{Number: i + 1, Commands: step.Commands, Ended: step.Ended, Kept: step.After != nil}
		if shown.Kept {
			if err := shown.preview(x, r, previews); err != nil {
				return err
			}
		}
		t.Steps = append(t.Steps, shown)
	}
	return nil
}

func (s *shownStep) preview(x *visit, r *report.Review, pager *ui.Pager) error {
	files, err := ownersFirst(r.Files(s.Number))
	if err != nil {
		return err
	}
	listed, room := fewOf(files), previewRows
	s.Changes.More = listed.More
	for i, f := range listed.Items {
		c := changeOf(r, s.Number, files, i)
		if i < previewFiles && f.Op != history.Moved && max(f.Old.Size, f.New.Size) <= previewFileSize {
			patch, err := patchOf(x, r, f)
			if rows := strings.Count(patch, "\n") + len(patch)/previewRowBytes; err == nil && rows <= room {
				room -= rows
				c.Diff, err = pager.Diff(strings.NewReader(patch))
			}
			if err != nil {
				return err
			}
		}
		s.Changes.Items = append(s.Changes.Items, c)
	}
	return nil
}

type changesPage struct {
	shownRun
	Step     int
	Commands []string
	OneFile  bool
	Pager    *ui.Pager
	// It has a Diff, or else lists the files.
	Diff    *ui.Diff
	Changes []change
	Files   int
}

func (s *server) showChanges(x *visit, run shownRun) error {
	page := changesPage{shownRun: run, Pager: ui.NewPager(x.r)}
	if err := s.review(run, func(r *report.Review) error { return page.fill(x, r) }); err != nil {
		return err
	}
	return x.show("changes", page)
}

func (p *changesPage) fill(x *visit, r *report.Review) (err error) {
	if p.Step, err = stepOf(x, r); err != nil {
		return err
	}
	if p.Step > 0 {
		p.Commands = r.Steps[p.Step-1].Commands
	}
	files, err := ownersFirst(r.Files(p.Step))
	if err != nil {
		return err
	}
	if p.OneFile = x.r.PathValue("file") != ""; p.OneFile {
		n, err := strconv.Atoi(x.r.PathValue("file"))
		if err != nil || n < 1 || n > len(files) {
			return ui.Refuse(http.StatusNotFound, ui.Msg("This step changed no such file."))
		}
		files = files[n-1 : n]
	}
	if p.Files = len(files); p.Files > maxCompared {
		for i := range files {
			if p.Pager.PlaceOneOf(maxCompared) {
				p.Changes = append(p.Changes, changeOf(r, p.Step, files, i))
			}
		}
		return nil
	}
	p.Diff, err = p.Pager.Diff(&patches{x: x, review: r, files: files})
	return err
}

// patches reads as the diff of some files, and holds one file's at a time.
type patches struct {
	x       *visit
	review  *report.Review
	files   []history.File
	current strings.Reader
}

func (p *patches) Read(into []byte) (int, error) {
	if p.current.Len() == 0 {
		if len(p.files) == 0 {
			return 0, io.EOF
		}
		patch, err := patchOf(p.x, p.review, p.files[0])
		if err := errors.Join(err, p.x.ctx.Err()); err != nil {
			return 0, err
		}
		p.current.Reset(patch)
		p.files = p.files[1:]
	}
	return p.current.Read(into)
}
