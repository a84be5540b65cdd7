package run

import (
	"context"
	"time"

	"porta/internal/audit"
	"porta/internal/view"
)

type viewPart struct{ *view.View }

func (r *run) addView(context.Context) (err error) {
	if r.view.View, err = view.Build(r.Workspace.State, r.Config, r.Command[0]); err != nil {
		return err
	}
	r.add(r.view.Layer)
	r.atEnd(r.rescueHidden())

	for _, hidden := range r.view.Hidden {
		r.note(audit.Event{Kind: audit.FileHidden, Subject: hidden.Path, Detail: string(hidden.Why)})
	}
	for _, dir := range r.view.Exposed {
		r.notice(dir+" is on your PATH, and the run could write to it", "review what is there before you use it")
	}
	for _, entry := range r.view.Ignored {
		r.notice(entry+" was left off PATH, since a run in another workspace could write to it", "to use it, add it to [sandbox] read")
	}
	r.spec.Remasked = func(path string) {
		r.notice(path+" was replaced during the run, and was in its sight for a moment", "")
	}
	return nil
}

// rescueHidden copies a deleted hidden file within a second, since it would die with porta. It returns the view's ending.
func (r *run) rescueHidden() (settle func(context.Context) error) {
	tell := func(rescued []view.Rescued, err error) error {
		for _, file := range rescued {
			r.notice("the hidden file "+file.Path+" was deleted or replaced during the run", "its old content is in "+file.Copy)
		}
		return err
	}
	ending := make(chan struct{})
	go func() {
		for tick := time.Tick(time.Second); ; {
			select {
			case <-tick:
				_ = tell(r.view.Rescue()) // What fails is tried again, and told at the end.
			case <-ending:
				return
			}
		}
	}()
	return func(context.Context) error {
		ending <- struct{}{}
		return tell(r.view.Settle())
	}
}

// notice tells the owner something in the run's report.
func (r *run) notice(detail, hint string) {
	r.note(audit.Event{Kind: audit.RunNotice, Detail: detail, Hint: hint})
}
