package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"iter"
	"time"

	"porta/internal/sandbox"
)

// Ending says how a run ended.
type Ending string

// The endings. A run that has none is live.
const (
	Exited     Ending = "exited"  // The command ended by itself.
	HitCeiling Ending = "ceiling" // Run.Ceiling says which.
	Stopped    Ending = "stopped" // By a signal, or by porta stop.
	Killed     Ending = "killed"  // porta itself died, and the run with it.
	Broke      Ending = "error"   // porta could not start it or keep it safe; Run.Error says why.
)

// Run is the record of one run.
type Run struct {
	ID        string    `json:"id"`
	Workspace string    `json:"workspace"`
	Command   []string  `json:"command"`
	Started   time.Time `json:"started"`
	Ended     time.Time `json:"ended,omitzero"`
	Ending    Ending    `json:"ending,omitempty"`
	// Exit is porta run's exit code.
	Exit int `json:"exit"`
	// Ceiling is the key of the ceiling that was hit, such as "tokens_per_day".
	Ceiling string `json:"ceiling,omitempty"`
	Error   string `json:"error,omitempty"`

	// Ceilings are the run's limits, zero for none.
	Ceilings Amounts       `json:"ceilings"`
	Modes    sandbox.Modes `json:"modes"`
	Used     Amounts       `json:"used"`

	// Undoes is set if this is no command's run, but the undoing of the run with that id.
	Undoes string `json:"undoes,omitempty"`
	// Changed says whether the run changed anything that is checkpointed.
	Changed bool `json:"changed"`
	// LimitedUntil is when a usage limit that the model's provider reported will lift.
	LimitedUntil time.Time `json:"limited_until,omitzero"`
}

// Amounts measures a run. Memory and processes are peaks, and disk is growth.
type Amounts struct {
	Time      time.Duration `json:"time_ns"`
	Memory    int64         `json:"memory"`
	Processes int           `json:"processes"`
	Disk      int64         `json:"disk"`
	Tokens    int64         `json:"tokens"`
}

// SaveRun adds or replaces the record of a run.
func (tx *Tx) SaveRun(ctx context.Context, run *Run) error {
	record, err := json.Marshal(run)
	if err != nil {
		return err
	}
	_, err = tx.exec(ctx, `INSERT INTO runs VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (id) DO UPDATE SET ending = excluded.ending, record = excluded.record`,
		run.ID, run.Workspace, run.Started.UnixMicro(), run.Ending, string(record))
	return err
}

// RunFilter selects runs. What is left unset selects all.
type RunFilter struct {
	ID, Workspace string
	// Undoes selects the undos of the run with that id.
	Undoes string
	// Since is inclusive, and Until is not.
	Since, Until time.Time
	Unended      bool
	// Limit keeps only so many of the newest.
	Limit int
}

// Runs streams runs, newest first.
func (q Queries) Runs(ctx context.Context, f RunFilter) iter.Seq2[*Run, error] {
	var w where
	w.equal("id", f.ID)
	w.narrow("workspace", f.Workspace, f.Unended)
	w.since("started", f.Since)
	if f.Unended {
		w.terms = append(w.terms, "ending = ''")
	}
	if f.Undoes != "" { // Inside a JSON string, these quotes would be escaped.
		w.terms = append(w.terms, "record LIKE "+w.param(`%,"undoes":"`+f.Undoes+`"%`))
	}
	if !f.Until.IsZero() {
		w.terms = append(w.terms, "started < "+w.param(f.Until.UnixMicro()))
	}
	query := `SELECT record FROM runs` + w.String() + ` ORDER BY started DESC`
	if f.Limit > 0 { // The index alone finds which, so no other record is read.
		query = `SELECT record FROM runs WHERE (workspace, started) IN (SELECT workspace, started FROM runs` + w.String() +
			` ORDER BY started DESC LIMIT ` + w.param(f.Limit) + `) ORDER BY started DESC`
	}
	return each(ctx, q, func(rows *sql.Rows) (*Run, error) {
		var record []byte
		if err := rows.Scan(&record); err != nil {
			return nil, err
		}
		run := new(Run)
		return run, json.Unmarshal(record, run)
	}, query, w.args...)
}

// LatestRun returns the newest run that f selects, or ErrNotFound.
func (q Queries) LatestRun(ctx context.Context, f RunFilter) (*Run, error) {
	return first(q.Runs(ctx, f))
}
