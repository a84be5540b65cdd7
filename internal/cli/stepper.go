package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"porta/internal/config"
	"porta/internal/door"
	"porta/internal/hint"
	"porta/internal/pager"
	"porta/internal/render"
	"porta/internal/request"
)

// A stepper takes the owner through the requests that were waiting when it began, one at a time.
type stepper struct {
	*app
	door    *door.Door
	waiting []*request.Request
}

// A move is where the owner goes from a request, relative to it.
type move int

const (
	back move = iota - 1
	again
	onward
)

var errLeft = errors.New("the owner left")

func (s stepper) run(ctx context.Context) error {
	choice, err := s.prompt(s.palette().Paint(render.Strong, "Press Enter to read them one by one, or q to quit: "))
	if err != nil || strings.EqualFold(choice, "q") || strings.EqualFold(choice, "quit") {
		return nil //nolint:nilerr // The end of input is one more way to quit.
	}
	for at, step := 0, onward; at < len(s.waiting); at += int(step) {
		if at < 0 {
			at, step = 0, onward
		}
		r, err := s.door.Get(ctx, s.waiting[at].ID)
		if err == nil && r.State != request.Waiting {
			if step == again {
				s.say("%s", r.Status())
				step = onward
			}
			continue
		}
		if err == nil {
			step, err = s.visit(ctx, r, fmt.Sprintf("%d of %d", at+1, len(s.waiting)))
		}
		if errors.Is(err, errLeft) {
			break
		} else if err != nil {
			s.complain(err)
			step = onward
		}
	}
	switch waiting, err := s.door.DB.WaitingRequests(ctx, ""); {
	case err != nil:
		return err
	case waiting == 0:
		s.say("nothing is waiting")
	default:
		s.say("%d still waiting", waiting)
	}
	return nil
}

// visit shows all of r, and does what the owner then chooses. No single key approves or denies.
func (s stepper) visit(ctx context.Context, r *request.Request, place string) (move, error) {
	fmt.Fprintf(s.stdout, "\n%s\n", s.palette().Paint(render.Faint, "── "+place+" ──"))
	var warnings []string
	unseen := pager.Pager{State: s.state, Stdout: s.stdout, Stderr: s.stderr}.Show(r.Caller.Workspace, func(w io.Writer) (err error) {
		warnings, err = s.door.Show(ctx, s.palette().Request(w, request.QuoteMark), r)
		return err
	})
	if unseen != nil {
		s.complain(unseen)
	}
	yes := "approve"
	if r.Tool == config.QuestionTool {
		yes = "answer"
	}
	for {
		choice, err := s.prompt(fmt.Sprintf("\n%s %s\n%s ", s.palette().Paint(render.Accent, r.ID), render.Line(r.Sentence),
			s.palette().Paint(render.Strong, "[a]"+yes[1:]+", [d]eny, [n]ext, [p]revious, [r]ead again or [q]uit?")))
		if err != nil {
			return again, errLeft
		}
		switch strings.ToLower(choice) {
		case "a", yes:
			err = s.agree(ctx, r, warnings, unseen)
		case "d", "deny":
			err = s.refuse(ctx, r)
		case "n", "next", "":
			return onward, nil
		case "p", "previous":
			return back, nil
		case "r", "read":
			return again, nil
		case "q", "quit":
			return again, errLeft
		default:
			continue
		}
		if err == nil {
			return onward, nil
		}
		s.complain(err)
		if now, err := s.door.Get(ctx, r.ID); err != nil || now.State != request.Waiting {
			return onward, err
		}
	}
}

// agree approves r or answers it, unless something kept the owner from seeing all of it.
func (s stepper) agree(ctx context.Context, r *request.Request, warnings []string, unseen error) error {
	switch {
	case unseen != nil:
		return hint.With(fmt.Errorf("it was not shown whole: %w", unseen), "read it again, or leave and run `porta approve %s`", r.ID)
	case r.Tool != config.QuestionTool:
		if err := s.door.Check(ctx, r, true); err != nil {
			return err
		}
		return s.approve(ctx, s.door, r, warnings, false)
	}
	text, err := s.prompt("Your answer: ")
	if err != nil || text == "" {
		return errors.New("nothing was answered")
	}
	if len(text) >= longestLine {
		return hint.With(errors.New("the terminal may have cut that answer short, so nothing was answered"), "give a long one with `porta answer %s TEXT`", r.ID)
	}
	return s.answer(ctx, r.ID, text)
}

func (s stepper) refuse(ctx context.Context, r *request.Request) error {
	reason, err := s.prompt("A reason for the agent, or just Enter (Ctrl-D goes back): ")
	if err != nil {
		return errors.New("nothing was denied")
	}
	return s.deny(ctx, r.ID, reason)
}
