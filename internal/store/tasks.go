package store

import (
	"context"
	"database/sql"
	"fmt"
	"iter"
	"time"

	"porta/internal/task"
)

// Task is what a relay keeps of a task.
type Task struct {
	task.Assignment
	Seq int64
	// Key is the idempotency key, and Digest stands for what was asked under it.
	Key, Digest      string
	Created, Updated time.Time
	// Erased says that its text and its events are gone.
	Erased bool

	State   task.State
	History []TaskStep
	Attempt string
	// Reported is the Seq of the worker's latest report.
	Reported                    int64
	TurnID, Link, Result, Error string
}

// TaskStep is a state that a task has been in.
type TaskStep struct {
	State task.State `json:"state"`
	Since time.Time  `json:"since"`
}

const taskColumns = `seq, id, idempotency, digest, workspace, timeout, previous_id, created, updated, erased,
	state, attempt, reported, thread_id, turn_id, link, history, error, instruction, result`

func (q Queries) tasks(ctx context.Context, clauses string, args ...any) iter.Seq2[Task, error] {
	return each(ctx, q, func(rows *sql.Rows) (t Task, err error) {
		err = rows.Scan(&t.Seq, &t.ID, &t.Key, &t.Digest, &t.Workspace, &t.TimeoutSeconds, &t.PreviousID,
			instant{&t.Created}, instant{&t.Updated}, &t.Erased, &t.State, &t.Attempt, &t.Reported, &t.ThreadID, &t.TurnID,
			&t.Link, asJSON[[]TaskStep]{&t.History}, &t.Error, &t.Instruction, &t.Result)
		return t, err
	}, `SELECT `+taskColumns+` FROM tasks `+clauses, args...)
}

const (
	liveStates  = `('leased', 'running', 'awaiting_local_approval', 'cancel_requested', 'needs_reconciliation')`
	finalStates = `('succeeded', 'failed', 'cancelled', 'timed_out')`
)

// Task returns the task with an id, or ErrNotFound.
func (q Queries) Task(ctx context.Context, id string) (Task, error) {
	return first(q.tasks(ctx, `WHERE id = $1`, id))
}

// TaskByKey returns the task with an idempotency key, or ErrNotFound.
func (q Queries) TaskByKey(ctx context.Context, key string) (Task, error) {
	return first(q.tasks(ctx, `WHERE idempotency = $1`, []byte(key)))
}

// LiveTask returns the one task that has been claimed and is not final, or ErrNotFound.
func (q Queries) LiveTask(ctx context.Context) (Task, error) {
	return first(q.tasks(ctx, `WHERE state IN `+liveStates))
}

// NextTask returns the oldest queued task of the given workspaces, or ErrNotFound.
func (q Queries) NextTask(ctx context.Context, workspaces []string) (Task, error) {
	var w where
	listed := list(&w, workspaces)
	return first(q.tasks(ctx, `WHERE state = 'queued' AND workspace IN `+listed+` ORDER BY seq LIMIT 1`, w.args...))
}

// Tasks streams up to limit tasks after a seq, oldest first: those in a state, if one is given.
func (q Queries) Tasks(ctx context.Context, state task.State, after int64, limit int) iter.Seq2[Task, error] {
	var w where
	w.equal("state", string(state))
	w.terms = append(w.terms, "seq > "+w.param(after))
	clauses := w.String() + ` ORDER BY seq LIMIT ` + w.param(limit)
	return q.tasks(ctx, clauses, w.args...)
}

// TaskCounts returns how many tasks are in each state that any is in.
func (q Queries) TaskCounts(ctx context.Context) (map[task.State]int, error) {
	counts := map[task.State]int{}
	_, err := Collect(each(ctx, q, func(rows *sql.Rows) (state task.State, err error) {
		var n int
		err = rows.Scan(&state, &n)
		counts[state] = n
		return state, err
	}, `SELECT state, COUNT(*) FROM tasks GROUP BY state`))
	return counts, err
}

// TasksHeld returns how many tasks are not erased.
func (q Queries) TasksHeld(ctx context.Context) (n int, err error) {
	err = q.one(ctx, []any{&n}, `SELECT COUNT(*) FROM tasks WHERE erased = FALSE`)
	return n, err
}

// ThreadBusy reports whether a thread has a task that is not final.
func (q Queries) ThreadBusy(ctx context.Context, thread string) (busy bool, err error) {
	err = q.one(ctx, []any{&busy}, `SELECT EXISTS (SELECT 1 FROM tasks
		WHERE (state = 'queued' OR state IN `+liveStates+`) AND thread_id = $1)`, thread)
	return busy, err
}

// AttemptReported reports whether the worker has reported under an attempt, on a task that has changed since then.
func (q Queries) AttemptReported(ctx context.Context, attempt string, since time.Time) (reported bool, err error) {
	err = q.one(ctx, []any{&reported}, `SELECT EXISTS (SELECT 1 FROM tasks WHERE attempt = $1 AND reported > 0 AND updated >= $2)`,
		attempt, since.UnixMicro())
	return reported, err
}

// AddTask stores a task that has yet to be claimed, and sets its Seq.
func (tx *Tx) AddTask(ctx context.Context, t *Task) error {
	return tx.one(ctx, []any{&t.Seq}, `INSERT INTO tasks (`+taskColumns+`)
		VALUES ((SELECT COALESCE(MAX(seq), 0) + 1 FROM tasks), $1, $2, $3, $4, $5, $6, $7, $7, FALSE, $8, '', 0, $9, '', '', $10, $11, $12, $11)
		RETURNING seq`, t.ID, []byte(t.Key), t.Digest, t.Workspace, t.TimeoutSeconds, t.PreviousID, t.Created.UnixMicro(),
		t.State, t.ThreadID, asJSON[[]TaskStep]{&t.History}, []byte{}, []byte(t.Instruction))
}

// SaveTask stores how far a task has come. It fails unless the stored one is still in the state was.
func (tx *Tx) SaveTask(ctx context.Context, t Task, was task.State) error {
	saved, err := tx.exec(ctx, `UPDATE tasks SET updated = $3, state = $4, attempt = $5, reported = $6, thread_id = $7, turn_id = $8,
		link = $9, history = $10, error = $11, result = $12 WHERE id = $1 AND state = $2`,
		t.ID, was, t.Updated.UnixMicro(), t.State, t.Attempt, t.Reported, t.ThreadID, t.TurnID,
		t.Link, asJSON[[]TaskStep]{&t.History}, []byte(t.Error), []byte(t.Result))
	if err == nil && !saved {
		return fmt.Errorf("the task %s is no longer %s", t.ID, was)
	}
	return err
}

// EraseTasks erases the text and the events of the final tasks that last changed before cutoff.
func (db *DB) EraseTasks(ctx context.Context, cutoff time.Time) error {
	const due = `erased = FALSE AND updated < $1 AND state IN ` + finalStates
	var erased bool
	err := db.Update(ctx, func(tx *Tx) error {
		_, err := tx.exec(ctx, `DELETE FROM task_events WHERE task IN (SELECT id FROM tasks WHERE `+due+`)`, cutoff.UnixMicro())
		if err == nil {
			erased, err = tx.exec(ctx, `UPDATE tasks SET erased = TRUE, instruction = $2, result = $2, error = $2 WHERE `+due, cutoff.UnixMicro(), []byte{})
		}
		return err
	})
	if err == nil && erased && !db.Shared() { // The write-ahead log has the old pages.
		_, err = db.pool.ExecContext(ctx, `PRAGMA wal_checkpoint(TRUNCATE)`)
	}
	return err
}

// TaskEvent is an event of a task, with the Seq of the report that brought it.
type TaskEvent struct {
	task.Event
	Seq, Report int64
	Created     time.Time
}

// TaskEvents streams up to limit events of a task after a seq, oldest first.
func (q Queries) TaskEvents(ctx context.Context, id string, after int64, limit int) iter.Seq2[TaskEvent, error] {
	return each(ctx, q, func(rows *sql.Rows) (e TaskEvent, err error) {
		err = rows.Scan(&e.Seq, &e.Report, asJSON[task.Event]{&e.Event}, instant{&e.Created})
		return e, err
	}, `SELECT seq, report, payload, created FROM task_events WHERE task = $1 AND seq > $2 ORDER BY seq LIMIT $3`, id, after, limit)
}

// AddTaskEvent gives a task's event the next Seq, or drops it if the task has task.MaxEvents.
func (tx *Tx) AddTaskEvent(ctx context.Context, id string, e TaskEvent) error {
	var last int64
	if err := tx.one(ctx, []any{&last}, `SELECT COALESCE(MAX(seq), 0) FROM task_events WHERE task = $1`, id); err != nil || last >= task.MaxEvents {
		return err
	}
	_, err := tx.exec(ctx, `INSERT INTO task_events VALUES ($1, $2, $3, $4, $5)`, id, last+1, e.Report, asJSON[task.Event]{&e.Event}, e.Created.UnixMicro())
	return err
}

// RelayWorker is what a relay's worker last said of itself. Seen is zero if it has never called.
type RelayWorker struct {
	task.Status
	Seen time.Time
}

// RelayWorker returns what was last saved of the worker.
func (q Queries) RelayWorker(ctx context.Context) (w RelayWorker, err error) {
	err = q.one(ctx, []any{asJSON[task.Status]{&w.Status}, instant{&w.Seen}}, `SELECT status, seen FROM relay_worker`)
	return w, err
}

// SaveRelayWorker replaces what is known of the worker.
func (tx *Tx) SaveRelayWorker(ctx context.Context, w RelayWorker) error {
	_, err := tx.exec(ctx, `UPDATE relay_worker SET status = $1, seen = $2`, asJSON[task.Status]{&w.Status}, w.Seen.UnixMicro())
	return err
}
