package store

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"iter"
	"strings"
	"time"
)

// exec runs a statement and reports whether it changed a row.
func (tx *Tx) exec(ctx context.Context, statement string, args ...any) (changed bool, err error) {
	result, err := tx.sql.ExecContext(ctx, statement, args...)
	if err != nil {
		return false, err
	}
	n, err := result.RowsAffected()
	return n > 0, err
}

// each streams the rows of a query through scan. An error is the last thing it yields.
func each[T any](ctx context.Context, q Queries, scan func(*sql.Rows) (T, error), query string, args ...any) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var zero T
		rows, err := q.sql.QueryContext(ctx, query, args...)
		if err != nil {
			yield(zero, err)
			return
		}
		defer rows.Close()
		for rows.Next() {
			if value, err := scan(rows); !yield(value, err) || err != nil {
				return
			}
		}
		if err := rows.Err(); err != nil {
			yield(zero, err)
		}
	}
}

// column scans a row of one value.
func column[T any](rows *sql.Rows) (value T, err error) {
	err = rows.Scan(&value)
	return value, err
}

// Collect gathers a stream of rows. Its slice is never nil.
func Collect[T any](rows iter.Seq2[T, error]) ([]T, error) {
	all := []T{}
	for value, err := range rows {
		if err != nil {
			return nil, err
		}
		all = append(all, value)
	}
	return all, nil
}

func first[T any](rows iter.Seq2[T, error]) (T, error) {
	for value, err := range rows {
		return value, err
	}
	var zero T
	return zero, ErrNotFound
}

// one scans the first row of a query into targets, or returns ErrNotFound.
func (q Queries) one(ctx context.Context, targets []any, query string, args ...any) error {
	_, err := first(each(ctx, q, func(rows *sql.Rows) (struct{}, error) { return struct{}{}, rows.Scan(targets...) }, query, args...))
	return err
}

// where builds the conditions of a query from the filters that are set.
type where struct {
	terms []string
	args  []any
}

// param adds a value and returns its placeholder.
func (w *where) param(value any) string {
	w.args = append(w.args, value)
	return fmt.Sprintf("$%d", len(w.args))
}

// list adds values, and returns them as the operand of IN.
func list[T ~string](w *where, values []T) string {
	params := make([]string, len(values))
	for i, value := range values {
		params[i] = w.param(string(value))
	}
	return "(" + cmp.Or(strings.Join(params, ", "), "NULL") + ")" // SQL has no empty list.
}

func (w *where) equal(column, value string) {
	if value != "" {
		// The second term lets the database use an index that leaves out empty values.
		w.terms = append(w.terms, column+" = "+w.param(value), column+" <> ''")
	}
}

// narrow is equal, but if another term selects few rows it keeps the database from this column's index, which selects many.
func (w *where) narrow(column, value string, fewAlready bool) {
	if fewAlready {
		column += " || ''"
	}
	w.equal(column, value)
}

func (w *where) since(column string, t time.Time) {
	if !t.IsZero() {
		w.terms = append(w.terms, column+" >= "+w.param(t.UnixMicro()))
	}
}

func (w *where) String() string {
	if len(w.terms) == 0 {
		return ""
	}
	return " WHERE " + strings.Join(w.terms, " AND ")
}
