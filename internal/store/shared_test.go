package store_test

import (
	"context"
	"database/sql"
	"errors"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"porta/internal/audit"
	"porta/internal/policy"
	"porta/internal/store"
	"porta/internal/task"
	"porta/internal/token"
	"porta/test/database"
)

func TestNotingTokensWaitsForNobody(t *testing.T) {
	ctx := t.Context()
	db, err := store.OpenPostgres(ctx, database.Postgres(t)+"&idle_in_transaction_session_timeout=0&lock_timeout=5s")
	must(t, err)
	defer db.Close()
	const others = 100
	now := time.Now()
	note := func(tx *store.Tx) error { return tx.NoteTokens(ctx, store.ByConversations, now, 1) }
	must(t, db.Update(ctx, func(unfinished *store.Tx) error {
		err := note(unfinished)
		for i := 0; i < others && err == nil; i++ {
			err = db.Update(ctx, note)
		}
		return err
	}))
	if use, err := store.Collect(db.TokenUse(ctx, store.ByConversations, now)); err != nil || use[0].Tokens != 1+others {
		t.Errorf("the use is %v, %v", use, err)
	}
}

// twoReplicas returns one's end of a topic that both answer, and their database.
func twoReplicas[Question, Answer any](t *testing.T, answer func(Question) Answer) (topic store.Topic[Question, Answer], raw *sql.DB) {
	address := database.Postgres(t)
	for range 2 {
		db, err := store.OpenPostgres(t.Context(), address)
		must(t, err)
		t.Cleanup(func() { db.Close() })
		peers, err := db.Join(t.Context())
		must(t, err)
		t.Cleanup(peers.Leave)
		topic = store.NewTopic(peers, "test", func(_ context.Context, question Question) Answer { return answer(question) })
	}
	raw, err := sql.Open("pgx", address)
	must(t, err)
	t.Cleanup(func() { raw.Close() })
	return topic, raw
}

func TestAnAnswerThatCannotBeSentIsNotAwaited(t *testing.T) {
	filler, raw := twoReplicas(t, func(n int) []byte { return make([]byte, n) })
	_, err := raw.Exec(`ALTER TABLE letters ADD CHECK (length(sealed) < 1000)`)
	must(t, err)
	ctx, stop := context.WithTimeout(t.Context(), 20*time.Second)
	defer stop()
	for _, step := range []struct{ size, answers int }{{1, 1}, {1000, 0}} {
		if answers, err := filler.Ask(ctx, step.size); err != nil || len(answers) != step.answers {
			t.Errorf("%d answers of %d bytes: %v", len(answers), step.size, err)
		}
	}
}

func TestARestoredCopyIsNoReplicaOfItsOriginal(t *testing.T) {
	ctx, stop := context.WithTimeout(t.Context(), 20*time.Second)
	defer stop()
	open := func() *store.DB {
		db, err := store.OpenPostgres(ctx, database.Postgres(t))
		must(t, err)
		t.Cleanup(func() { db.Close() })
		return db
	}
	join := func(db *store.DB) store.Topic[int, int] {
		must(t, db.Adopt(ctx, "/w"))
		peers, err := db.Join(ctx)
		must(t, err)
		t.Cleanup(peers.Leave)
		return store.NewTopic(peers, "echo", func(_ context.Context, n int) int { return n })
	}
	original, restored, path := open(), open(), filepath.Join(t.TempDir(), "backup.db")
	echo := join(original)
	must(t, original.Backup(ctx, path))
	backup, err := store.OpenSQLite(ctx, path)
	must(t, err)
	defer backup.Close()
	_, err = backup.MoveTo(ctx, restored, store.Gateway{Workspace: "/w"})
	must(t, err)
	join(restored)
	join(original)
	if answers, err := echo.Ask(ctx, 1); err != nil || len(answers) != 1 {
		t.Errorf("its one other replica gave the answers %v, %v", answers, err)
	}
}

func TestSweepingWaitsForNoAccount(t *testing.T) {
	ctx, address := t.Context(), database.Postgres(t)
	db, err := store.OpenPostgres(ctx, address+"&lock_timeout=5s")
	must(t, err)
	defer db.Close()
	raw, err := sql.Open("pgx", address)
	must(t, err)
	defer raw.Close()
	tables := []string{"conversations", "alerts", "allowances"}
	for _, account := range []string{"busy", "idle"} {
		c := &store.Conversation{Caller: policy.Caller{Conversation: account, Account: account}, Expires: time.UnixMicro(1)}
		_, c.Agent = token.New(token.Agent)
		_, c.Confirm = token.New(token.Confirm)
		c.App = c.Agent
		sealed, err := db.SealConversation(ctx, c, nil)
		must(t, err)
		must(t, db.Update(ctx, func(tx *store.Tx) error {
			_, err := tx.AddAccessToken(ctx, store.AccessToken{Hash: c.App, Name: account, Role: token.App})
			return errors.Join(err, tx.AddConversation(ctx, sealed), tx.Alert(ctx, audit.Alert{Kind: audit.AlertLimit, Account: account}))
		}))
		_, err = db.UseAllowance(ctx, store.Allowance{Account: account, PerDay: 1}, time.Second, time.Now())
		must(t, err)
	}
	busy, err := raw.BeginTx(ctx, nil)
	must(t, err)
	defer busy.Rollback() //nolint:errcheck // It has changed nothing.
	for _, table := range tables {
		_, err := busy.Exec(`SELECT FROM ` + table + ` WHERE account = 'busy' FOR UPDATE`)
		must(t, err)
	}
	must(t, errors.Join(db.DeleteExpiredConversations(ctx), db.Expire(ctx, time.Now().AddDate(0, 0, 2))))
	for _, table := range tables {
		var left string
		if must(t, raw.QueryRow(`SELECT string_agg(account, ' ') FROM `+table).Scan(&left)); left != "busy" {
			t.Errorf("%s are left of %s", table, left)
		}
	}
}

func TestOnlyIdleMetersAreDeleted(t *testing.T) {
	database.Each(t, func(t *testing.T, open func() *store.DB) {
		const meters = 150
		ctx, db, start := t.Context(), open(), time.Now()
		// Each has a charge that lapses in an hour, and every other one a second that lasts.
		usedAtStart := func(then func(tx *store.Tx, meter string, i int) error) (total int64) {
			must(t, db.Update(ctx, func(tx *store.Tx) error {
				for i := range meters {
					used, err := tx.Used(ctx, strconv.Itoa(i), start)
					if total += used; err != nil {
						return err
					}
					if err := then(tx, strconv.Itoa(i), i); err != nil {
						return err
					}
				}
				return nil
			}))
			return total
		}
		usedAtStart(func(tx *store.Tx, meter string, i int) error {
			return errors.Join(tx.Charge(ctx, meter, 1, start.Add(time.Hour)), tx.Charge(ctx, meter, 1, start.Add(time.Duration(1+i%2*9)*time.Hour)))
		})
		must(t, db.DeleteIdleMeters(ctx, start.Add(2*time.Hour)))
		if left := usedAtStart(func(*store.Tx, string, int) error { return nil }); left != meters {
			t.Errorf("%d of %d charges are left, and not half", left, 2*meters)
		}
		// A charge that outlived its meter would lapse now, and make it negative.
		must(t, db.Update(ctx, func(tx *store.Tx) error {
			used, err := tx.Used(ctx, "0", start.Add(2*time.Hour))
			if used != 0 {
				t.Errorf("a deleted meter starts again at %d", used)
			}
			return err
		}))
	})
}

func TestQueueHeadsAreThoseOfTheQueues(t *testing.T) {
	database.Each(t, func(t *testing.T, open func() *store.DB) {
		ctx, db := t.Context(), open()
		db.Settings = func(string) audit.Settings {
			return audit.Settings{Receivers: map[audit.Topic][]string{audit.OnAlert: {"one", "two"}}}
		}
		for i := range 6 {
			must(t, db.Alert(ctx, audit.Alert{Kind: audit.AlertLimit, Workspace: []string{"", "/w"}[i%2], Subject: strconv.Itoa(i)}))
		}
		queues, err := db.Queues(ctx)
		must(t, err)
		heads, err := db.QueueHeads(ctx)
		same := func(head, queue store.Queue) bool { head.Waiting = 3; return head == queue }
		if err != nil || len(heads) != 4 || !slices.EqualFunc(heads, queues, same) {
			t.Errorf("the heads of %v are %v, %v", queues, heads, err)
		}
	})
}

func TestAFloodBetweenReplicasGivesItsSpaceBack(t *testing.T) {
	lengths, raw := twoReplicas(t, func(question []byte) int { return len(question) })
	question := make([]byte, 4<<20)
	for sent, vacuums := 0, 0; vacuums == 0; sent += len(question) {
		if answers, err := lengths.Ask(t.Context(), question); err != nil || !slices.Equal(answers, []int{len(question)}) || sent > 128<<20 {
			t.Fatalf("after %d bytes, and no vacuum: %v, %v", sent, answers, err)
		}
		must(t, raw.QueryRow(`SELECT pg_stat_get_vacuum_count('letters'::regclass)`).Scan(&vacuums))
	}
}

func TestABackupQueuesNoTaskAgain(t *testing.T) {
	database.Each(t, func(t *testing.T, open func() *store.DB) {
		ctx, db, path := t.Context(), open(), filepath.Join(t.TempDir(), "backup.db")
		queued := &store.Task{Assignment: task.Assignment{ID: "one", Instruction: "Send it."}, Key: "key", State: task.Queued, Created: time.Now()}
		must(t, db.Update(ctx, func(tx *store.Tx) error { return tx.AddTask(ctx, queued) }))
		must(t, db.Backup(ctx, path))
		backup, err := store.OpenSQLite(ctx, path)
		must(t, err)
		defer backup.Close()
		for db, state := range map[*store.DB]task.State{db: task.Queued, backup: task.Failed} {
			if kept, err := db.Task(ctx, queued.ID); err != nil || kept.State != state || kept.Instruction != queued.Instruction {
				t.Errorf("want %s: %+v, %v", state, kept, err)
			}
		}
	})
}
