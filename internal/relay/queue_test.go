package relay

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"porta/internal/store"
	"porta/internal/task"
	"porta/test/database"
)

func TestMain(m *testing.M) { database.Main(m) }

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestATasksLifeOnEachDatabase(t *testing.T) {
	database.Each(t, func(t *testing.T, open func() *store.DB) {
		const odd = "NUL \x00, quote ' and é"
		ctx, db, status := t.Context(), open(), task.Status{Version: "7", Workspaces: []string{"shop", "blog"}}
		q, asked := newQueue(db), task.Assignment{Workspace: "blog", Instruction: odd, TimeoutSeconds: 5}
		first, err := q.submit(ctx, asked, odd, status.Workspaces)
		ok(t, err)
		for _, elsewhere := range [][]string{nil, {"shop"}} {
			if offer, err := q.claim(ctx, task.Claim{Status: task.Status{Workspaces: elsewhere}, Attempt: "a"}); err != nil || offer.Task != nil {
				t.Fatalf("a worker of %v got %v: %v", elsewhere, offer.Task, err)
			}
		}
		if offer, err := q.claim(ctx, task.Claim{Status: status, Attempt: "a"}); err != nil || *offer.Task != first.Assignment {
			t.Fatalf("the offer is %v: %v", offer.Task, err)
		}
		ok(t, q.lapse(ctx, 0))
		ok(t, q.report(ctx, task.Batch{Lease: task.Lease{Task: first.ID, Attempt: "a"}, Reports: []task.Report{
			{Seq: 1, ThreadID: "thread", Event: &task.Event{Type: task.TurnStarted}}, {Seq: 2, State: task.Failed, Result: odd, Error: odd},
		}}))
		failed := must(store.Collect(db.Tasks(ctx, task.Failed, 0, 5)))
		events := must(store.Collect(db.TaskEvents(ctx, first.ID, 0, 5)))
		if len(failed) != 1 || failed[0].Result != odd || failed[0].Error != odd || len(failed[0].History) != 4 || len(events) != 1 {
			t.Fatalf("got %+v and %+v", failed, events)
		}
		next, err := q.submit(ctx, task.Assignment{PreviousID: first.ID, Instruction: "Go on.", TimeoutSeconds: 5}, "next", status.Workspaces)
		ok(t, err)

		ok(t, db.EraseTasks(ctx, time.Now().Add(time.Hour)))
		erased, err := q.submit(ctx, asked, odd, nil)
		if ok(t, err); erased.ID != first.ID || erased.Instruction+erased.Result+erased.Error != "" || must(db.Task(ctx, next.ID)).Erased {
			t.Errorf("what is left is %+v", erased)
		}
		if counts := must(db.TaskCounts(ctx)); counts[task.Failed] != 1 || counts[task.Queued] != 1 || next.Seq != 2 {
			t.Errorf("the counts are %v", counts)
		}
		ok(t, must(loadPresence(ctx, db)).hear(ctx, status))
		if worker, _ := must(loadPresence(ctx, open())).now(); worker.Version != "7" {
			t.Errorf("the worker is %+v", worker)
		}
	})
}

func TestAFullRelayRefusesUntilTasksAreErased(t *testing.T) {
	ctx := t.Context()
	db := must(store.OpenSQLite(ctx, t.TempDir()+"/porta.db"))
	defer db.Close()
	ok(t, db.Update(ctx, func(tx *store.Tx) (err error) {
		for i := range maxTasks - 1 {
			id := fmt.Sprint(i)
			err = errors.Join(err, tx.AddTask(ctx, &store.Task{Assignment: task.Assignment{ID: id}, Key: id, State: task.Succeeded, Created: time.Now()}))
		}
		return err
	}))
	submit := func(key string) error {
		_, err := newQueue(db).submit(ctx, task.Assignment{Workspace: "blog", Instruction: "Go.", TimeoutSeconds: 5}, key, []string{"blog"})
		return err
	}
	ok(t, submit("the last"))
	if err := submit("one more"); err == nil || !strings.Contains(err.Error(), "limit of 10000 tasks") {
		t.Fatalf("got %v", err)
	}
	ok(t, submit("the last"))
	ok(t, db.EraseTasks(ctx, time.Now().Add(time.Hour)))
	ok(t, submit("one more"))
}
