package store

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
)

// A table is one of porta's, as the migrations have left it.
type table struct {
	name    string
	columns []field
	// parent is the table that its rows belong to, if any: child is the column that holds a parent's key.
	parent, child, key string
}

type field struct{ name, kind string }

// tables reads the schema of a SQLite database. A table comes after its parent.
func (q Queries) tables(ctx context.Context) ([]table, error) {
	names, err := Collect(each(ctx, q, column[string], `SELECT name FROM sqlite_schema WHERE type = 'table' ORDER BY rowid`))
	if err != nil {
		return nil, err
	}
	var tables []table
	for _, name := range slices.DeleteFunc(names, func(name string) bool { return !created(name) }) {
		t := table{name: name}
		t.columns, err = Collect(each(ctx, q, func(rows *sql.Rows) (f field, err error) {
			err = rows.Scan(&f.name, &f.kind)
			return f, err
		}, `SELECT name, type FROM pragma_table_info($1)`, name))
		if err == nil {
			err = q.one(ctx, []any{&t.parent, &t.child, &t.key},
				`SELECT "table", "from", "to" FROM pragma_foreign_key_list($1) UNION ALL SELECT '', '', ''`, name)
		}
		if err != nil {
			return nil, err
		}
		tables = append(tables, t)
	}
	return tables, nil
}

func (t table) has(column string) bool {
	return slices.ContainsFunc(t.columns, func(f field) bool { return f.name == column })
}

func (t table) columnNames() string {
	names := make([]string, len(t.columns))
	for i, f := range t.columns {
		names[i] = `"` + f.name + `"`
	}
	return strings.Join(names, ", ")
}

// scan reads a row into values that both databases take for its columns.
func (t table) scan(rows *sql.Rows) ([]any, error) {
	values, targets := make([]any, len(t.columns)), make([]any, len(t.columns))
	for i := range values {
		targets[i] = &values[i]
	}
	if err := rows.Scan(targets...); err != nil {
		return nil, err
	}
	for i, f := range t.columns {
		switch value := values[i].(type) { // SQLite keeps whichever type it was given.
		case int64:
			if f.kind == "BOOLEAN" {
				values[i] = value != 0
			}
		case string:
			if f.kind == "BYTEA" {
				values[i] = []byte(value)
			}
		case []byte:
			if values[i] = append([]byte{}, value...); f.kind == "TEXT" { // An empty one must not become NULL.
				values[i] = string(value)
			}
		}
	}
	return values, nil
}

// insert returns a statement for so many rows.
func (t table) insert(rows int) string {
	var tuples []string
	for row := range rows {
		params := make([]string, len(t.columns))
		for i := range params {
			params[i] = fmt.Sprintf("$%d", row*len(params)+i+1)
		}
		tuples = append(tuples, "("+strings.Join(params, ", ")+")")
	}
	return `INSERT INTO ` + t.name + ` (` + t.columnNames() + `) VALUES ` + strings.Join(tuples, ", ")
}
