package web

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"maps"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"porta/internal/door"
	"porta/internal/httpguard"
	"porta/internal/push"
	"porta/internal/request"
	"porta/internal/store"
	"porta/internal/web/ui"
)

const requestsPerPage = 50

func (s *server) inboxRoutes() []route {
	return []route{
		{"GET /{$}", func(*visit) error { return ui.SeeOther("/inbox") }},
		{"GET /inbox", s.inbox},
		{"GET /inbox/answered", s.answered},
	}
}

// listing is one page of requests, perhaps of only one run or account.
type listing struct {
	store.Inbox
	Answered bool
	Requests []summary
	// Later says that it is not the first page. Next leads to the one after.
	Later bool
	Next  string

	// The rest is for those that wait.
	Count     int64
	Unsettled []summary
	// Piles is set if they take more than a page.
	Piles   []pile
	Version string

	after store.Position
	query url.Values
}

func (x *visit) inbox() store.Inbox {
	return store.Inbox{Workspace: x.viewer.Workspace(), Approvers: x.viewer.Approvers()}
}

func (s *server) listing(x *visit) (l listing, err error) {
	query := x.r.URL.Query()
	l = listing{query: url.Values{}, Later: query.Has("after"), Inbox: x.inbox()}
	l.Run, l.Account, l.Tool = query.Get("run"), query.Get("account"), query.Get("tool")
	l.Workspace = cmp.Or(l.Workspace, query.Get("workspace")) // It can narrow what the viewer sees, and never widen it.
	notOurs := ui.Refuse(http.StatusBadRequest, ui.Msg("That address is not one of porta's."))
	for _, key := range []string{"run", "account", "tool", "workspace", "after"} {
		if value := query.Get(key); !storable(value) {
			return l, notOurs
		} else if value != "" {
			l.query.Set(key, value)
		}
	}
	if l.Later {
		if _, err := fmt.Sscanf(query.Get("after"), "%d-%s", &l.after.Micros, &l.after.ID); err != nil {
			return l, notOurs
		}
	}
	return l, s.Door.Settle(x.ctx)
}

// fill takes one page from a stream of up to one request more.
func (l *listing) fill(x *visit, requests iter.Seq2[*request.Request, error]) error {
	page, err := store.Abridged(requests)
	if len(page) > requestsPerPage {
		page = page[:requestsPerPage]
		last := page[requestsPerPage-1]
		l.Next = l.with("after", fmt.Sprintf("%d-%s", cmp.Or(last.Ended, last.Created).UnixMicro(), last.ID))
	}
	l.Requests = x.summaries(page)
	return err
}

func (x *visit) summaries(requests []*request.Request) (visible []summary) {
	for _, r := range requests {
		if x.viewer.MaySee(r) {
			visible = append(visible, summary{Request: r})
		}
	}
	return visible
}

// with returns the listing's query with one value changed, or removed if it is "".
func (l listing) with(key, value string) string {
	query := maps.Clone(l.query)
	if query.Set(key, value); value == "" {
		query.Del(key)
	}
	return "?" + query.Encode()
}

// First returns the query of the first page.
func (l listing) First() string { return l.with("after", "") }

// Live returns the address that gives this page again once it has changed.
func (l listing) Live() string { return "/inbox" + l.with("seen", l.Version) }

func (s *server) inbox(x *visit) error {
	l, err := s.listing(x)
	if err != nil {
		return err
	}
	db := s.Door.DB
	count, mark, err := db.CountWaiting(x.ctx, l.Inbox)
	if err != nil {
		return err
	}
	unsettled, err := store.Abridged(db.Unsettled(x.ctx, l.Inbox, requestsPerPage))
	if err != nil {
		return err
	}
	l.Count, l.Unsettled = count, x.summaries(unsettled)
	version := fmt.Append(nil, count, mark, s.evidence.version())
	for _, r := range l.Unsettled {
		version = fmt.Append(version, r.ID, r.State)
	}
	if l.Version = request.Digest(version)[:16]; x.hasSeen(l.Version) {
		return nil
	}
	if err := l.fill(x, db.Waiting(x.ctx, l.Inbox, l.after, requestsPerPage+1)); err != nil {
		return err
	}
	if !l.Later && l.Next == "" { // The database also counts any that are for other profiles or for the machine's owner.
		l.Count = int64(len(l.Requests))
	}
	if !l.Later && l.Next != "" {
		if l.Piles, err = s.piles(x, l.Inbox); err != nil {
			return err
		}
	}
	if err := s.flag(x, l.Requests); err != nil {
		return err
	}
	return x.show("inbox", l)
}

// A pile leads from the first page to requests that a flood has pushed off it.
type pile struct {
	store.Pile
	Sample summary
}

// piles returns none if there is only one to choose from.
func (s *server) piles(x *visit, in store.Inbox) (visible []pile, err error) {
	const most = 20
	piles, err := s.Door.DB.Piles(x.ctx, in, most)
	if err != nil || len(piles) == 1 {
		return nil, err
	}
	for _, p := range piles {
		if r, err := s.Door.DB.Request(x.ctx, p.Sample); err == nil && x.viewer.MaySee(r) {
			visible = append(visible, pile{p, summary{Request: r.Abridge()}})
		} else if err != nil && !errors.Is(err, store.ErrNotFound) {
			return nil, err
		}
	}
	return visible, nil
}

// flag adds to requests what their own pages would warn of. A push is read meanwhile, and the page changes if that finds anything.
func (s *server) flag(x *visit, requests []summary) error {
	const fewRecipients = 10
	var unread []string
	for i, r := range requests {
		found, read := s.evidence.find(r.Request)
		if requests[i].Found = found.warnings; !read && r.Tool == push.ToolName {
			unread = append(unread, r.ID)
		}
		if len(r.Recipients()) > fewRecipients {
			requests[i].Notice = new(ui.Msg("Many recipients"))
		} else if unfamiliar, err := s.Door.Unfamiliar(x.ctx, r.Request); err != nil {
			return err
		} else if unfamiliar != nil {
			requests[i].Notice = new(ui.Msg("New destination"))
		}
	}
	if unread != nil {
		go s.readAhead(httpguard.Lasting(x.ctx), unread)
	}
	return nil
}

// hasSeen reports whether the script asks after a version that is still the latest, and if so tells it that.
func (x *visit) hasSeen(version string) bool {
	seen := x.r.URL.Query().Get("seen") == version
	if seen {
		x.w.WriteHeader(http.StatusNoContent)
	}
	return seen
}

func (s *server) answered(x *visit) error {
	l, err := s.listing(x)
	if err != nil {
		return err
	}
	l.Answered = true
	if err := l.fill(x, s.Door.DB.Answered(x.ctx, l.Inbox, l.after, requestsPerPage+1)); err != nil {
		return err
	}
	return x.show("inbox", l)
}

// A source is the run or the account that requests came from, or else their workspace.
type source struct{ Run, Account, Workspace string }

// Source returns where it came from.
func (s summary) Source() source {
	if s.Caller.Conversation != "" {
		return source{Account: s.Caller.Account}
	}
	return source{Run: s.Run, Workspace: s.Caller.Workspace}
}

// Folder returns the workspace's own name.
func (s source) Folder() string { return filepath.Base(s.Workspace) }

type group struct {
	source
	Requests []summary
}

// Groups returns the page's requests by their sources, in the order of the oldest of each.
func (l listing) Groups() (groups []group) {
	for _, r := range l.Requests {
		i := slices.IndexFunc(groups, func(g group) bool { return g.source == r.Source() })
		if i < 0 {
			i, groups = len(groups), append(groups, group{source: r.Source()})
		}
		groups[i].Requests = append(groups[i].Requests, r)
	}
	return groups
}

// visible returns a request that the viewer may see. Any other is not found.
func (s *server) visible(x *visit, id string) (*request.Request, error) {
	notFound := ui.Refuse(http.StatusNotFound, ui.Msg("There is no such request for you to answer."))
	if !storable(id) {
		return nil, notFound
	}
	r, err := s.Door.Get(x.ctx, id)
	if errors.Is(err, door.ErrNoRequest) || err == nil && !x.viewer.MaySee(r) {
		return nil, notFound
	}
	return r, err
}

// storable reports whether both databases take s as text.
func storable(s string) bool { return utf8.ValidString(s) && !strings.ContainsRune(s, 0) }
