package library_test

import (
	"context"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"porta/internal/config"
	"porta/internal/door"
	"porta/internal/library"
	"porta/internal/policy"
	"porta/internal/request"
	"porta/internal/store"
	"porta/test/database"
)

func TestMain(m *testing.M) { database.Main(m) }

const day = 24 * time.Hour

const collections = `
[collections.public]
owners  = ["content"]
editors = ["contractor"]

[collections.internal]
owners = ["operations"]

[collections.forever]
expires = "none"
`

// fixture is a library, and the catalog of its door.
type fixture struct {
	*testing.T
	*library.Library
	door *door.Door
	now  time.Time
}

func onBoth(t *testing.T, test func(*fixture)) {
	t.Helper()
	database.Each(t, func(t *testing.T, open func() *store.DB) {
		f := &fixture{T: t, now: time.Now()}
		f.door = &door.Door{DB: open(), Catalog: f, Locks: t.TempDir()}
		f.configure(collections)
		test(f)
	})
}

func (f *fixture) configure(toml string) {
	cfg, err := config.Parse([]byte(toml), config.Place{Root: "/workspace", Base: "/workspace", Home: "/home"})
	f.must(err)
	f.Library = library.New(f.door.DB, cfg)
	f.Now = func() time.Time { return f.now }
}

func (f *fixture) Find(_ context.Context, call request.Call) (door.Tool, error) {
	return f.Tool(call.Tool)
}
func (f *fixture) InForce(policy.Caller) error { return nil }
func (f *fixture) Close() error                { return nil }

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) in(collection string) library.Proposal {
	return library.Proposal{Door: f.door, Caller: policy.OwnerIn("/workspace"), Collection: collection}
}

func files(namesAndTexts ...string) (files []library.File) {
	for i := 0; i < len(namesAndTexts); i += 2 {
		files = append(files, library.File{Name: namesAndTexts[i], Data: []byte(namesAndTexts[i+1])})
	}
	return files
}

func (f *fixture) propose(collection string, namesAndTexts ...string) *request.Request {
	f.Helper()
	r, left, err := f.Add(f.Context(), f.in(collection), files(namesAndTexts...))
	if err != nil || left != nil || r.State != request.Waiting {
		f.Fatal(r, left, err)
	}
	return r
}

func (f *fixture) approve(r *request.Request) {
	f.Helper()
	if r, err := f.door.Approve(f.Context(), r.ID, door.Approval{Hash: r.Hash, By: "owner"}); err != nil || r.State != request.Done {
		f.Fatal(r, err)
	}
}

func (f *fixture) publish(collection string, namesAndTexts ...string) {
	f.Helper()
	f.approve(f.propose(collection, namesAndTexts...))
}

func (f *fixture) search(collection, query string) []library.Result {
	f.Helper()
	results, err := f.Search(f.Context(), strings.Fields(collection), query)
	f.must(err)
	return results
}

// finds fails the test unless the query's results come from exactly these sources, in this order.
func (f *fixture) finds(collection, query, sources string) {
	f.Helper()
	var got []string
	for _, r := range f.search(collection, query) {
		got = append(got, r.Source)
	}
	if strings.Join(got, " ") != sources {
		f.Errorf("%q finds %q, want %q", query, got, sources)
	}
}

// answers returns the results of several queries, as the bytes that a caller gets.
func (f *fixture) answers(collection string, queries []string) string {
	var all [][]library.Result
	for _, query := range queries {
		all = append(all, f.search(collection, query))
	}
	encoded, err := json.Marshal(all)
	f.must(err)
	return string(encoded)
}

func (f *fixture) shows(r *request.Request, texts ...string) {
	f.Helper()
	var page strings.Builder
	_, err := f.door.Show(f.Context(), &page, r)
	f.must(err)
	for _, text := range texts {
		if !strings.Contains(page.String(), text) {
			f.Errorf("%q is not in:\n%s", text, &page)
		}
	}
}
