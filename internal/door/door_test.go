package door_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"porta/internal/door"
	"porta/internal/policy"
	"porta/internal/request"
	"porta/internal/store"
	"porta/test/database"
)

func TestMain(m *testing.M) { database.Main(m) }

// fixture is a door, and the one tool in its catalog.
type fixture struct {
	*testing.T
	door *door.Door
	open func() *store.DB
	now  time.Time

	rule       policy.Rule
	definition string
	gone       bool
	untrusted  error
	unprepared error
	outcome    error
	effects    atomic.Int64
}

func onBoth(t *testing.T, test func(*fixture)) {
	database.Each(t, func(t *testing.T, open func() *store.DB) {
		f := &fixture{T: t, open: open, now: time.Now()}
		f.door = &door.Door{DB: open(), Catalog: f, Locks: t.TempDir(), Now: func() time.Time { return f.now }}
		test(f)
		if _, _, err := f.door.DB.VerifyLog(t.Context()); err != nil {
			t.Error(err)
		}
	})
}

func (f *fixture) Plan(_ context.Context, call request.Call) (request.Plan, policy.Rule, error) {
	return request.Plan{
		Sentence: "Do it.", Definition: f.definition,
		Fields: []request.Field{{Name: "odd", Value: "<\xff\u2028\x00>" + string(call.Args), Quoted: true}},
	}, f.rule, nil
}

func (f *fixture) Prepare(context.Context, *request.Request) error { return f.unprepared }

func (f *fixture) Execute(_ context.Context, r *request.Request) ([]byte, error) {
	f.effects.Add(1)
	return r.File("f"), f.outcome
}

func (f *fixture) Find(context.Context, request.Call) (door.Tool, error) {
	if f.gone {
		return nil, door.ErrNoTool
	}
	return f, nil
}

func (f *fixture) InForce(policy.Caller) error { return f.untrusted }

func (f *fixture) Close() error { return nil }

func call(n int) request.Call {
	return request.Call{
		Tool: "t", Caller: policy.OwnerIn("/w"), Args: fmt.Appendf(nil, `{"n":%d}`, n),
		Files: []request.File{request.NewFile("f", []byte("\x00bytes")), request.NewFile("empty", nil)},
	}
}

func (f *fixture) must(r *request.Request, err error) *request.Request {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
	return r
}

func (f *fixture) submit(c request.Call) *request.Request {
	f.Helper()
	return f.must(f.door.Submit(f.Context(), f, c))
}

func (f *fixture) approved(c request.Call) string {
	f.Helper()
	r := f.submit(c)
	return f.must(f.door.Approve(f.Context(), r.ID, door.Approval{Hash: r.Hash, By: "owner", Hold: true})).ID
}

func (f *fixture) refusesToExecute(id string) {
	f.Helper()
	if r, err := f.door.Execute(f.Context(), id); err == nil {
		f.Fatalf("executed, and ended as %s", r.State)
	}
}

func (f *fixture) want(id string, state request.State, effects int64) *request.Request {
	f.Helper()
	r := f.must(f.door.Get(f.Context(), id))
	if r.State != state || f.effects.Load() != effects {
		f.Fatalf("%s, after %d effects; want %s after %d", r.Status(), f.effects.Load(), state, effects)
	}
	return r
}

// another returns the same door as another process has it.
func (f *fixture) another() *door.Door {
	return &door.Door{DB: f.open(), Catalog: f, Locks: f.door.Locks, Now: f.door.Now}
}

// together runs step n times at once, each on the door of one of several connections.
func (f *fixture) together(n int, step func(*door.Door)) {
	doors := []*door.Door{f.door, f.another(), f.another()}
	var all sync.WaitGroup
	for i := range n {
		all.Go(func() { step(doors[i%len(doors)]) })
	}
	all.Wait()
}

func TestOneApprovalIsOneEffect(t *testing.T) {
	onBoth(t, func(f *fixture) {
		r := f.submit(call(1))
		f.refusesToExecute(r.ID)
		if _, err := f.door.Approve(f.Context(), r.ID, door.Approval{Hash: "another hash", By: "owner", Hold: true}); err == nil {
			f.Error("approved what was not shown")
		}
		f.want(r.ID, request.Waiting, 0)

		f.approved(call(1))
		var executed atomic.Int64
		f.together(50, func(d *door.Door) {
			if _, err := d.Execute(f.Context(), r.ID); err == nil {
				executed.Add(1)
			} else if !errors.As(err, new(*door.StateError)) {
				f.Error(err)
			}
		})
		if done := f.want(r.ID, request.Done, 1); executed.Load() != 1 || string(done.Result) != "\x00bytes" {
			f.Errorf("%d executions gave %q", executed.Load(), done.Result)
		}
	})
}

func TestAskingAgainIsOneRequest(t *testing.T) {
	onBoth(t, func(f *fixture) {
		f.together(40, func(d *door.Door) {
			if _, err := d.Submit(f.Context(), f, call(1)); err != nil {
				f.Error(err)
			}
		})
		f.submit(call(2))
		if all, err := f.door.List(f.Context(), store.RequestFilter{}); len(all) != 2 {
			f.Errorf("%d requests, %v; want one for each different call", len(all), err)
		}
	})
}

func TestWhatWouldDifferIsStale(t *testing.T) {
	never, err := policy.Compile("args.n > 1")
	if err != nil {
		t.Fatal(err)
	}
	for name, alter := range map[string]func(*fixture){
		"definition": func(f *fixture) { f.definition = "new" },
		"effect":     func(f *fixture) { f.rule.Effect = policy.Delete },
		"rule":       func(f *fixture) { f.rule.Require = []*policy.Expression{never} },
		"gone":       func(f *fixture) { f.gone = true },
	} {
		t.Run(name, func(t *testing.T) {
			onBoth(t, func(f *fixture) {
				control, id := f.approved(call(0)), f.approved(call(1))
				f.must(f.door.Execute(f.Context(), control))
				alter(f)
				f.refusesToExecute(id)
				f.want(id, request.Cancelled, 1)
			})
		})
	}
}

func TestWhatCanBeMendedSpendsNothing(t *testing.T) {
	onBoth(t, func(f *fixture) {
		first, second := call(1), call(2)
		first.Key, second.After = "branch", "branch"
		firstID, id := f.approved(first), f.approved(second)
		f.refusesToExecute(id)
		f.must(f.door.Execute(f.Context(), firstID))
		for _, obstacle := range []*error{&f.untrusted, &f.unprepared} {
			*obstacle = errors.New("not now")
			f.refusesToExecute(id)
			f.want(id, request.Approved, 1)
			*obstacle = nil
		}
		f.must(f.door.Execute(f.Context(), id))
		f.want(id, request.Done, 2)
	})
}

func TestApprovingExecutesOnceOrLeavesItWaiting(t *testing.T) {
	onBoth(t, func(f *fixture) {
		r := f.submit(call(1))
		approval := door.Approval{Hash: r.Hash, By: "owner"}
		f.unprepared = errors.New("no credential")
		if _, err := f.door.Approve(f.Context(), r.ID, approval); !errors.Is(err, f.unprepared) {
			f.Errorf("with no credential: %v", err)
		}
		f.want(r.ID, request.Waiting, 0)

		f.unprepared = nil
		f.together(20, func(d *door.Door) {
			if _, err := d.Approve(f.Context(), r.ID, approval); err != nil && !errors.As(err, new(*door.StateError)) {
				f.Error(err)
			}
		})
		f.want(r.ID, request.Done, 1)

		held := f.want(f.approved(call(2)), request.Approved, 1)
		if _, err := f.door.Approve(f.Context(), held.ID, approval); !errors.Is(err, door.ErrNotShown) {
			f.Errorf("with another request's hash: %v", err)
		}
		f.must(f.door.Approve(f.Context(), held.ID, door.Approval{Hash: held.Hash, By: "owner"}))
		f.want(held.ID, request.Done, 2)
	})
}

func TestTimeExpiresAndThenErases(t *testing.T) {
	onBoth(t, func(f *fixture) {
		waiting, held := f.submit(call(1)).ID, f.approved(call(2))
		f.now = f.now.Add(door.DefaultExpiry - time.Second)
		f.want(waiting, request.Waiting, 0)
		f.now = f.now.Add(time.Second)
		f.refusesToExecute(held)
		f.want(held, request.Expired, 0)
		if r := f.want(waiting, request.Expired, 0); strings.Contains(r.Status(), "denied") || r.Erased() {
			f.Errorf("%s, erased: %v", r.Status(), r.Erased())
		}
		f.want(f.must(f.door.Retry(f.Context(), waiting)).ID, request.Waiting, 0)

		f.now = f.now.Add(door.KeepContent + time.Second)
		if r := f.want(waiting, request.Expired, 0); !r.Erased() || r.Fields != nil || r.Files != nil || r.Sentence != "Do it." {
			f.Errorf("kept %+v", r.Content)
		}
		if _, err := f.door.Retry(f.Context(), waiting); err == nil {
			f.Error("made a request from erased content")
		}
	})
}

func TestUnknownIsNotRetriedAndIsRemembered(t *testing.T) {
	onBoth(t, func(f *fixture) {
		f.outcome = errors.New("refused")
		f.want(f.must(f.door.Execute(f.Context(), f.approved(call(1)))).ID, request.Failed, 1)
		if again := f.submit(call(1)); again.Note != "" {
			f.Errorf("after a plain failure: %s", again.Note)
		}
		f.outcome = fmt.Errorf("timed out: %w", door.ErrUnknown)
		id := f.must(f.door.Execute(f.Context(), f.approved(call(1)))).ID
		f.refusesToExecute(id)
		f.want(id, request.Unknown, 2)
		if again := f.submit(call(1)); !strings.Contains(again.Note, id+", and its outcome is unknown") {
			f.Errorf("the new request says %q", again.Note)
		}
	})
}

func TestNewerSupersedesWaiting(t *testing.T) {
	onBoth(t, func(f *fixture) {
		older, newer, elsewhere := call(1), call(2), call(3)
		older.Key, newer.Key, elsewhere.Key = "main", "main", "main"
		elsewhere.Caller = policy.OwnerIn("/other")
		first, other, second := f.submit(older), f.submit(elsewhere), f.submit(newer)
		f.want(first.ID, request.Cancelled, 0)
		f.want(other.ID, request.Waiting, 0)
		f.want(second.ID, request.Waiting, 0)
	})
}

func TestNothingHappensUnrecorded(t *testing.T) {
	onBoth(t, func(f *fixture) {
		f.rule.Effect = policy.Read
		if r := f.submit(call(1)); r.State != request.Done || f.effects.Load() != 1 {
			f.Fatalf("a read is %s", r.State)
		}
		broken := f.another()
		broken.DB.Close()
		if _, err := broken.Submit(f.Context(), f, call(1)); err == nil || f.effects.Load() != 1 {
			f.Errorf("with no log: %v, after %d effects", err, f.effects.Load())
		}
	})
}

func TestDuplicateKeysAreRefused(t *testing.T) {
	onBoth(t, func(f *fixture) {
		c := call(1)
		c.Args = []byte(`{"n":1,"n":2}`)
		if _, err := f.door.Submit(f.Context(), f, c); !errors.As(err, new(*door.Refusal)) {
			f.Errorf("got %v", err)
		}
	})
}
