package door_test

import (
	"context"
	"errors"
	"iter"
	"slices"
	"testing"
	"time"

	"porta/internal/door"
	"porta/internal/policy"
	"porta/internal/request"
	"porta/internal/store"
)

func TestOnlyAnUnknownOutcomeIsResolvedAndOnlyOnce(t *testing.T) {
	onBoth(t, func(f *fixture) {
		id := f.approved(call(1))
		refused := func() {
			f.Helper()
			if _, err := f.door.Resolve(f.Context(), id, false, "owner"); !errors.As(err, new(*door.StateError)) {
				f.Fatalf("resolving gives %v", err)
			}
		}
		refused()
		f.outcome = door.ErrUnknown
		f.must(f.door.Execute(f.Context(), id))
		f.must(f.door.Resolve(f.Context(), id, true, "owner"))
		refused()
		f.refusesToExecute(id)
		f.want(id, request.Done, 1)
	})
}

// addressed is the fixture's tool, with a destination.
type addressed struct{ *fixture }

func (a addressed) Plan(ctx context.Context, call request.Call) (request.Plan, policy.Rule, error) {
	plan, rule, err := a.fixture.Plan(ctx, call)
	plan.Destination = "https://shop.example/orders"
	return plan, rule, err
}

func (a addressed) Find(context.Context, request.Call) (door.Tool, error) { return a, nil }

func TestDestinationIsFamiliarOnceApprovedInThatWorkspace(t *testing.T) {
	onBoth(t, func(f *fixture) {
		tool := addressed{f}
		f.door.Catalog = tool
		submit := func(n int, workspace string, wantUnfamiliar int) *request.Request {
			f.Helper()
			c := call(n)
			c.Caller = policy.OwnerIn(workspace)
			r := f.must(f.door.Submit(f.Context(), tool, c))
			if unfamiliar, err := f.door.Unfamiliar(f.Context(), r); err != nil || len(unfamiliar) != wantUnfamiliar {
				f.Fatalf("call %d is unfamiliar with %q: %v", n, unfamiliar, err)
			}
			return r
		}
		f.must(f.door.Deny(f.Context(), submit(1, "/w", 1).ID, "", "owner"))
		r := submit(2, "/w", 1)
		f.must(f.door.Approve(f.Context(), r.ID, door.Approval{Hash: r.Hash, By: "owner", Hold: true}))
		f.now = f.now.Add(3 * door.KeepContent)
		submit(3, "/w", 0)
		submit(4, "/other", 1)
	})
}

func TestInboxIsPagedAndMarksEachChange(t *testing.T) {
	onBoth(t, func(f *fixture) {
		ctx, db, all := f.Context(), f.door.DB, store.Inbox{}
		submit := func(n int) *request.Request {
			f.now = f.now.Add(time.Second)
			return f.submit(call(n))
		}
		want := func(stream iter.Seq2[*request.Request, error], want ...*request.Request) {
			f.Helper()
			got, err := store.Collect(stream)
			if err != nil || !slices.EqualFunc(got, want, func(a, b *request.Request) bool { return a.ID == b.ID }) {
				f.Fatalf("got %d requests, want %d: %v", len(got), len(want), err)
			}
		}
		a, b, c := submit(1), submit(2), submit(3)
		want(db.Waiting(ctx, all, store.Position{}, 2), a, b)
		want(db.Waiting(ctx, store.Inbox{Approvers: []policy.Approver{policy.Owner}}, store.Position{Micros: b.Created.UnixMicro(), ID: b.ID}, 2), c)
		want(db.Waiting(ctx, store.Inbox{Approvers: []policy.Approver{}}, store.Position{}, 2))
		want(db.Waiting(ctx, store.Inbox{Workspace: "/other"}, store.Position{}, 2))

		_, before, _ := db.CountWaiting(ctx, all)
		f.must(f.door.Deny(ctx, b.ID, "", "owner"))
		submit(4)
		if count, after, err := db.CountWaiting(ctx, all); err != nil || count != 3 || after == before {
			f.Errorf("%d wait, marked %d and before %d: %v", count, after, before, err)
		}
		a = f.must(f.door.Deny(ctx, a.ID, "", "owner"))
		want(db.Answered(ctx, all, store.Position{}, 5), a, b)
		want(db.Answered(ctx, all, store.Position{Micros: a.Ended.UnixMicro(), ID: a.ID}, 5), b)
		f.must(f.door.Approve(ctx, c.ID, door.Approval{Hash: c.Hash, By: "owner", Hold: true}))
		want(db.Unsettled(ctx, all, 5), c)
	})
}
