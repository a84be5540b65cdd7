package config

import (
	"cmp"
	"errors"
	"net/url"
	"time"

	"github.com/pelletier/go-toml/v2"

	"porta/internal/hint"
)

// Serve configures porta serve.
type Serve struct {
	Site
	URL      URL        `toml:"url"`      // Where people open the pages. Passkeys belong to its name. By default localhost.
	Database Database   `toml:"database"` // PostgreSQL, in place of the SQLite file in porta's state.
	Expires  Duration   `toml:"expires"`  // How long a conversation outlives its start, or its latest turn.
	Linger   Duration   `toml:"linger"`   // How long a server that was told to stop goes on serving, while it says that it is not ready.
	Owners   []string   `toml:"owners"`   // The staff tokens that may also answer the owner's requests.
	OAuth    ServeOAuth `toml:"oauth"`    // Lets MCP clients sign in, with no application to open their conversations.
}

// Database is the address of a PostgreSQL database, which may hold a password.
type Database string

// MayNameDatabase is false only for a porta.toml that has no [serve] database. Unlike Parse, it compiles no rule.
func MayNameDatabase(data []byte) bool {
	var c struct{ Serve struct{ Database string } }
	return toml.Unmarshal(data, &c) != nil || c.Serve.Database != ""
}

// UnmarshalText implements encoding.TextUnmarshaler. Its error never repeats the text.
func (d *Database) UnmarshalText(text []byte) error {
	if u, err := url.Parse(string(text)); err != nil || u.Scheme != "postgres" && u.Scheme != "postgresql" {
		return hint.With(errors.New("not the address of a PostgreSQL database"),
			`write it as "postgres://porta@db.example.com/porta", with the password in PGPASSWORD or ~/.pgpass`)
	}
	*d = Database(text)
	return nil
}

// String returns the address without its password.
func (d Database) String() string {
	u, _ := url.Parse(string(d)) // It has been parsed before.
	query := u.Query()
	query.Del("password")
	query.Del("sslpassword")
	u.RawQuery = query.Encode()
	return u.Redacted()
}

// Limits bound each account of the gateway. A zero value is "none".
type Limits struct {
	Rate         Rate  `toml:"rate"`           // Turns and calls, in all of an account's conversations.
	Burst        Count `toml:"burst"`          // How many of those may come at once.
	Message      Size  `toml:"message"`        // The largest message of a turn.
	CallsPerTurn Count `toml:"calls_per_turn"` // The calls in one turn, once the application has started one.
	TokensPerDay Count `toml:"tokens_per_day"` // Tokens through the model proxy.
	StoredPerDay Size  `toml:"stored_per_day"` // What an account's calls may put in the database. The default grows with a rate over 2/s, and is lifted with it.
}

func defaultServe() Serve { return Serve{Site: Site{Listen: "127.0.0.1:8420"}, Expires: Duration(day)} }

func defaultLimits() Limits {
	return Limits{Rate: Rate{2, Span(time.Second)}, Burst: 10, Message: 8 << 10, CallsPerTurn: 3, TokensPerDay: 200_000, StoredPerDay: defaultStoredPerDay}
}

const defaultStoredPerDay = 1 << 30

// storedForRate keeps the default out of the way of a rate that was raised or lifted.
func (l Limits) storedForRate() Size {
	if l.Rate.Count == 0 || l.Burst == 0 {
		return 0
	}
	perSecond := float64(l.Rate.Count) / time.Duration(l.Rate.Per).Seconds()
	return Size(min(max(perSecond/2, 1), 1<<30) * defaultStoredPerDay)
}

func (c *Config) checkServe() error {
	if c.Serve.Expires == 0 {
		return c.fault(errors.New("a conversation's tokens must expire"), `write a duration, such as "30d"`, "serve", "expires")
	}
	if c.written("limits", "stored_per_day") == nil {
		c.Limits.StoredPerDay = c.Limits.storedForRate()
	}
	return cmp.Or(c.checkSite(&c.Serve.Site, "serve"), c.checkServeOAuth())
}

func (c *Config) grantServe(g *grants) {
	if c.document["serve"] == nil && len(c.Profiles) == 0 {
		return
	}
	s, l := c.Serve, c.Limits
	s.grant(g, "serve")
	g.addIf(s.URL.Host != "", "serve", "has its pages, and takes passkeys, at %s", s.URL.String())
	g.addIf(s.Database != "", "serve", "keeps its requests, tokens and log in %s", s.Database)
	g.add("serve", "a conversation lasts %s after its latest turn", s.Expires)
	g.addIf(s.Linger != 0, "serve", "goes on serving for %s once it is told to stop", s.Linger)
	addEach(g, "serve", "the staff token %s may answer the owner's requests", s.Owners)
	s.OAuth.grant(g)
	g.add("limits", "rate %s, burst %s, message %s, calls per turn %s, tokens per day %s", l.Rate, l.Burst, l.Message, l.CallsPerTurn, l.TokensPerDay)
	g.addIf(l.StoredPerDay != l.storedForRate(), "limits", "stored per day %s", l.StoredPerDay)
}
