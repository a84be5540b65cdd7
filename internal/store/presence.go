package store

import (
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"

	"porta/internal/request"
)

const pingEvery = 2 * time.Second

// presence is how a process shows other machines that it is alive: it holds a lock
// under its name. No clock comes into it. An executor is that name, a slash, and one execution's.
type presence struct {
	name     string
	start    sync.Once
	standing *standing
	working  sync.Map // The executors that are at work.
}

// lock takes a shared lock, so that a connection which has been cut does not keep it from the next.
func (p *presence) lock(ctx context.Context, conn *pgx.Conn) error {
	_, err := conn.Exec(ctx, `SELECT pg_advisory_lock_shared(hashtextextended($1, 0))`, p.name)
	return err
}

// keepAlive pings after a pause, or as soon as the connection breaks.
func keepAlive(ctx context.Context, conn *pgx.Conn) error {
	pause, stop := context.WithTimeout(ctx, pingEvery)
	defer stop()
	_, _ = conn.WaitForNotification(pause) // None comes, but this reads the connection.
	return conn.Ping(ctx)
}

func (p *presence) close() {
	if p.start.Do(func() {}); p.standing != nil {
		p.standing.close()
	}
}

// ShowAlive returns an executor that all users of a shared database take to be at work, until done is called or this process dies.
func (db *DB) ShowAlive(ctx context.Context) (executor string, done func(), err error) {
	p := &db.pg.presence
	p.start.Do(func() { p.standing = db.pg.stand(p.lock, keepAlive) })
	if p.standing == nil { // The database has been closed.
		return "", nil, errCutOff
	}
	if err := p.standing.await(ctx); err != nil {
		return "", nil, err
	}
	executor = p.name + "/" + rand.Text()[:10]
	p.working.Store(executor, true)
	return executor, func() { p.working.Delete(executor) }, nil
}

// Abandoned returns the running requests of a shared database whose executors are no longer at work.
func (db *DB) Abandoned(ctx context.Context, among RequestFilter) ([]*request.Request, error) {
	p := &db.pg.presence
	var working []string
	for executor := range p.working.Range {
		working = append(working, executor.(string))
	}
	w := among.where()
	// A restart of PostgreSQL frees every lock, and the living need a moment to take theirs again.
	w.terms = append(w.terms, `state = 'running' AND CASE WHEN split_part(executor, '/', 1) = `+w.param(p.name)+`
		THEN executor <> ALL (string_to_array(`+w.param(strings.Join(working, " "))+`, ' '))
		ELSE now() > pg_postmaster_start_time() + interval '3s'
			AND pg_try_advisory_xact_lock(hashtextextended(split_part(executor, '/', 1), 0)) END`)
	running, err := Collect(each(ctx, db.Queries, scanRequest, selectRequests+w.String(), w.args...))
	return slices.DeleteFunc(running, func(r *request.Request) bool {
		_, begunMeanwhile := p.working.Load(r.Executor)
		return begunMeanwhile
	}), err
}
