package faults

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	_ "unsafe" // For linkname.
)

// drivers is database/sql's own table, which Go keeps open to this. So porta needs no hook.
//
//go:linkname drivers database/sql.drivers
var drivers map[string]driver.Driver

func wrapDrivers() {
	for _, name := range []string{"sqlite", "pgx"} {
		drivers[name] = faultyDriver{drivers[name]}
	}
}

// A write is a commit, known by the tables that it changes and by how many like it came before.
type write struct {
	tables string
	nth    int
}

func (w write) String() string { return fmt.Sprintf("write %d to %s", w.nth, w.tables) }

// A fault makes one write report an error.
type fault struct {
	write
	// kept says that it is stored all the same, and lasts that later writes are lost too, until the fault is mended.
	kept, lasts bool
}

// An injector counts the writes of this process, and fails one.
type injector struct {
	mu     sync.Mutex
	fault  fault
	seen   []write
	struck bool
	broken bool
}

var (
	commits     injector
	errInjected = errors.New("an injected fault")
)

// arm starts counting afresh, and returns the writes since it last did, and whether that fault struck.
func (i *injector) arm(f fault) (seen []write, struck bool) {
	i.mu.Lock()
	defer i.mu.Unlock()
	seen, struck = i.seen, i.struck
	i.fault, i.seen, i.struck, i.broken = f, nil, false, false
	return seen, struck
}

func (i *injector) mend() {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.broken = false
}

// judge says what becomes of a commit.
func (i *injector) judge(tables []string) (kept bool, err error) {
	if len(tables) == 0 {
		return true, nil
	}
	slices.Sort(tables)
	w := write{strings.Join(slices.Compact(tables), ", "), 1}
	i.mu.Lock()
	defer i.mu.Unlock()
	for _, earlier := range i.seen {
		if earlier.tables == w.tables {
			w.nth++
		}
	}
	switch i.seen = append(i.seen, w); {
	case w == i.fault.write:
		i.struck, i.broken = true, i.fault.lasts
		return i.fault.kept, errInjected
	case i.broken:
		return false, errInjected
	}
	return true, nil
}

type faultyDriver struct{ driver.Driver }

// realConn is what both drivers' connections offer.
type realConn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.ConnPrepareContext
	driver.ExecerContext
	driver.QueryerContext
	driver.SessionResetter
}

func (d faultyDriver) Open(name string) (driver.Conn, error) {
	conn, err := d.Driver.Open(name)
	if err != nil {
		return nil, err
	}
	return &faultyConn{realConn: conn.(realConn)}, nil
}

// A faultyConn is also its own transaction.
type faultyConn struct {
	realConn
	tx     driver.Tx
	tables []string
}

func (c *faultyConn) CheckNamedValue(value *driver.NamedValue) error {
	if checker, ok := c.realConn.(driver.NamedValueChecker); ok {
		return checker.CheckNamedValue(value)
	}
	return driver.ErrSkip
}

func (c *faultyConn) BeginTx(ctx context.Context, options driver.TxOptions) (_ driver.Tx, err error) {
	c.tx, err = c.realConn.BeginTx(ctx, options)
	return c, err
}

func (c *faultyConn) Commit() error {
	kept, err := commits.judge(c.tables)
	if !kept {
		return errors.Join(err, c.Rollback())
	}
	defer func() { c.tx, c.tables = nil, nil }()
	return errors.Join(err, c.tx.Commit())
}

func (c *faultyConn) Rollback() error {
	defer func() { c.tx, c.tables = nil, nil }()
	return c.tx.Rollback()
}

var changesTable = regexp.MustCompile(`(?:INSERT INTO|UPDATE|DELETE FROM) ([a-z_]+)`)

// run notes what a statement changes. Outside a transaction, it is a commit of its own.
func run[T any](c *faultyConn, statement string, do func() (T, error)) (none T, err error) {
	var tables []string
	for _, match := range changesTable.FindAllStringSubmatch(statement, -1) {
		tables = append(tables, match[1])
	}
	if c.tx != nil {
		c.tables, tables = append(c.tables, tables...), nil
	}
	kept, injected := commits.judge(tables)
	if !kept {
		return none, injected
	}
	result, err := do()
	if rows, ok := any(result).(driver.Rows); ok && injected != nil {
		err = rows.Close()
	}
	return result, errors.Join(err, injected)
}

func (c *faultyConn) PrepareContext(ctx context.Context, statement string) (driver.Stmt, error) {
	return run(c, statement, func() (driver.Stmt, error) { return c.realConn.PrepareContext(ctx, statement) })
}

func (c *faultyConn) ExecContext(ctx context.Context, statement string, args []driver.NamedValue) (driver.Result, error) {
	return run(c, statement, func() (driver.Result, error) { return c.realConn.ExecContext(ctx, statement, args) })
}

func (c *faultyConn) QueryContext(ctx context.Context, statement string, args []driver.NamedValue) (driver.Rows, error) {
	return run(c, statement, func() (driver.Rows, error) { return c.realConn.QueryContext(ctx, statement, args) })
}
