package store

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"porta/internal/clock"
)

const (
	reconnectEvery = 100 * time.Millisecond
	// maxIdle is how long PostgreSQL keeps the standing connection of a process that it no longer hears from.
	maxIdle = "10s"
)

// standing is a connection that a process keeps for as long as it lives, and makes again
// if it breaks. PostgreSQL ends it, and so its locks, when the process dies or falls silent.
type standing struct {
	up    atomic.Bool
	close func()
}

// A step is something to do on a standing connection. An error ends that connection.
type step func(context.Context, *pgx.Conn) error

// stand runs setup once on each connection, and then work over and over. Work must say something within maxIdle.
func (pg *postgres) stand(setup, work step) *standing {
	ctx, cancel := context.WithCancel(context.Background())
	closed := make(chan struct{})
	s := &standing{close: func() { cancel(); <-closed }}
	go func() {
		defer close(closed)
		for ; ctx.Err() == nil; _ = clock.Sleep(ctx, reconnectEvery) {
			s.keep(ctx, pg.config, setup, work)
		}
	}()
	return s
}

// keep returns when the connection has broken. Whoever needs it meanwhile is told by await.
func (s *standing) keep(ctx context.Context, config *pgx.ConnConfig, setup, work step) {
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return
	}
	defer conn.Close(ctx)
	defer s.up.Store(false)
	if _, err := conn.Exec(ctx, `SET idle_session_timeout = '`+maxIdle+`'`); err != nil {
		return
	}
	for err = setup(ctx, conn); err == nil; err = work(ctx, conn) {
		s.up.Store(true)
	}
}

var errCutOff = errors.New("this process has lost its connection to the database")

// await waits a little for the connection.
func (s *standing) await(ctx context.Context) error {
	for began := time.Now(); !s.up.Load(); _ = clock.Sleep(ctx, 2*time.Millisecond) {
		if ctx.Err() != nil || time.Since(began) > connectTimeout {
			return errors.Join(ctx.Err(), errCutOff)
		}
	}
	return nil
}
