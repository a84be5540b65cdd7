package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"porta/internal/audit"
	"porta/internal/hint"
)

// gapsInALine bounds the size of a line that declares gaps.
const gapsInALine = 100

// Forgotten counts what Forget erased.
type Forgotten struct {
	Lines   int64 `json:"lines"`
	Records int64 `json:"records"`
}

// Forget erases an account: its lines of the log, its rows in every table that
// has a column named account, and its meters. The log declares the gaps, and not
// whose they were. After an error, calling it again finishes the job.
func (db *DB) Forget(ctx context.Context, account string) (erased Forgotten, err error) {
	if account == "" {
		return erased, errors.New("no account was named")
	}
	tables, err := db.tablesOfAccounts(ctx)
	if err != nil {
		return erased, err
	}
	// A server goes on for a moment with conversations that it remembers, and lines that it has yet to flush.
	for _, pause := range []time.Duration{0, RevocationLag + 2*maxLate} {
		time.Sleep(pause)
		err := db.Update(ctx, func(tx *Tx) error {
			records, err := tx.forgetRecords(ctx, tables, account)
			erased.Records += records
			return err
		})
		if err != nil {
			return erased, err
		}
	}
	heads, err := db.heads(ctx, "")
	if err != nil {
		return erased, err
	}
	for _, head := range heads {
		lines, err := db.forgetLines(ctx, head, account)
		if erased.Lines += lines; err != nil {
			return erased, err
		}
	}
	return erased, db.scrub(ctx)
}

// tablesOfAccounts asks the schema, so that no table can be left out.
func (db *DB) tablesOfAccounts(ctx context.Context) ([]string, error) {
	query := `SELECT t.name FROM sqlite_schema t, pragma_table_info(t.name) c WHERE t.type = 'table' AND c.name = 'account'`
	if db.Shared() {
		query = `SELECT table_name FROM information_schema.columns WHERE table_schema = current_schema() AND column_name = 'account'`
	}
	tables, err := Collect(each(ctx, db.Queries, column[string], query))
	// PostgreSQL's schema may hold tables that are not porta's.
	return slices.DeleteFunc(tables, func(table string) bool { return table == "events" || !created(table) }), err
}

func (tx *Tx) forgetRecords(ctx context.Context, tables []string, account string) (records int64, err error) {
	var running string
	err = tx.one(ctx, []any{&running}, `SELECT id FROM requests WHERE state = 'running' AND account = $1`, account)
	if err == nil {
		err = hint.With(fmt.Errorf("request %s of that account is running", running), "try again after `porta wait %s`", running)
	}
	if !errors.Is(err, ErrNotFound) {
		return 0, err
	}
	erase := func(table, condition, value string) error {
		result, err := tx.sql.ExecContext(ctx, `DELETE FROM `+table+` WHERE `+condition, value)
		if err != nil {
			return err
		}
		rows, err := result.RowsAffected()
		records += rows
		return err
	}
	for _, table := range tables {
		if err := erase(table, `account = $1`, account); err != nil {
			return 0, err
		}
	}
	for _, named := range [][2]string{{"meters", "meter"}, {"charges", "meter"}, {"tokens_spent", "spender"}} {
		endsWith := fmt.Sprintf(`substr(%[1]s, length(%[1]s) - length($1) + 1) = $1`, named[1])
		if err := erase(named[0], endsWith, OfAccount("", account)); err != nil {
			return 0, err
		}
	}
	return records, tx.countRevocation(ctx)
}

// forgetLines searches a chain without holding its lock, and takes that only to erase what it found.
func (db *DB) forgetLines(ctx context.Context, head audit.Head, account string) (lines int64, err error) {
	for after := int64(0); ; {
		found, err := Collect(each(ctx, db.Queries, column[int64],
			`SELECT seq FROM events WHERE writer = $1 AND seq > $2 AND account = $3 ORDER BY seq LIMIT $4`, head.Writer, after, account, eraseAtOnce))
		if err != nil || len(found) == 0 {
			return lines, err
		}
		if err := db.changeChain(ctx, head, func(c *chain) error { return c.erase(ctx, found) }); err != nil {
			return lines, err
		}
		lines, after = lines+int64(len(found)), found[len(found)-1]
	}
}

// erase deletes the lines with the given numbers, which ascend, and declares the gaps.
func (c *chain) erase(ctx context.Context, seqs []int64) error {
	var gaps []audit.Gap
	for _, seq := range seqs {
		var hash string
		err := c.tx.one(ctx, []any{&hash}, `DELETE FROM events WHERE writer = $1 AND seq = $2 RETURNING hash`, c.head.Writer, seq)
		switch last := len(gaps) - 1; {
		case errors.Is(err, ErrNotFound): // It has expired meanwhile.
		case err != nil:
			return err
		case last >= 0 && gaps[last].Last == seq-1:
			gaps[last].Last, gaps[last].After = seq, hash
		default:
			// If the line before is gone too, the gap that it left has its hash.
			gap := audit.Gap{First: seq, Last: seq, After: hash}
			err := c.tx.one(ctx, []any{&gap.Before}, `SELECT hash FROM events WHERE writer = $1 AND seq = $2`, c.head.Writer, seq-1)
			if err != nil && !errors.Is(err, ErrNotFound) {
				return err
			}
			gaps = append(gaps, gap)
		}
	}
	for some := range slices.Chunk(gaps, gapsInALine) {
		if err := c.add(ctx, &audit.Event{Kind: audit.LogForgotten, Gaps: audit.Declare(some...), Detail: "an account's lines were erased"}); err != nil {
			return err
		}
	}
	return nil
}

// scrub rewrites SQLite's files, in which deleted bytes can linger: in the slack of pages, and in the write-ahead log.
func (db *DB) scrub(ctx context.Context) error {
	if db.Shared() {
		return nil
	}
	if _, err := db.pool.ExecContext(ctx, `VACUUM`); err != nil {
		return err
	}
	// Another process's checkpoint makes this one fail at once.
	for range 50 {
		var busy bool
		if err := db.one(ctx, []any{&busy, new(int), new(int)}, `PRAGMA wal_checkpoint(TRUNCATE)`); err != nil || !busy {
			return err
		}
		time.Sleep(100 * time.Millisecond)
	}
	return hint.With(errors.New("the account is erased, but a reader holds old pages of the database"), "end that reader, and forget the account again")
}
