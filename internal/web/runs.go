package web

import (
	"errors"
	"net/http"
	"slices"
	"strconv"
	"time"

	"porta/internal/config"
	"porta/internal/render"
	"porta/internal/report"
	"porta/internal/request"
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
		if render.Line(id) != id { // PostgreSQL would not take every byte.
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

// A mark is how a state is shown: in words, in a colour and by an icon.
type mark struct {
	Label      ui.Message
	Tone, Icon string
}

func (r shownRun) Mark() mark {
	switch {
	case r.Ending == "":
		return mark{ui.Msg("Running"), "info", "clock"}
	case r.Ending == store.HitCeiling:
		return mark{ui.Msg("Hit a ceiling: %s", r.Ceiling), "warn", "warning"}
	case r.Ending == store.Stopped:
		return mark{ui.Msg("Stopped"), "", "cross"}
	case r.Ending == store.Killed:
		return mark{ui.Msg("porta was killed"), "bad", "warning"}
	case r.Ending == store.Broke:
		return mark{ui.Msg("Ended in an error"), "bad", "warning"}
	case r.Exit != 0:
		return mark{ui.Msg("Exit code %d", r.Exit), "bad", "cross"}
	case r.Undoes != "":
		return mark{ui.Msg("An undo"), "info", "undo"}
	}
	return mark{ui.Msg("Finished"), "good", "check"}
}

func (r shownRun) CommandLine() string { return render.Command(r.Command) }

func (r shownRun) Title() string { return render.Excerpt(r.CommandLine(), 100) }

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

// some is the start of a list, and how much more there is.
type some[T any] struct {
	Items []T
	More  int
}

func someOf[T any](all []T) some[T] {
	shown := min(len(all), mostListed)
	return some[T]{all[:shown], len(all) - shown}
}

type runPage struct {
	shownRun
	Meters   []ui.Meter
	Undoable bool
	UndoneBy []string
	Files    int
	Waiting  some[*request.Request]
	Deleted  some[report.Loss]
	Commits  some[report.Commit]
	Refused  some[report.Note]
	SetAside some[report.Note]
	Hidden   some[report.Note]
	Notices  some[report.Note]
	Timeline timeline
}

func (s *server) showRun(x *visit, run shownRun) error {
	r, err := s.reports().Outline(x.ctx, run.Run)
	if err != nil {
		return err
	}
	page := runPage{
		shownRun: run, Meters: run.meters(ui.Language(x.r)), Undoable: r.Undoable, UndoneBy: r.UndoneBy, Files: len(r.Files),
		Deleted: someOf(r.Deleted), Commits: someOf(r.Commits),
		Refused: someOf(r.Refused), SetAside: someOf(r.SetAside), Hidden: someOf(r.Hidden), Notices: someOf(r.Notices),
	}
	// With no state named, the index by run is the one that serves.
	asked, err := store.Collect(s.Door.DB.Requests(x.ctx, store.RequestFilter{Run: run.ID}))
	if err != nil {
		return err
	}
	page.Waiting = someOf(slices.DeleteFunc(asked, func(r *request.Request) bool { return r.State != request.Waiting || r.Expires.Before(time.Now()) }))
	if r.Undoable {
		if err := s.review(run, func(r *report.Review) error { return page.Timeline.fill(x, r) }); err != nil {
			return err
		}
	}
	return x.show("run", page)
}
