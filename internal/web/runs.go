package web

import (
	"errors"
	"net/http"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"porta/internal/config"
	"porta/internal/render"
	"porta/internal/report"
	"porta/internal/sandbox"
	"porta/internal/store"
	"porta/internal/web/ui"
)

const (
	runsPerPage = 50
	// mostListed is how many things of one sort a run's page names. A link leads to the rest.
	mostListed = 12
)

func (s *server) runRoutes() []route {
	return []route{
		{"GET /runs", forOwner(s.listRuns)},
		{"GET /runs/{id}", s.ofRun(s.showRun)},
		{"GET /runs/{id}/steps/{step}", s.ofRun(s.showChanges)},
		{"GET /runs/{id}/steps/{step}/files/{file}", s.ofRun(s.showChanges)},
		{"GET /runs/{id}/undo/{step}", s.ofRun(s.offerUndo)},
		{"POST /runs/{id}/undo/{step}", s.ofRun(s.undo)},
	}
}

func forOwner(serve func(*visit) error) func(*visit) error {
	return func(x *visit) error {
		if !x.viewer.IsOwner() {
			return ui.Refuse(http.StatusForbidden, ui.Msg("Only the machine's owner sees runs."))
		}
		return serve(x)
	}
}

// ofRun serves a page about the run that the path names.
func (s *server) ofRun(serve func(*visit, shownRun) error) func(*visit) error {
	return forOwner(func(x *visit) error {
		id := x.r.PathValue("id")
		missing := ui.Refuse(http.StatusNotFound, ui.Msg("There is no such run."))
		if !storable(id) {
			return missing
		}
		record, err := s.Door.DB.LatestRun(x.ctx, store.RunFilter{ID: id})
		if errors.Is(err, store.ErrNotFound) {
			return missing
		} else if err != nil {
			return err
		}
		return serve(x, shownRun{record})
	})
}

func (s *server) reports() report.Sources { return report.Sources{Door: s.Door, State: s.State} }

type shownRun struct{ *store.Run }

func (r shownRun) Badge() badge {
	switch {
	case r.Ending == "":
		return badge{ui.Msg("Running"), "clock", "info"}
	case r.Ending == store.HitCeiling:
		return badge{ui.Msg("Hit a ceiling: %s", ui.Own(r.Ceiling)), "warning", "warn"}
	case r.Ending == store.Stopped:
		return badge{ui.Msg("Stopped"), "cross", ""}
	case r.Ending == store.Killed:
		return badge{ui.Msg("porta was killed"), "warning", "bad"}
	case r.Ending == store.Broke:
		return badge{ui.Msg("Ended in an error"), "warning", "bad"}
	case r.Exit != 0:
		return badge{ui.Msg("Exit code %d", r.Exit), "cross", "bad"}
	case r.Undoes != "":
		return badge{ui.Msg("An undo"), "undo", "info"}
	}
	return badge{ui.Msg("Finished"), "check", "good"}
}

func (r shownRun) CommandLine() string { return render.Command(r.Command) }

// Title returns the start of the command, without its program's folder.
func (r shownRun) Title() string {
	words := slices.Clone(r.Command)
	if len(words) > 0 {
		words[0] = filepath.Base(words[0])
	}
	return render.Excerpt(render.Command(words), 200)
}

func (r shownRun) Folder() string { return filepath.Base(r.Workspace) }

func (r shownRun) Took() string {
	if r.Ending == "" {
		return report.Span(time.Since(r.Started).Round(time.Second))
	}
	return report.Span(r.Used.Time)
}

func (r shownRun) meters(language string) []ui.Meter {
	used, most, number := r.Used, r.Ceilings, func(n int64) string { return ui.Number(language, n) }
	if r.Ending == "" {
		used.Time = time.Since(r.Started)
	}
	label := func(name ui.Message, mode sandbox.Mode) ui.Message {
		if mode == sandbox.Watched {
			return ui.Msg("%s (watched)", name)
		}
		return name
	}
	return []ui.Meter{
		{Label: ui.Msg("Tokens"), Value: used.Tokens, Max: most.Tokens, Used: number(used.Tokens), Limit: number(most.Tokens)},
		{Label: label(ui.Msg("Memory"), r.Modes.Memory), Value: used.Memory, Max: most.Memory, Used: report.Size(used.Memory), Limit: report.Size(most.Memory)},
		{Label: label(ui.Msg("Time"), r.Modes.Time), Value: int64(used.Time), Max: int64(most.Time), Used: r.Took(), Limit: config.Duration(most.Time).String()},
		{
			Label: label(ui.Msg("Processes"), r.Modes.Processes), Value: int64(used.Processes), Max: int64(most.Processes),
			Used: number(int64(used.Processes)), Limit: number(int64(most.Processes)),
		},
		{Label: label(ui.Msg("Disk"), r.Modes.Disk), Value: used.Disk, Max: most.Disk, Used: report.Size(used.Disk), Limit: report.Size(most.Disk)},
	}
}

type runsPage struct {
	Runs  []shownRun
	Later bool  // This is not the first page.
	Older int64 // Where the next starts, or zero.
}

func (s *server) listRuns(x *visit) error {
	var page runsPage
	filter := store.RunFilter{Limit: runsPerPage + 1}
	if micros, err := strconv.ParseInt(x.r.FormValue("before"), 10, 64); err == nil {
		filter.Until, page.Later = time.UnixMicro(micros), true
	}
	for record, err := range s.Door.DB.Runs(x.ctx, filter) {
		if err != nil {
			return err
		}
		if len(page.Runs) == runsPerPage {
			page.Older = record.Started.UnixMicro() + 1
			break
		}
		page.Runs = append(page.Runs, shownRun{record})
	}
	return x.show("runs", page)
}

// few is the start of a list, and how much more there is.
type few[T any] struct {
	Items []T
	More  int
}

func fewOf[T any](all []T) few[T] {
	shown := min(len(all), mostListed)
	return few[T]{all[:shown], len(all) - shown}
}

// waitingIn returns the oldest few of some waiting requests.
func (s *server) waitingIn(x *visit, in store.Inbox) (few[summary], error) {
	if err := s.Door.Settle(x.ctx); err != nil {
		return few[summary]{}, err
	}
	oldest, err := store.Abridged(s.Door.DB.Waiting(x.ctx, in, store.Position{}, onDesk))
	if err != nil || len(oldest) < onDesk {
		return few[summary]{Items: x.summaries(oldest)}, err
	}
	count, _, err := s.Door.DB.CountWaiting(x.ctx, in)
	return few[summary]{x.summaries(oldest), max(0, int(count)-onDesk)}, err
}

type runPage struct {
	shownRun
	Meters   []ui.Meter
	Undoable bool
	UndoneBy []string
	Files    int
	Waiting  few[summary]
	Deleted  few[report.Loss]
	Commits  few[report.Commit]
	Refused  few[report.Note]
	SetAside few[report.Note]
	Hidden   few[report.Note]
	Notices  few[report.Note]
	Timeline timeline
}

func (s *server) showRun(x *visit, run shownRun) error {
	r, err := s.reports().Outline(x.ctx, run.Run)
	if err != nil {
		return err
	}
	page := runPage{
		shownRun: run, Meters: run.meters(ui.Language(x.r)), Undoable: r.Undoable, UndoneBy: r.UndoneBy, Files: len(r.Files),
		Deleted: fewOf(r.Deleted), Commits: fewOf(r.Commits),
		Refused: fewOf(r.Refused), SetAside: fewOf(r.SetAside), Hidden: fewOf(r.Hidden), Notices: fewOf(r.Notices),
	}
	if page.Waiting, err = s.waitingIn(x, store.Inbox{Run: run.ID}); err != nil {
		return err
	}
	if r.Undoable {
		if err := s.review(run, func(r *report.Review) error { return page.Timeline.fill(x, r) }); err != nil {
			return err
		}
	}
	return x.show("run", page)
}
