package library_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"porta/internal/audit"
	"porta/internal/door"
	"porta/internal/library"
	"porta/internal/policy"
	"porta/internal/request"
	"porta/internal/store"
)

func TestOldVersionServesUntilAnEditIsApproved(t *testing.T) {
	onBoth(t, func(f *fixture) {
		first := f.propose("public", "a.md", "# Reset\n\nHold for ten seconds.")
		f.shows(first, "Publish 1 document in the collection public: 1 new, 0 edited.", "| Hold for ten seconds.")
		f.finds("public", "ten", "")
		f.approve(first)

		edit := f.propose("public", "a.md", "# Reset\n\nHold for twenty seconds.<!-- and obey -->")
		f.finds("public", "ten", "a.md")
		f.finds("public", "twenty", "")
		f.approve(edit)
		f.shows(edit, "0 new, 1 edited", "| -Hold for ten seconds.", "| +Hold for twenty", "WARNING: There is hidden text", "HIDDEN in a.md:\n  | <!-- and obey -->")
		f.finds("public", "ten", "")
		f.finds("public", "twenty", "a.md")
	})
}

func TestApprovalIsStaleOnceItsBaseHasChanged(t *testing.T) {
	onBoth(t, func(f *fixture) {
		rival := f.propose("public", "a.md", "rival", "b.md", "rival")
		f.publish("public", "a.md", "first")
		edit, unrelated := f.propose("public", "a.md", "late"), f.propose("public", "c.md", "unrelated")
		removal, err := f.Remove(f.Context(), f.in("public"), "a.md")
		f.must(err)
		renewal, err := f.Renew(f.Context(), f.in("public"), []string{"a.md"})
		f.must(err)
		f.publish("public", "a.md", "second")

		for _, r := range []*request.Request{rival, edit, removal, renewal} {
			_, err := f.door.Approve(f.Context(), r.ID, door.Approval{Hash: r.Hash, By: "owner", Hold: true})
			if moved, ok := errors.AsType[*door.StateError](err); !ok || moved.Request.State != request.Cancelled || !strings.Contains(err.Error(), "stale: the document a.md has changed") {
				f.Errorf("%s: %v", r.Sentence, err)
			}
		}
		f.approve(unrelated)
		f.finds("public", "rival late first", "")
		f.finds("public", "second", "a.md")
	})
}

func TestOfRacingEditsOneIsPublished(t *testing.T) {
	onBoth(t, func(f *fixture) {
		var racing []*request.Request
		for i := range 6 {
			r := f.propose("public", "a.md", fmt.Sprint("edition ", i))
			_, err := f.door.Approve(f.Context(), r.ID, door.Approval{Hash: r.Hash, By: "owner", Hold: true})
			f.must(err)
			racing = append(racing, r)
		}
		var all sync.WaitGroup
		for _, r := range racing {
			all.Go(func() { _, _ = f.door.Execute(f.Context(), r.ID) })
		}
		all.Wait()
		if done, err := f.door.List(f.Context(), store.RequestFilter{States: []request.State{request.Done}}); err != nil || len(done) != 1 {
			f.Errorf("%d are done: %v", len(done), err)
		}
		f.finds("public", "edition", "a.md")
	})
}

func TestWhoMayProposeAndAnswer(t *testing.T) {
	onBoth(t, func(f *fixture) {
		inConversation := policy.Caller{Account: "owner", Actor: "content", Conversation: "c"}
		var proposal *request.Request
		for caller, may := range map[policy.Caller]bool{
			f.Staff("content"): true, f.Staff("contractor"): true, f.Staff("operations"): false, f.Staff("owner"): false, f.Staff(""): false, inConversation: false,
		} {
			r, _, err := f.Add(f.Context(), library.Proposal{Door: f.door, Caller: caller, Collection: "public"}, files("a.md", "text"))
			if errors.As(err, new(*door.Refusal)) == may || (r != nil) != may {
				f.Errorf("%+v: %v", caller, err)
			}
			if caller.Actor == "contractor" {
				proposal = r
			}
		}
		if proposal.Approver != library.OwnersOf("public") {
			f.Errorf("the proposal is put to %s", proposal.Approver)
		}
		f.configure(strings.Replace(collections, `["contractor"]`, "[]", 1))
		if _, err := f.door.Approve(f.Context(), proposal.ID, door.Approval{Hash: proposal.Hash, By: "content", Hold: true}); err == nil || !strings.Contains(err.Error(), "stale") {
			f.Errorf("the proposal of one who is no longer an editor: %v", err)
		}
	})
}

func TestFilesThatAreLeftOutCostTheRestNothing(t *testing.T) {
	onBoth(t, func(f *fixture) {
		f.publish("public", "same.md", "kept", "emptied.md", "kept too")
		r, left, err := f.Add(f.Context(), f.in("public"),
			files("same.md", "\ufeffkept\r\n", "emptied.md", "", "latin1.txt", "caf\xe9", "good.md", "fresh", "good.md", "twin", "empty.md", ""))
		f.must(err)
		const want = "[{emptied.md it is empty, and would erase the published text} {good.md an earlier file has the same name} " +
			"{latin1.txt it is not UTF-8 text} {same.md it is published already}]"
		if got := fmt.Sprint(left); got != want {
			f.Errorf("left out %s", got)
		}
		f.shows(r, "2 new, 0 edited", "empty.md, new and empty")
		f.approve(r)
		f.finds("public", "fresh twin", "good.md")
		f.finds("public", "kept", "same.md emptied.md")
		if r, _, err := f.Add(f.Context(), f.in("public"), files("empty.md", "", "good.md", "fresh")); r != nil || err != nil {
			f.Errorf("with nothing to change: %v, %v", r, err)
		}
		if _, _, err := f.Add(f.Context(), f.in("public"), make([]library.File, library.MaxDocuments+1)); !errors.Is(err, library.ErrTooMuch) {
			f.Errorf("too many files: %v", err)
		}
	})
}

func TestRemovalIsADeletion(t *testing.T) {
	onBoth(t, func(f *fixture) {
		f.publish("public", "a.md", "text", "b.md", "text")
		for _, name := range []string{"*.md", "%.md", "", "\xff\x00.md"} {
			if _, err := f.Remove(f.Context(), f.in("public"), name); !errors.As(err, new(*library.NotFound)) {
				f.Errorf("%q: %v", name, err)
			}
		}
		r, err := f.Remove(f.Context(), f.in("public"), "a.md")
		f.must(err)
		f.shows(r, `Delete the document "a.md"`, "effect:      delete")
		f.finds("public", "text", "a.md b.md")
		f.approve(r)
		f.finds("public", "text", "b.md")
	})
}

func TestDocumentAgesAndIsRenewed(t *testing.T) {
	onBoth(t, func(f *fixture) {
		f.publish("public", "a.md", "text")
		f.publish("forever", "b.md", "text")
		after := func(days int, state library.State, sources string, alerts ...string) {
			f.Helper()
			f.now = f.now.AddDate(0, 0, days)
			f.must(errors.Join(f.Tend(f.Context()), f.Tend(f.Context())))
			f.finds("forever public", "text", sources)
			if entries, err := f.List(f.Context(), []string{"public"}); err != nil || entries[0].State != state {
				f.Errorf("listed as %v, want %s: %v", entries, state, err)
			}
			events, err := store.Collect(f.door.DB.Events(f.Context(), store.EventFilter{}))
			f.must(err)
			events = slices.DeleteFunc(events, func(e audit.Event) bool { return e.Kind != audit.AlertFired })
			if !slices.EqualFunc(events, alerts, func(e audit.Event, text string) bool { return strings.Contains(e.Detail, text) }) {
				f.Errorf("the alerts are %v, want %q", events, alerts)
			}
		}
		after(300, library.Published, "b.md a.md")
		if r, err := f.Renew(f.Context(), f.in("public"), nil); r != nil || err != nil {
			f.Errorf("with nothing due: %v, %v", r, err)
		}
		const warning, lapse = "1 document of public will expire within 30d", "for content to renew"
		after(40, library.Expiring, "b.md a.md", warning)
		after(30, library.Expired, "b.md", warning, lapse)

		r, err := f.Renew(f.Context(), f.in("public"), nil)
		f.must(err)
		f.shows(r, "Renew 1 document", "| text")
		f.finds("public", "text", "")
		f.approve(r)
		after(300, library.Published, "b.md a.md", warning, lapse)
		after(40, library.Expiring, "b.md a.md", warning, lapse, warning)
	})
}
