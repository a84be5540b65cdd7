package run

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	"porta/internal/audit"
	"porta/internal/hint"
	"porta/internal/resident"
	"porta/internal/sandbox"
	"porta/internal/store"
)

// ErrStopped is the cause with which a run is ended on request.
var ErrStopped = errors.New("stopped on request")

func (r *run) prepare(ctx context.Context) error {
	for _, part := range r.parts() {
		if err := part(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) saveStart(ctx context.Context) error {
	return r.Door.DB.Update(ctx, func(tx *store.Tx) error {
		if err := tx.SaveRun(ctx, r.record); err != nil {
			return err
		}
		return tx.Record(ctx, append([]audit.Event{runEvent(audit.RunStarted, r.record)}, r.notes.open()...)...)
	})
}

// supervise starts the command, waits for the end of all that it started, and notes how it ended.
func (r *run) supervise(ctx context.Context) error {
	serveCtx, stopServing := context.WithCancel(context.WithoutCancel(ctx))
	defer stopServing()
	// The disk is flushed while the walls go up.
	if err := errors.Join(r.saveStart(ctx), r.buildAndServe(serveCtx)); err != nil {
		return err
	}
	if err := r.Box.Start(); err != nil {
		return err
	}
	r.checkpoints.startTimer()
	if r.Started != nil {
		r.Started()
	}
	defer resident.AfterStart()()
	defer context.AfterFunc(ctx, func() { r.Box.Stop(ErrStopped) })()
	result, err := r.Box.Wait()
	if err != nil {
		return err
	}
	r.update(func(record *store.Run) { err = conclude(record, result) })
	return err
}

// hit ends the run at a ceiling that the sandbox does not keep. The command
// has until grace is over to end by itself, and the ceiling is named either way.
func (r *run) hit(ceiling string, grace time.Duration) {
	r.update(func(record *store.Run) {
		if record.Ceiling == "" {
			record.Ceiling = ceiling
			time.AfterFunc(grace, func() { r.Box.Stop(ErrStopped) })
		}
	})
}

func conclude(record *store.Run, result sandbox.Result) error {
	used := result.Usage
	record.Used.Time, record.Used.Memory, record.Used.Processes, record.Used.Disk = used.Time, used.Memory, used.Processes, used.Disk
	record.Modes = result.Modes
	if record.Ceiling == "" {
		record.Ceiling = string(result.Ceiling)
	}
	stopped := errors.Is(result.Cause, ErrStopped)
	switch {
	case result.Cause != nil && !stopped:
		return result.Cause
	case record.Ceiling != "":
		record.Ending, record.Exit = store.HitCeiling, ExitCeiling
	case stopped && result.Code == 0: // Work that was cut short is no success.
		record.Ending, record.Exit = store.Stopped, 128+int(syscall.SIGTERM)
	case stopped || result.Signal != 0:
		record.Ending, record.Exit = store.Stopped, result.Code
	default:
		record.Ending, record.Exit = store.Exited, result.Code
	}
	return nil
}

// finish lets the parts end, and stores how the run did.
func (r *run) finish(ctx context.Context, failure error) error {
	if unfinished := r.end(ctx); unfinished != nil {
		// The record stays open, so the next command takes up what is left, as after a crash.
		r.record.Ending, r.record.Exit, r.record.Error = store.Broke, ExitCannotStart, unfinished.Error()
		return errors.Join(failure, unfinished)
	}
	if failure != nil {
		r.record.Ending, r.record.Exit, r.record.Error = store.Broke, ExitCannotStart, failure.Error()
	}
	if notRun, ok := errors.AsType[*sandbox.ExecError](failure); ok {
		r.record.Exit = notRun.Code()
		failure = hint.With(failure, "a run sees the system, the toolchains on PATH and the workspace; [sandbox] read in porta.toml adds more")
	}
	r.record.Ended = time.Now()
	if err := saveEnd(ctx, r.Door.DB, r.record); err != nil {
		return errors.Join(failure, err)
	}
	r.lock.settle()
	return failure
}

func saveEnd(ctx context.Context, db *store.DB, record *store.Run) error {
	event := runEvent(audit.RunEnded, record)
	event.Rule, event.Detail = record.Ceiling, fmt.Sprintf("%s, exit %d", record.Ending, record.Exit)
	return db.Update(ctx, func(tx *store.Tx) error {
		if err := tx.SaveRun(ctx, record); err != nil {
			return err
		}
		return tx.Record(ctx, event)
	})
}

func runEvent(kind audit.Kind, record *store.Run) audit.Event {
	return audit.Event{Kind: kind, Workspace: record.Workspace, Run: record.ID, Subject: record.Command[0]}
}
