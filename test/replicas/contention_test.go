package replicas

import (
	"database/sql"
	"net/http"
	"strings"
	"testing"

	"porta/test/database"
	"porta/test/rig"
	"porta/test/served"
	"porta/test/shop"
)

// locksAsRows stands in for PostgreSQL's functions that take a lock, and locks a row in its place. Notifications all share one.
const locksAsRows = `
CREATE TABLE locks (key BIGINT PRIMARY KEY);
CREATE FUNCTION pg_advisory_xact_lock(BIGINT) RETURNS void AS 'INSERT INTO locks VALUES ($1) ON CONFLICT (key) DO UPDATE SET key = $1' LANGUAGE sql;
CREATE FUNCTION pg_notify(TEXT, TEXT) RETURNS void AS 'SELECT pg_advisory_xact_lock(0::bigint)' LANGUAGE sql`

func connect(w *rig.World, address string) *sql.DB {
	db, err := sql.Open("pgx", address)
	w.Must(err)
	w.Cleanup(func() { db.Close() })
	return db
}

// TestAnAccountWaitsForNoOther holds every row and lock that there is after one account's calls, while another makes the same.
func TestAnAccountWaitsForNoOther(t *testing.T) {
	t.Parallel()
	w, address := rig.New(t), database.Postgres(t)+",pg_catalog"
	db := connect(w, address)
	_, err := db.Exec(locksAsRows)
	w.Must(err)
	f := served.StartFleet(w, shop.Open(w).TOML+"[limits]\nrate = '100/s'\nburst = 100\ncalls_per_turn = 10\nstored_per_day = '1MiB'\n"+on(address), 2)
	use := func(account string) served.Conversation {
		c := f.Open(account, "member")
		c.Turn("Hello.").Is(http.StatusCreated)
		c.Call("reboot", nil).Is("done")
		c.At(f.Replicas[0]).Call("reviews", shop.ReviewsOf("lamp")).Is("done")
		c.Call("nothing", nil).Is("refused")
		// Both of these make the replicas talk.
		f.Do(c.Agent, "DELETE", "/mcp", nil, "Mcp-Session-Id", "one").Is(http.StatusNoContent)
		asked := c.At(f.Replicas[1]).Call("memo", to("eve@other.example")).Is("waiting").Request
		f.Answer(f.Staff, asked, "approve").Is(http.StatusOK, "the result of reviews")
		c.Call("memo", to("desk")).Is("waiting")
		f.Requests(c.Confirm)
		return c
	}
	held := use("A-1")

	// One of its requests is due to expire, one to be erased, and one was running on a replica that has died.
	_, err = db.Exec(`SELECT pg_sleep_until(pg_postmaster_start_time() + interval '3s')`) // Before that, none counts as dead.
	w.Must(err)
	_, err = db.Exec(`UPDATE requests SET expires = 1, ended = sign(ended);
		UPDATE requests SET state = 'running', ended = 0, executor = 'dead/1' WHERE tool = 'reboot'`)
	w.Must(err)
	tx, err := db.BeginTx(t.Context(), nil)
	w.Must(err)
	defer tx.Rollback() //nolint:errcheck // It has changed nothing.
	// A foreign key's share of its parent keeps nobody waiting, and this lock lets it be.
	_, err = tx.Exec(`DO $$ DECLARE name TEXT; BEGIN FOR name IN SELECT tablename FROM pg_tables WHERE schemaname = current_schema()
		LOOP EXECUTE format('SELECT FROM %I FOR NO KEY UPDATE', name); END LOOP; END $$`)
	w.Must(err)
	use("A-2") // A replica gives up on a statement that waits.

	result := make(chan served.Result, 1)
	go func() { result <- held.Call("stock", nil) }()
	w.Eventually("the account whose rows are held does wait", func() (waits bool) {
		w.Must(db.QueryRow(`SELECT EXISTS (SELECT FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND query LIKE 'INSERT INTO rates%')`).Scan(&waits))
		return waits
	})
	w.Must(tx.Rollback())
	(<-result).Is("done")
	f.Porta("log", "verify").OK()
}

func TestWhatReplicasTellOneAnotherIsNotKept(t *testing.T) {
	t.Parallel()
	w, address := rig.New(t), database.Postgres(t)
	f := served.StartFleet(w, shop.Open(w).TOML+served.NoLimits+on(address), 2)
	db := connect(w, address)
	_, err := db.Exec(`CREATE TABLE overheard (sealed BYTEA);
		CREATE FUNCTION overhear() RETURNS trigger AS 'BEGIN INSERT INTO overheard VALUES (NEW.sealed); RETURN NULL; END' LANGUAGE plpgsql;
		CREATE TRIGGER overhear AFTER INSERT ON letters FOR EACH ROW EXECUTE FUNCTION overhear()`)
	w.Must(err)
	c := f.Open("A-1", "member")
	c.At(f.Replicas[0]).Call("reviews", shop.ReviewsOf("lamp")).Is("done")
	w.Porta("show", c.At(f.Replicas[1]).Call("memo", to("eve@other.example")).Is("waiting").Request).OK().Says("the result of reviews")

	var sent, legible, left int
	w.Must(db.QueryRow(`SELECT COUNT(*), COUNT(*) FILTER (WHERE position('other.example' IN sealed) > 0), (SELECT COUNT(*) FROM letters) FROM overheard`).
		Scan(&sent, &legible, &left))
	want(t, "letters sent, legible and left", [...]int{sent, legible, left}, [...]int{2, 0, 0})
	w.Porta("db", "backup", "../backup.db").OK()
	want(t, "the backup has their table", strings.Contains(w.Read("../backup.db"), "letters"), false)
}
