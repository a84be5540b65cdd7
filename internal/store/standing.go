package store

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"porta/internal/clock"
)

const (
	pingEvery      = 2 * time.Second
	reconnectEvery = 100 * time.Millisecond
	// maxIdle is how long PostgreSQL keeps the standing connection of a process that it no longer hears from.
	maxIdle = "10s"
)

// standing is a connection that a process keeps for as long as it lives, and makes again
// if it breaks. PostgreSQL ends it, and so its locks, when the process dies or falls silent.
type standing struct {
	pid   atomic.Uint32 // Of its server process, and 0 while there is none.
	close func()
}

// stand runs setup at each connection, and passes hear what it listens for.
func (pg *postgres) stand(setup string, hear func(payload string)) *standing {
	ctx, cancel := context.WithCancel(context.Background())
	closed := make(chan struct{})
	s := &standing{close: func() { cancel(); <-closed }}
	config := pg.config.Config.Copy()
	config.OnNotification = func(_ *pgconn.PgConn, n *pgconn.Notification) { hear(n.Payload) }
	go func() {
		defer close(closed)
		for ; ctx.Err() == nil; _ = clock.Sleep(ctx, reconnectEvery) {
			s.keep(ctx, config, "SET idle_session_timeout = '"+maxIdle+"'; "+setup)
		}
	}()
	return s
}

// keep returns when the connection has broken. Whoever needs it meanwhile is told by await.
func (s *standing) keep(ctx context.Context, config *pgconn.Config, setup string) {
	conn, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		return
	}
	defer conn.Close(ctx)
	defer s.pid.Store(0)
	for statement := setup; conn.Exec(ctx, statement).Close() == nil; statement = "-- ping" {
		s.pid.Store(conn.PID())
		listening, stop := context.WithTimeout(ctx, pingEvery)
		for conn.WaitForNotification(listening) == nil {
			continue
		}
		stop()
	}
}

var errCutOff = errors.New("this process has lost its connection to the database")

// await waits a little for the connection.
func (s *standing) await(ctx context.Context) error {
	for began := time.Now(); s.pid.Load() == 0; _ = clock.Sleep(ctx, 2*time.Millisecond) {
		if ctx.Err() != nil || time.Since(began) > connectTimeout {
			return errors.Join(ctx.Err(), errCutOff)
		}
	}
	return nil
}
