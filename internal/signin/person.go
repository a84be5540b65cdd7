package signin

import (
	"maps"
	"net/http"
	"slices"
	"strings"

	"porta/internal/config"
	"porta/internal/library"
	"porta/internal/policy"
	"porta/internal/request"
	"porta/internal/store"
	"porta/internal/web/ui"
)

// Person is somebody who answers requests, with a staff token or on the pages.
// What they may do is decided here alone. The zero Person may do nothing.
type Person struct {
	Name string

	passkey   string   // Set only for the machine's owner.
	aliases   []string // Other names by which an application may know them.
	approvers []policy.Approver
	token     store.AccessToken // Limits them to its profiles, if it names any.
	workspace string
	watches   bool
	edits     []string
	alone     []policy.Approver // The collections that they alone own, where no colleague could answer them.
}

// TokenHolder returns the holder of a staff token.
func TokenHolder(db *store.DB, cfg *config.Config, t store.AccessToken) Person {
	p := staff(db, cfg, t.Name, nil, true, slices.Contains(cfg.Serve.Owners, t.Name))
	p.token = t
	return p
}

// member returns a member of staff who has signed in, with what the configuration now gives their groups.
func member(db *store.DB, cfg *config.Config, name string, id store.Identity) (p Person, admitted bool) {
	s := cfg.SignIn
	if !s.Offered() || id.Issuer != s.Issuer.String() || id.Client != s.ClientID {
		return p, false
	}
	p = staff(db, cfg, name, id.Groups, overlap(id.Groups, s.Staff), overlap(id.Groups, s.Owners))
	p.aliases, p.watches = id.Aliases, overlap(id.Groups, s.Desk)
	return p, p.watches || len(p.approvers)+len(p.edits) > 0
}

func staff(db *store.DB, cfg *config.Config, name string, groups []string, answers, forOwner bool) Person {
	p := Person{Name: name}
	if !db.Shared() { // Replicas need not keep their porta.toml at one path.
		p.workspace = cfg.Place.Root
	}
	if answers || forOwner {
		p.approvers = append(p.approvers, policy.Staff)
	}
	if forOwner {
		p.approvers = append(p.approvers, policy.Owner)
	}
	names := append([]string{name}, groups...)
	for _, collection := range slices.Sorted(maps.Keys(cfg.Collections)) {
		owners := cfg.Collections[collection].Owners
		owns := overlap(names, owners)
		if slices.Equal(owners, []string{name}) {
			p.alone = append(p.alone, library.OwnersOf(collection))
		}
		if owns {
			p.approvers = append(p.approvers, library.OwnersOf(collection))
		}
		if owns || overlap(names, cfg.Collections[collection].Editors) {
			p.edits = append(p.edits, collection)
		}
	}
	return p
}

func owner(cfg *config.Config, passkey string) Person {
	return Person{Name: string(policy.Owner), passkey: passkey, watches: true, edits: slices.Sorted(maps.Keys(cfg.Collections))}
}

func overlap(a, b []string) bool {
	return slices.ContainsFunc(a, func(s string) bool { return slices.Contains(b, s) })
}

// IsOwner reports whether they are the machine's owner, who may see and answer everything.
func (p Person) IsOwner() bool { return p.passkey != "" }

// Signs reports whether their approvals are signed with a passkey.
func (p Person) Signs() bool { return p.IsOwner() }

// MayWatch reports whether they may see the desk and the log.
func (p Person) MayWatch() bool { return p.watches }

// Workspace returns the one workspace of which they may learn anything, or "" for all in the database.
func (p Person) Workspace() string { return p.workspace }

// Collections returns the collections that they own or edit.
func (p Person) Collections() []string { return p.edits }

// Approvers returns those for whom they answer, or nil for all. It narrows a search; MaySee decides.
func (p Person) Approvers() []policy.Approver {
	if p.IsOwner() {
		return nil
	}
	return append([]policy.Approver{}, p.approvers...)
}

// By names them for the log.
func (p Person) By() string {
	if p.IsOwner() {
		return "owner (passkey " + p.passkey + ")"
	}
	return "staff (" + p.Name + ")"
}

// MaySee reports whether a request is put to them. Of any other they must learn nothing, not even that it exists.
func (p Person) MaySee(r *request.Request) bool {
	switch {
	case p.IsOwner():
		return true
	case !slices.Contains(p.approvers, r.Approver) || p.workspace != "" && r.Caller.Workspace != p.workspace:
		return false
	case r.Approver == policy.Owner: // What a run asks is for the machine's owner alone.
		return r.Caller.Conversation != "" && p.token.Reaches(r.Caller.Profile)
	default:
		return r.Approver != policy.Staff || p.token.Reaches(r.Caller.Profile)
	}
}

// MayAnswer returns a *ui.Refusal unless they may approve or deny a request.
func (p Person) MayAnswer(r *request.Request) error {
	switch {
	case !p.MaySee(r):
		return ui.Refuse(http.StatusNotFound, ui.Msg("There is no such request for you to answer."))
	case !p.IsOwner() && p.made(r.Caller) && !slices.Contains(p.alone, r.Approver):
		return ui.Refuse(http.StatusForbidden, ui.Msg("This request is your own, so a colleague must answer it."))
	}
	return nil
}

func (p Person) made(c policy.Caller) bool {
	return p.is(c.Actor) || c.Conversation != "" && p.is(c.Account)
}

func (p Person) is(name string) bool {
	return slices.ContainsFunc(append([]string{p.Name}, p.aliases...), func(own string) bool { return strings.EqualFold(strings.TrimSpace(name), own) })
}

// roles says what they may do.
func (p Person) roles() (roles []ui.Message) {
	if p.IsOwner() {
		return []ui.Message{ui.Msg("Answer any request, and review and undo runs")}
	}
	if slices.Contains(p.approvers, policy.Staff) {
		roles = append(roles, ui.Msg("Answer the requests put to staff"))
	}
	if slices.Contains(p.approvers, policy.Owner) {
		roles = append(roles, ui.Msg("Answer what a conversation asks of the owner"))
	}
	for _, collection := range p.edits {
		if slices.Contains(p.approvers, library.OwnersOf(collection)) {
			roles = append(roles, ui.Msg("Approve changes to the collection %s", collection))
		} else {
			roles = append(roles, ui.Msg("Follow the documents of the collection %s", collection))
		}
	}
	if p.watches {
		roles = append(roles, ui.Msg("See the desk and the log"))
	}
	return roles
}
