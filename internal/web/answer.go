package web

import (
	"errors"
	"net/http"
	"strings"

	"porta/internal/door"
	"porta/internal/httpguard"
	"porta/internal/request"
	"porta/internal/web/ui"
)

// Limits on what a person writes, in bytes.
const (
	maxReason = 1 << 10
	maxAnswer = 64 << 10
)

// answering serves a form that answers a request, and then shows what truly became of the request.
func (s *server) answering(act func(*visit, *request.Request) error) func(*visit) error {
	return s.on(func(x *visit, r *request.Request) error {
		err := x.viewer.MayAnswer(r)
		if err == nil {
			err = act(x, r)
		}
		setback, refused := errors.AsType[*ui.Refusal](err)
		switch {
		case err == nil:
			return ui.SeeOther(summary{Request: r}.Path())
		case errors.As(err, new(*door.StateError)):
			setback = ui.Refuse(http.StatusConflict, ui.Msg("Your answer changed nothing: the request no longer stood as that page showed it."))
		case !refused:
			setback = ui.Refuse(http.StatusServiceUnavailable, ui.Msg("porta could not carry that out. %s", s.explain(x, r, err)))
		}
		if r, err = s.Door.Get(x.ctx, r.ID); err != nil {
			return err
		}
		return s.showRequest(x, r, setback)
	})
}

// approve approves and executes a request, or executes one that is held. It goes on if the browser leaves.
func (s *server) approve(x *visit, r *request.Request) error {
	by, err := s.SignIn.Approval(x.r, x.viewer, r)
	if err != nil {
		return err
	}
	ctx, release, err := s.Hold(httpguard.Lasting(x.ctx), r)
	if err != nil {
		return err
	}
	defer release()
	_, err = s.Door.Approve(ctx, r.ID, door.Approval{Hash: r.Hash, By: by})
	return err
}

func (s *server) deny(x *visit, r *request.Request) error {
	reason := x.typed()
	if len(reason) > maxReason {
		return ui.Refuse(http.StatusBadRequest, ui.Msg("A reason has at most %d bytes. Shorten it, and deny again.", maxReason))
	}
	_, err := s.Door.Deny(x.ctx, r.ID, reason, x.viewer.By())
	return err
}

func (s *server) answer(x *visit, r *request.Request) error {
	answer := x.typed()
	if answer == "" || len(answer) > maxAnswer {
		return ui.Refuse(http.StatusBadRequest, ui.Msg("An answer has from 1 to %d bytes.", maxAnswer))
	}
	_, err := s.Door.Answer(x.ctx, r.ID, answer, x.viewer.By())
	return err
}

func (s *server) settle(x *visit, r *request.Request) error {
	outcome := request.State(x.r.PostForm.Get("outcome"))
	if outcome != request.Done && outcome != request.Failed {
		return ui.Refuse(http.StatusBadRequest, ui.Msg("Say whether it happened."))
	}
	_, err := s.Door.Resolve(x.ctx, r.ID, outcome == request.Done, x.viewer.By())
	return err
}

// typed returns what the person wrote in a form, with the line ends that they would have typed at a terminal.
func (x *visit) typed() string {
	return strings.TrimSpace(strings.ReplaceAll(x.r.PostForm.Get("text"), "\r\n", "\n"))
}
