// Package egress is the only way out of a run: a proxy that lets through what
// porta.toml names, swaps placeholders for credentials, and refuses the rest.
package egress

import (
	"net/http"

	"porta/internal/meter"
	"porta/internal/route"
)

// Where a run finds the way out, for tools that do not read the usual variables.
const (
	Address    = "127.0.0.1:28480"   // The HTTP proxy.
	BundlePath = "/run/porta/ca.pem" // The authorities to trust, the run's own first.
)

// An API is a service, a credential, and what the credential is for. Several
// may share a host: a request goes to the first that has a rule for it and
// whose placeholder, if it carries one, it carries.
type API struct {
	Name string
	// Configured marks a table of porta.toml, as against a preset.
	Configured bool
	// URL is http or https. If it has a path, the API is what lies below it, and
	// a rule that does not start with that path counts from it.
	URL string
	// Private lets the URL's name resolve to a private network. It is for
	// URLs taken from the owner's own settings, such as a package mirror's.
	Private bool

	// Credential is nil for an API that takes none. APIs may share one.
	Credential Credential
	// Source says where the credential comes from. If it changes, waiting requests are stale.
	Source string
	// Env names the variables that hold the placeholder inside a run.
	Env []string
	// Header carries the credential: bare, after a scheme such as Bearer, or as
	// a Basic password. Empty means whichever of the usual headers the client uses.
	Header string
	// User goes with the credential in Basic authentication.
	User string
	// Attach adds the credential to a request that carries no placeholder: as
	// Basic if there is a User, else bare in Header, else as Bearer.
	Attach bool

	// Allow passes at once, and never matches DELETE. Ask waits at the door, and wins over Allow.
	Allow, Ask []route.Rule
	// Quiet is refused like all the rest, but is not worth telling the owner.
	Quiet []route.Rule

	// Meter, if set, has request bodies inspected and replies counted.
	Meter meter.Dialect
	// Hosted names what the provider may run or fetch, such as "web_search".
	Hosted []string

	// Screen, if set, sees each request that matches Ask. It lets one that only
	// reads pass at once, and refuses one by returning an error.
	Screen func(*Request) (reads bool, err error)
	// Describe, if set, words a held request for the owner. It must depend on
	// the request alone. An error refuses the request.
	Describe func(*Request) (Description, error)
	// Check, if set, finds failure in a reply to a held request whose status says success.
	Check func(reply []byte) error
	// Withheld names members of the API's JSON replies that are secrets, and are removed.
	Withheld []string
}

// A Request is a request to an API, read whole and decompressed.
type Request struct {
	Method string
	Path   route.Path
	Query  string
	Header http.Header // Without the credential.
	Body   []byte
}

// A Description is a preset's account of a held request. The method, URL and
// headers are always shown beside it. The zero Description is the plain one.
type Description struct {
	// Sentence says what will happen, and holds no word that the agent chose.
	Sentence string
	Warnings []string
	// Fields, if any, are shown in place of the body, and must account for all of it.
	Fields []Field
	// Deletes marks a request that destroys something, whatever its method.
	Deletes bool
	// After is the key of a request that must end before this one executes.
	After string
}

// A Field is one named part of a request, in the agent's words.
type Field struct{ Name, Value string }
