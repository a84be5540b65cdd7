package relay

import (
	"context"
	"errors"
	"net/http"
	"time"

	"porta/internal/config"
	"porta/internal/httpguard"
	"porta/internal/store"
	"porta/internal/task"
	"porta/internal/token"
)

// A worker makes a call for each event of a busy task.
const (
	workerPerSecond = 500
	workerBurst     = 5_000
)

func (r *relay) mountWorker() {
	mount(r, task.StatusPath, func(x workerCall, status task.Status) (task.Welcome, error) {
		return task.Welcome{Protocol: task.Protocol}, r.worker.hear(x.ctx, status)
	})
	mount(r, task.ClaimPath, func(x workerCall, claim task.Claim) (offer task.Offer, err error) {
		err = r.hold(x, claim.Status, func() (bool, error) {
			if offer, err = r.queue.claim(x.ctx, claim); err != nil || offer.Task != nil {
				return true, err
			}
			return r.queue.heldUp(x.ctx, claim.Status) // Only the next claim can say that its workspace is free.
		})
		return offer, err
	})
	mount(r, task.RenewPath, func(x workerCall, renewal task.Renewal) (standing task.Standing, err error) {
		arriving := true // A call that is being held says nothing of whether its caller lives.
		err = r.hold(x, renewal.Status, func() (bool, error) {
			standing, err = r.queue.standing(x.ctx, renewal.Lease, arriving)
			arriving = false
			return standing.Stop, err
		})
		return standing, err
	})
	mount(r, task.ReportPath, func(x workerCall, batch task.Batch) (task.Receipt, error) {
		return task.Receipt{Through: batch.Reports[len(batch.Reports)-1].Seq}, r.queue.report(x.ctx, batch)
	})
}

// workerCall is a request with a good worker token.
type workerCall struct {
	ctx   context.Context
	token token.Hash
}

func mount[In, Out task.Message](r *relay, path string, serve func(workerCall, In) (Out, error)) {
	r.guard.Handle("POST "+path, task.MaxMessage, func(w http.ResponseWriter, request *http.Request) error {
		x := workerCall{ctx: request.Context()}
		_, x.token = token.Parse(httpguard.Bearer(request))
		if err := r.checkWorker(x); err != nil {
			return err
		}
		if wait := r.workers.Take(string(x.token[:]), config.Rate{Count: workerPerSecond, Per: config.Span(time.Second)}, workerBurst); wait > 0 {
			return httpguard.TooSoon(wait, "this worker is over the rate limit of %d requests a second", workerPerSecond)
		}
		var in In
		if err := httpguard.ReadJSON(request, &in); err != nil {
			return err
		}
		if err := in.Check(); err != nil {
			return httpguard.Refuse(http.StatusBadRequest, "%v", err)
		}
		defer r.worker.call()()
		out, err := serve(x, in)
		if err != nil {
			return err
		}
		return httpguard.WriteJSON(w, http.StatusOK, out)
	})
}

func (r *relay) checkWorker(x workerCall) error {
	t, err := r.DB.AccessToken(x.ctx, x.token)
	if errors.Is(err, store.ErrNotFound) || err == nil && t.Role != token.Worker {
		return httpguard.Refuse(http.StatusUnauthorized, "the bearer token is missing, unknown, revoked or not a worker's")
	}
	return err
}

// hold hears the worker's status, and keeps its call waiting until there is news, for as long as its token is good.
func (r *relay) hold(x workerCall, status task.Status, news func() (bool, error)) error {
	if err := r.worker.hear(x.ctx, status); err != nil {
		return err
	}
	return r.await(x.ctx, min(task.Hold, time.Duration(r.Config.Lease)/3), func() (bool, error) {
		if err := r.checkWorker(x); err != nil {
			return false, err
		}
		return news()
	})
}
