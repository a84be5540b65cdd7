package run

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"porta/internal/audit"
	"porta/internal/clock"
	"porta/internal/history"
	"porta/internal/render"
	"porta/internal/sandbox"
	"porta/internal/snapshot"
	"porta/internal/store"
	"porta/internal/workspace"
)

type checkpointsPart struct {
	*history.Recording
	// tidied is set by a part that writes to the run's folders after stop.
	tidied bool

	work       *work
	endSteps   context.CancelFunc
	startTimer func()
	thought    atomic.Pointer[time.Time] // when a request last left for the model
}

// addCheckpoints records the run's folders now, at each step, and at the end.
func (r *run) addCheckpoints(ctx context.Context) error {
	h, err := history.Open(r.Workspace.Dir())
	if err != nil {
		return err
	}
	r.atEnd(func(context.Context) error { return r.closeHistory(h) })

	c := &r.checkpoints
	c.work = &work{out: r.Stderr}
	done := c.work.show("taking a checkpoint")
	c.Recording, err = h.Begin(ctx, r.setting(), &c.work.Progress)
	if done(); err != nil {
		return err
	}
	r.protect(c.Gaps)
	r.noteDetached(c.Detached)

	r.atEnd(func(ctx context.Context) error {
		defer c.Close()
		if _, err := c.stop(ctx); err != nil {
			return err
		}
		return finishRecording(ctx, h, c.Recording, c.tidied, r.record)
	})
	return nil
}

// setting names all that the layers so far let the run write in place, and all that they hide there.
func (r *run) setting() history.Setting {
	repo := r.git.pins.Repo
	writable := r.view.Writable
	if repo.Verified() {
		writable = append(slices.Clip(writable), repo.CommonDir)
	}
	var hidden []string
	for _, layer := range r.spec.Layers {
		for _, mount := range layer.Mounts {
			if mount.Kind == sandbox.KindHidden {
				hidden = append(hidden, mount.Target)
			}
		}
	}
	return history.Setting{
		ID: r.record.ID, Started: r.record.Started, Workspace: snapshot.Path(r.Workspace.Root),
		Folders: history.Folders(writable, hidden),
		GitDir:  snapshot.Path(repo.GitDir), CommonDir: snapshot.Path(repo.CommonDir),
	}
}

// noteDetached leaves git's objects to the report: they never change, so nobody relies on their links.
func (r *run) noteDetached(files []string) {
	if len(files) == 0 {
		return
	}
	event, example := audit.Event{Kind: audit.RunNotice, Rule: audit.Routine}, files[0]
	if i := slices.IndexFunc(files, func(file string) bool { return !strings.Contains(file, "/.git/") }); i >= 0 {
		event.Rule, example = "", files[i]
	}
	event.Detail = fmt.Sprintf("hard links to files outside were replaced by copies, so that no run can change those: %d, such as %s", len(files), example)
	r.note(event)
}

// protect names what no checkpoint could bring back, and makes it read-only.
func (r *run) protect(gaps []snapshot.Gap) {
	const named = 10
	for i, gap := range gaps {
		detail := fmt.Sprintf("%s is %s, so it is read-only in the run", gap.Path, gap.Why)
		if gap.Why == snapshot.TooDeep { // No mount can name it.
			detail = fmt.Sprintf("%.200s… is %s, so undo does not cover it", gap.Path, gap.Why)
		} else {
			r.add(sandbox.Layer{Mounts: []sandbox.Mount{sandbox.ReadOnly(gap.Path, gap.Path)}})
		}
		r.note(audit.Event{Kind: audit.RunNotice, Rule: audit.Routine, Subject: gap.Path, Detail: detail})
		if i < named {
			fmt.Fprintf(r.Stderr, "porta: %s\n", render.Line(detail))
		}
	}
	if len(gaps) > named {
		fmt.Fprintf(r.Stderr, "porta: so are %d more, which `porta report --all` lists\n", len(gaps)-named)
	}
}

// followModel takes a checkpoint while the model thinks, and holds back its reply until that is done.
func (r *run) followModel(ctx context.Context) error {
	c := &r.checkpoints
	steps, endSteps := context.WithCancel(context.WithoutCancel(ctx))
	c.endSteps, c.startTimer = endSteps, func() { go r.stepOnTimer(steps) }
	r.network.hooks.Thinking = func() func() error {
		now, taken := time.Now(), make(chan error, 1)
		c.thought.Store(&now)
		go func() { taken <- r.stopUnless(steps, c.Step(steps, now)) }()
		return func() error { return <-taken }
	}
	r.network.hooks.Asked = func(commands []string) { _ = r.stopUnless(steps, c.Asked(commands)) }
	return nil
}

// stepOnTimer stands in for a model that is absent or has long been silent. Its
// pauses grow with the run, and are never so short that checkpoints slow it.
func (r *run) stepOnTimer(steps context.Context) {
	const shortest, longest, silence = 5 * time.Second, time.Minute, 10 * time.Minute
	c := &r.checkpoints
	for pause := shortest; clock.Sleep(steps, pause) == nil; {
		now := time.Now()
		if thought := c.thought.Load(); thought == nil || now.Sub(*thought) > silence {
			if r.stopUnless(steps, c.Step(steps, now)) != nil {
				return
			}
		}
		pause = max(shortest, min(time.Since(r.record.Started)/10, longest), 20*time.Since(now))
	}
}

// stopUnless ends a run whose step could not be recorded, unless it is over anyway.
func (r *run) stopUnless(steps context.Context, err error) error {
	if err != nil && steps.Err() == nil {
		r.Box.Stop(err)
	}
	return err
}

// stop takes the checkpoint after the run, once, and reports whether anything at all differs from before it.
func (c *checkpointsPart) stop(ctx context.Context) (differs bool, err error) {
	c.endSteps()
	defer c.work.show("taking a checkpoint")()
	if err := c.Stop(ctx); err != nil {
		return true, err
	}
	past := c.Run()
	return !slices.Equal(past.Before, past.After), nil
}

func finishRecording(ctx context.Context, h *history.History, recording *history.Recording, tidied bool, record *store.Run) error {
	err := recording.Finish(ctx, tidied)
	if err == nil {
		record.Changed, err = h.Changed(recording.Run())
	}
	return err
}

func (r *run) closeHistory(h *history.History) error {
	if err := h.Close(); err != nil {
		return err
	}
	if err := history.Prune(r.Workspace.Dir()); err != nil {
		r.notice("old checkpoints could not be pruned: "+err.Error(), "")
	}
	return nil
}

// recoverCheckpoints finishes the recording of a run or an undo whose porta died. Sweep is called whatever fails.
func recoverCheckpoints(ctx context.Context, w workspace.Workspace, record *store.Run, sweep func() error) error {
	h, err := history.Open(w.Dir())
	if err != nil {
		return errors.Join(err, sweep())
	}
	defer h.Close()
	recording, err := h.Resume(record.ID)
	if recording == nil {
		return errors.Join(err, sweep())
	}
	defer recording.Close()
	if err := errors.Join(recording.Stop(ctx), sweep()); err != nil {
		return err
	}
	if died := recording.Run().Died; died.After(record.Started) {
		record.Used.Time = died.Sub(record.Started)
	}
	return finishRecording(ctx, h, recording, true, record)
}
