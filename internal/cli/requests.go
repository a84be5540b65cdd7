package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"porta/internal/config"
	"porta/internal/control"
	"porta/internal/hint"
	"porta/internal/request"
)

func toJSON(ctx context.Context, desk control.Desk, r *request.Request) (request.JSON, error) {
	var text strings.Builder
	var err error
	if r.ID == "" { // A read leaves no request to show.
		text.WriteString(r.Sentence)
	} else {
		err = desk.Show(ctx, &text, r.ID)
	}
	return r.JSON(text.String()), err
}

func (a *app) printRequestJSON(ctx context.Context, desk control.Desk, r *request.Request) error {
	whole, err := toJSON(ctx, desk, r)
	if err != nil {
		return err
	}
	return printJSON(a.stdout, whole)
}

// outcome prints a request's id while it is open and its result once it has
// ended, and returns the error for any state but done.
func (a *app) outcome(ctx context.Context, desk control.Desk, r *request.Request, asJSON bool) (err error) {
	switch {
	case asJSON:
		err = a.printRequestJSON(context.WithoutCancel(ctx), desk, r)
	case !r.State.Ended():
		_, err = fmt.Fprintln(a.stdout, r.ID)
	case r.Tool == config.QuestionTool && r.State == request.Done:
		err = a.printOutput(append(r.Result, '\n'))
	default:
		err = a.printOutput(r.Result)
	}
	if err != nil || r.State == request.Done {
		return err
	}
	status := errors.New(strings.TrimSpace(r.Status() + "\n" + r.Note))
	if r.State.Ended() {
		return hint.With(errors.New(r.Status()), "%s", a.nextStep(r))
	}
	return exitWith(exitWaiting, hint.With(status, "%s", a.nextStep(r)))
}

func (a *app) nextStep(r *request.Request) string {
	switch {
	case r.State == request.Unknown:
		return "porta will not try it again; find out whether it happened before asking anew"
	case r.ID == "" || r.State == request.Denied:
		return ""
	case a.inside && r.State.Ended():
		return "if it is still needed, ask again"
	case a.inside:
		return fmt.Sprintf("go on with other work, and do not ask again; `porta show %s` tells how it stands", r.ID)
	case r.State.Ended():
		return fmt.Sprintf("`porta retry %s` makes a fresh request for the same thing", r.ID)
	case r.State == request.Approved:
		return fmt.Sprintf("`porta exec %s` executes it", r.ID)
	case r.Tool == config.QuestionTool:
		return fmt.Sprintf("`porta answer %s TEXT` answers it", r.ID)
	default:
		return fmt.Sprintf("`porta approve %s` shows it, and asks you", r.ID)
	}
}
