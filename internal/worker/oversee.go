package worker

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"porta/internal/outside"
	"porta/internal/permit"
	"porta/internal/task"
)

var errCancelled = errors.New("cancelled")

// oversee has a process that calls [Do] do a task for as long as it is leased, and fills the outbox up to the task's end.
func (w *worker) oversee(ctx, leased context.Context, o order, out *outbox) error {
	input, err := json.Marshal(o)
	if err != nil {
		return err
	}
	working, stop := context.WithCancel(leased)
	defer stop()
	reports, output := io.Pipe()
	cmd := outside.Self(working, "worker", "task")
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(input), output, os.Stderr
	go func() { _ = output.CloseWithError(outside.Run(cmd, 0)) }()
	defer func() { _, _ = io.Copy(io.Discard, reports) }() // Until it has exited.

	for decoder := json.NewDecoder(reports); ; {
		var r task.Report
		if err := decoder.Decode(&r); err != nil {
			r = w.lost(leased, err)
		}
		switch {
		case r.State == task.Cancelled && errors.Is(context.Cause(leased), errCancelled):
			return w.end(out, task.Report{State: r.State, Result: r.Result})
		case r.Ends():
			return w.end(out, r)
		case r.State == task.AwaitingApproval:
			r.Link = w.pointToInbox(ctx, r.Event.ApprovalID)
		case r.ThreadID != "":
			err = w.ledger.thread(o.Root, r.ThreadID).set()
		}
		if err := errors.Join(err, out.add(r)); err != nil {
			stop()
			return err
		}
	}
}

// renew keeps a lease until ctx ends, or stops its task. A task outlives an outage, but not its worker's token.
func (w *worker) renew(ctx context.Context, r task.Renewal, stop context.CancelCauseFunc) {
	if err := w.link.poll(ctx, func() (bool, error) { return w.link.Renew(ctx, r) }); ctx.Err() == nil {
		stop(cmp.Or(err, errCancelled))
	}
}

// lost returns the end of a task whose process has gone without telling it.
func (w *worker) lost(ctx context.Context, cause error) task.Report {
	if ctx.Err() != nil {
		return errStopped.as(task.Cancelled)
	}
	cause = errors.Join(cause, permit.Tool{State: w.Home.State}.Clear(ctx, w.Door))
	w.Complain(fmt.Errorf("the process of task %s broke: %w", w.ledger.Open.Task, cause))
	return errCutShort.as(task.Failed)
}

// end keeps the open task's last report, and what that shows of the login.
func (w *worker) end(out *outbox, r task.Report) error {
	if r.State == task.Succeeded {
		w.ledger.LoginFailed = time.Time{}
	} else if r.Error == string(errLogin) {
		w.ledger.LoginFailed = time.Now()
	}
	defer w.Say("task %s: %s", w.ledger.Open.Task, r.State)
	return errors.Join(w.ledger.save(), out.add(r))
}
