package faults

import (
	"database/sql"
	"path/filepath"
	"testing"
	"time"

	"porta/internal/request"
	"porta/internal/store"
	"porta/test/rig"
)

const year = 365 * 24 * time.Hour

func (g *inside) setClock(ahead time.Duration) { g.ahead.Store(int64(ahead)) }

func (v *conversation) expect(c *call, state request.State) *call {
	v.Helper()
	if c.told[len(c.told)-1] != state {
		v.Fatalf("want %s: %v", state, c)
	}
	return c
}

func TestClockJumpsRevokeAndNeverGrant(t *testing.T) {
	onBoth(t, func(g *inside) {
		v := g.open("A-1")
		outlived := v.expect(v.call(reboot, 1), request.Waiting)
		g.setClock(time.Hour)
		v.expect(answered(v, outlived, "approve"), request.Expired)
		g.setClock(0)
		v.expect(answered(v, outlived, "approve"), request.Expired)

		// Else a request of ten minutes would wait for a year.
		fromTheFuture, recent := v.call(reboot, 1), v.call(reboot, 1)
		g.setClock(-time.Minute)
		v.expect(answered(v, recent, "approve"), request.Done)
		g.setClock(-year)
		v.expect(answered(v, fromTheFuture, "approve"), request.Expired)

		g.setClock(0)
		for range balance.quota {
			v.expect(v.call(balance, 1), request.Done)
		}
		for _, ahead := range []time.Duration{-time.Hour, 23 * time.Hour, 0} {
			g.setClock(ahead)
			v.expect(v.call(balance, 1), refused)
		}
		g.judge(g.World, g.door.DB)
	})
}

func TestARepeatDoesNotWaitForAnAttemptThatDiedInTheFuture(t *testing.T) {
	g := serveInside(rig.New(t), "")
	v := g.open("A-1")
	_, err := g.door.DB.ClaimCall(t.Context(), store.CallID{Conversation: v.id, Call: "0"}, "trace")
	g.Must(err)
	db, err := sql.Open("sqlite", "file:"+filepath.Join(g.State(), "porta.db")+"?_pragma=busy_timeout(60000)")
	g.Must(err)
	defer db.Close()
	_, err = db.Exec(`UPDATE receipts SET alive = $1`, time.Now().Add(year).UnixMicro())
	g.Must(err)
	v.expect(v.call(note, 1), request.Unknown)
	g.judge(g.World, g.door.DB)
}
