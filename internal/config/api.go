package config

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"porta/internal/hint"
	"porta/internal/meter"
	"porta/internal/route"
)

// API is a credential, and what it is for.
type API struct {
	URL    URL           `toml:"url"`    // The API's address.
	Secret Secret        `toml:"secret"` // The credential. A run holds a placeholder for it.
	Header string        `toml:"header"` // The header that carries the credential, where that is not one of the usual ones.
	User   string        `toml:"user"`   // The name that goes with the credential in Basic authentication.
	Allow  []route.Rule  `toml:"allow"`  // Requests that pass. None matches DELETE.
	Ask    []route.Rule  `toml:"ask"`    // Requests that wait for the owner.
	Meter  meter.Dialect `toml:"meter"`  // The family of a model's API, whose tokens are then counted.
	Hosted []string      `toml:"hosted"` // The tools that the provider may run on the model's behalf.
}

// Taints reports whether its replies can hold anything but a model's own words.
func (api API) Taints() bool { return api.Meter == "" || len(api.Hosted) > 0 }

// Secret says where a credential comes from. Env names the variable that holds
// its placeholder inside a run and, unless File or Command is set, its value outside.
type Secret struct {
	Env     string   `toml:"env"`     // The variable that holds its placeholder inside a run and, with no file or command, its value outside.
	File    string   `toml:"file"`    // The file that holds it.
	Command []string `toml:"command"` // The command that prints it.
}

// Named reports whether the table says where a secret is.
func (s Secret) Named() bool { return s.Env != "" || s.File != "" || s.Command != nil }

// URL is an http or https address with no credential, query or fragment.
type URL struct{ url.URL }

// UnmarshalText implements encoding.TextUnmarshaler. Its errors never repeat the text, which may hold a password.
func (u *URL) UnmarshalText(text []byte) error {
	parsed, err := url.Parse(string(text))
	switch {
	case err != nil || parsed.Hostname() == "" || (parsed.Scheme != "https" && parsed.Scheme != "http"):
		return hint.With(errors.New("not an http or https address"), `write it as "https://api.example.com"`)
	case parsed.User != nil || parsed.RawQuery != "" || parsed.Fragment != "":
		return hint.With(errors.New("the address holds a user name, query or fragment"),
			`keep the scheme, host and path; a credential goes in secret = { env = "NAME" }`)
	}
	u.URL = *parsed
	return nil
}

func (u *URL) inTheClear() bool { return u.Scheme == "http" && !onThisMachine(u.Hostname()) }

func onThisMachine(host string) bool {
	address, _ := netip.ParseAddr(host)
	return host == "localhost" || address.IsLoopback()
}

// origin returns a scheme and host as browsers write them: in lower case, and without the usual port.
func origin(scheme, host string) url.URL {
	usualPort := map[string]string{"http": ":80", "https": ":443"}[scheme]
	return url.URL{Scheme: scheme, Host: strings.TrimSuffix(strings.ToLower(host), usualPort)}
}

func (c *Config) checkAPI(name string, api *API) error {
	if err := c.checkName("apis", name); err != nil {
		return err
	}
	if api.URL.Host == "" {
		return c.fault(errors.New("url is missing"), `add url = "https://api.example.com"`, "apis", name)
	}
	if api.Header != "" && !isName(api.Header) {
		return c.fault(fmt.Errorf("%q is not a header's name", api.Header), `write the name alone, as "X-Api-Key"`, "apis", name, "header")
	}
	for i, rule := range api.Allow {
		if rule.Method() == "DELETE" {
			return c.fault(errors.New("no standing rule covers a deletion"), "move the rule to ask", "apis", name, "allow", i)
		}
	}
	return c.checkSecret(&api.Secret, []keyPart{"apis", name, "secret"})
}

func (c *Config) checkSecret(s *Secret, key []keyPart) error {
	if s.Env != "" {
		if err := c.checkVariable(s.Env, child(key, "env")...); err != nil {
			return err
		}
		if slices.Contains(c.Sandbox.Env, s.Env) {
			return c.fault(fmt.Errorf("%s is also in sandbox.env, which would hand the agent the real value", s.Env),
				"remove it from sandbox.env: the run gets a placeholder under that name", child(key, "env")...)
		}
	}
	switch {
	case s.File != "" && s.Command != nil:
		return c.fault(errors.New("both file and command are set"), "keep one of them", key...)
	case s.File != "":
		if s.File = c.Place.resolve(s.File); c.AgentCanWrite(s.File) {
			return c.fault(fmt.Errorf("%s is within the agent's reach", s.File),
				"keep the secret outside the workspace and the write folders", child(key, "file")...)
		}
	case s.Command != nil:
		return c.checkProgram(s.Command, child(key, "command"))
	}
	return nil
}
