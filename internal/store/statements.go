package store

import (
	"context"
	"database/sql/driver"
	"strings"
)

// maxStatements bounds what one connection keeps compiled.
const maxStatements = 128

// compileOnce makes SQLite connections that keep their statements compiled. Compiling takes longer than most
// of them run, and package sql's own prepared statements would take a second connection inside a transaction.
type compileOnce struct{ driver.Connector }

func (c compileOnce) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	return &keepingConn{sqliteConn: conn.(sqliteConn), idle: map[string]sqliteStatement{}}, nil
}

type sqliteConn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.ConnPrepareContext
	driver.SessionResetter
	driver.Validator
}

type sqliteStatement interface {
	driver.Stmt
	driver.StmtExecContext
	driver.StmtQueryContext
}

// keepingConn has no Exec or Query, so package sql prepares each statement and closes it after use.
type keepingConn struct {
	sqliteConn
	idle map[string]sqliteStatement // One that is in use is not here, so a nested query gets its own.
}

func (c *keepingConn) PrepareContext(ctx context.Context, query string) (driver.Stmt, error) {
	if statement, found := c.idle[query]; found {
		delete(c.idle, query)
		return keptStatement{statement, c, query}, nil
	}
	statement, err := c.sqliteConn.PrepareContext(ctx, query)
	if err != nil || strings.HasPrefix(query, "PRAGMA") { // A pragma may take effect as it is compiled.
		return statement, err
	}
	return keptStatement{statement.(sqliteStatement), c, query}, nil
}

func (c *keepingConn) Close() error {
	for _, statement := range c.idle {
		statement.Close()
	}
	return c.sqliteConn.Close()
}

type keptStatement struct {
	sqliteStatement
	conn  *keepingConn
	query string
}

func (s keptStatement) Close() error {
	if _, twin := s.conn.idle[s.query]; twin || len(s.conn.idle) >= maxStatements {
		return s.sqliteStatement.Close()
	}
	s.conn.idle[s.query] = s.sqliteStatement
	return nil
}
