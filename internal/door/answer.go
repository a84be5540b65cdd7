package door

import (
	"context"
	"errors"
	"fmt"
	"io"

	"porta/internal/hint"
	"porta/internal/request"
	"porta/internal/store"
)

// load returns a request as it stands now, with its files.
func (d *Door) load(ctx context.Context, id string) (*request.Request, error) {
	r, err := d.Get(ctx, id)
	if err != nil {
		return nil, err
	}
	return r, errors.Join(d.DB.LoadFiles(ctx, r), d.loadPersonal(ctx, r))
}

// Show writes all of r, as a person must see it before approving, and returns the warnings in it.
func (d *Door) Show(ctx context.Context, w io.Writer, r *request.Request) (warnings []string, err error) {
	terminal := request.NewTerminal(w, r)
	err = d.LayOut(ctx, r, terminal)
	return terminal.Warnings(), errors.Join(err, terminal.Flush())
}

// LayOut gives a layout all of r's fields, files and evidence. After an error it has not had all, and r must not be approved.
func (d *Door) LayOut(ctx context.Context, r *request.Request, layout request.Layout) error {
	if err := d.DB.LoadFiles(ctx, r); err != nil {
		return err
	}
	page := request.NewPage(layout, r)
	if !r.HasEvidence {
		return nil
	}
	tool, err := d.Catalog.Find(ctx, r.Call)
	if err != nil {
		return err
	}
	witness, ok := tool.(Witness)
	if !ok {
		return fmt.Errorf("%s cannot show all of request %s", r.Tool, r.ID)
	}
	return witness.Evidence(ctx, r, page)
}

// An Approval is a person's yes to one request.
type Approval struct {
	Hash string // Of the request as the person saw it.
	By   string
	// Hold leaves the execution to a later Execute or Approve.
	Hold bool
}

// ErrNotShown says that an answer names another hash than its request's.
var ErrNotShown = hint.With(errors.New("the hash is not that of this request, so it is not what the person saw"), "show the request again")

// Approve is the one way to say yes to a request. It decides the request again, records the approval and,
// unless that is held, executes it as Execute does. One that is already approved is only executed.
//
// A request that cannot be executed yet, as for want of a credential, stays as it was.
// After an error, a request is returned only if its effect was started.
func (d *Door) Approve(ctx context.Context, id string, approval Approval) (*request.Request, error) {
	r, err := d.load(ctx, id)
	switch {
	case err != nil:
		return nil, err
	case r.Hash != approval.Hash:
		return nil, ErrNotShown
	case r.State == request.Approved && !approval.Hold:
		return d.executeHeld(ctx, r)
	case r.State != request.Waiting:
		return nil, &StateError{r}
	}
	tool, j, err := d.check(ctx, r, !approval.Hold)
	if err == nil {
		err = d.recordApproval(ctx, r, approval)
	}
	switch {
	case err != nil:
		return nil, err
	case approval.Hold:
		return r, nil
	}
	return d.executeChecked(ctx, tool, r, j)
}

func (d *Door) recordApproval(ctx context.Context, r *request.Request, approval Approval) error {
	_, digests, err := d.destinations(ctx, r)
	if err != nil {
		return err
	}
	r.ApprovedHash = approval.Hash
	return d.ifMoved(ctx, r, d.DB.Update(ctx, func(tx *store.Tx) error {
		if err := tx.AddDestinations(ctx, r.Caller.Account, digests); err != nil {
			return err
		}
		return d.moveIn(ctx, tx, r, change{to: request.Approved, by: approval.By})
	}))
}

// Resolve ends a request of unknown outcome as done or failed, on the word of a person who has looked. It executes nothing.
func (d *Door) Resolve(ctx context.Context, id string, happened bool, by string) (*request.Request, error) {
	r, err := d.Get(ctx, id)
	if err != nil {
		return nil, err
	}
	if r.State != request.Unknown {
		return nil, &StateError{r}
	}
	c := change{to: request.Failed, reason: "a person found that it did not happen", result: r.Result, by: by}
	if happened {
		c.to, c.reason = request.Done, "a person found that it happened"
	}
	return r, d.move(ctx, r, c)
}

// Deny ends a request that waits, or takes back an approval that is held.
func (d *Door) Deny(ctx context.Context, id, reason, by string) (*request.Request, error) {
	return d.end(ctx, id, change{to: request.Denied, reason: reason, by: by})
}

// Retry makes a fresh request from one that has ended.
func (d *Door) Retry(ctx context.Context, id string) (*request.Request, error) {
	old, err := d.load(ctx, id)
	switch {
	case err != nil:
		return nil, err
	case !old.State.Ended():
		return nil, hint.With(&StateError{old}, "only a request that has ended can be made again")
	case old.Erased() || !old.Intact():
		return nil, hint.With(fmt.Errorf("the content of request %s is no longer kept as it was made", id), "make the call again")
	}
	tool, err := d.find(ctx, old)
	if err != nil {
		return nil, err
	}
	old.Caller.Tainted = true
	return d.Submit(ctx, tool, old.Call)
}

// Withdraw cancels a request that its source no longer wants.
func (d *Door) Withdraw(ctx context.Context, id, reason string) (*request.Request, error) {
	return d.end(ctx, id, change{to: request.Cancelled, reason: reason})
}

func (d *Door) end(ctx context.Context, id string, c change) (*request.Request, error) {
	r, err := d.Get(ctx, id)
	if err != nil {
		return nil, err
	}
	if r.State != request.Waiting && r.State != request.Approved {
		return nil, &StateError{r}
	}
	return r, d.move(ctx, r, c)
}
