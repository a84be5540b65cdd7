package store_test

import (
	"context"
	"database/sql"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"porta/internal/store"
	"porta/internal/task"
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
