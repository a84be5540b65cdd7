package signin

import (
	"errors"
	"path/filepath"
	"testing"

	"porta/internal/config"
	"porta/internal/library"
	"porta/internal/policy"
	"porta/internal/request"
	"porta/internal/store"
	"porta/internal/web/ui"
)

const roles = `
[serve]
owners = ["duty"]

[signin]
issuer    = "https://id.example.com"
client_id = "porta"
staff     = ["support"]
owners    = ["platform"]
desk      = ["audit"]

[collections.public]
owners  = ["content", "editor@example.com"]
editors = ["contractors"]

[collections.notes]
owners = ["editor@example.com"]
`

func parse(t *testing.T, toml string) *config.Config {
	t.Helper()
	cfg, err := config.Parse([]byte(toml), config.Place{Root: "/desk", Base: "/desk", Home: "/home"})
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

func TestWhoMayAnswerWhat(t *testing.T) {
	db, err := store.OpenSQLite(t.Context(), filepath.Join(t.TempDir(), "porta.db"))
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	cfg := parse(t, roles)
	identity := func(groups ...string) store.Identity {
		return store.Identity{Issuer: "https://id.example.com", Client: "porta", Groups: groups, Aliases: []string{"u-17"}}
	}
	in := func(name string, groups ...string) Person {
		p, admitted := member(db, cfg, name, identity(groups...))
		if !admitted {
			t.Errorf("%s, in %v, is not admitted", name, groups)
		}
		return p
	}
	to := func(approver policy.Approver, change func(*policy.Caller)) *request.Request {
		r := &request.Request{Approver: approver}
		r.Caller = policy.Caller{Account: "A-1", Profile: "customer", Conversation: "c", Workspace: "/desk"}
		if change != nil {
			change(&r.Caller)
		}
		return r
	}
	requests := []*request.Request{
		to(policy.Staff, nil),
		to(policy.Staff, func(c *policy.Caller) { c.Actor = " Clerk " }),
		to(policy.Staff, func(c *policy.Caller) { c.Account = "u-17" }),
		to(policy.Staff, func(c *policy.Caller) { c.Workspace = "/other" }),
		to(policy.Customer, nil),
		to(policy.Owner, nil),
		to(policy.Owner, func(c *policy.Caller) { *c = policy.OwnerIn("/desk") }),
		to(library.OwnersOf("public"), func(c *policy.Caller) { *c = library.New(db, cfg).Staff("editor@example.com") }),
		to(library.OwnersOf("notes"), func(c *policy.Caller) { *c = library.New(db, cfg).Staff("editor@example.com") }),
	}
	// For each request: y may answer, o is their own, and . is not theirs to know of.
	for _, c := range []struct {
		want string
		Person
	}{
		{".........", Person{}},
		{"yyyyyyyyy", owner(cfg, "0a1b2c3d")},
		{"yoy......", TokenHolder(db, cfg, store.AccessToken{Name: "clerk"})},
		{".........", TokenHolder(db, cfg, store.AccessToken{Name: "clerk", Profiles: []string{"other"}})},
		{"yyy..y...", TokenHolder(db, cfg, store.AccessToken{Name: "duty"})},
		{"yyy....y.", TokenHolder(db, cfg, store.AccessToken{Name: "content"})},
		{"yoo......", in("clerk", "support")},
		{"yyo......", in("duty", "support")},
		{"yyo......", in("owner", "support")},
		{"yyo..y...", in("admin", "platform")},
		{".........", in("auditor", "audit")},
		{".........", in("writer", "contractors")},
		{".......y.", in("reviewer", "content")},
		{".......oy", in("editor@example.com")},
	} {
		var got []byte
		for _, r := range requests {
			refusal, refused := errors.AsType[*ui.Refusal](c.MayAnswer(r))
			if !refused {
				refusal = &ui.Refusal{}
			}
			got = append(got, map[int]byte{0: 'y', 403: 'o', 404: '.'}[refusal.Status])
		}
		if string(got) != c.want || c.MayWatch() != (c.IsOwner() || c.Name == "auditor") || (c.Approvers() == nil) != c.IsOwner() {
			t.Errorf("%+v: got %s, want %s", c.Person, got, c.want)
		}
	}

	elsewhere, otherClient := identity("support"), identity("support")
	elsewhere.Issuer, otherClient.Client = "https://other.example.com", "other"
	for _, id := range []store.Identity{identity(), identity("Support"), elsewhere, otherClient, {}} {
		if _, admitted := member(db, cfg, "clerk", id); admitted {
			t.Errorf("%+v is admitted", id)
		}
	}
}

func TestAnIdentityNeedsAPlainVerifiedName(t *testing.T) {
	s := parse(t, roles).SignIn
	for i, c := range []struct {
		claims
		good bool
	}{
		{claims{"email": "clerk@example.com", "groups": "support"}, true},
		{claims{"email": "clerk@example.com", "email_verified": true, "groups": []any{"support", 7.0}}, true},
		{claims{"email": "clerk@example.com", "email_verified": false}, false},
		{claims{"email": "clerk@example.com", "email_verified": "false"}, false},
		{claims{"email": "clerk\u202e@example.com"}, false},
		{claims{"email": []any{"clerk@example.com"}}, false},
		{claims{"sub": "u-17"}, false},
	} {
		if _, id, err := c.identity(s); (err == nil) != c.good || c.good && (len(id.Groups) != 1 || id.Groups[0] != "support") {
			t.Errorf("%d: %+v, %v", i, id, err)
		}
	}
}
