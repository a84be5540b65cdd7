package toolchain

import (
	"cmp"
	"encoding/base64"
	"errors"
	"net/url"
	"strings"

	"porta/internal/config"
	"porta/internal/egress"
	"porta/internal/hint"
	"porta/internal/route"
	"porta/internal/secrets"
)

// A login is what a mirror asks for: Basic authentication if there is a user,
// else the bare secret in header, else a bearer token.
type login struct{ user, header, secret string }

// basicLogin keeps a user that is a token inside the secret, since a run is told the user.
func basicLogin(user, password string) login {
	if user != "" && secrets.UserIsToken(password) {
		return login{header: "Authorization", secret: "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))}
	}
	return login{user: user, secret: password}
}

// A mirror is a registry that the owner's own settings name.
type mirror struct {
	url *url.URL // without a user or a password
	login
}

// parseMirror reads a URL, whose own user and password come before the .netrc's.
// It returns nil for one that is not reached over HTTP, such as a folder.
func parseMirror(raw string, netrc map[string]login) (*mirror, error) {
	if lower := strings.ToLower(raw); !strings.HasPrefix(lower, "http://") && !strings.HasPrefix(lower, "https://") {
		return nil, nil
	}
	u, err := url.Parse(raw)
	if err == nil {
		_, err = route.AddrOf(u)
	}
	if err != nil { // The URL is not quoted, since it may hold a password.
		return nil, hint.With(errors.New("a mirror's URL in your own settings is not valid"),
			"mend it; characters such as / and # in a password must be percent-encoded")
	}
	m := &mirror{url: u, login: cmp.Or(netrc[strings.ToLower(u.Host)], netrc[strings.ToLower(u.Hostname())])}
	if password, given := u.User.Password(); given || u.User.Username() != "" && u.User.Username() != m.user {
		m.login = basicLogin(u.User.Username(), password)
	}
	u.User, u.RawQuery, u.Fragment = nil, "", ""
	return m, nil
}

func (m *mirror) String() string { return m.url.String() }

// api lets a run download what lies below the mirror's URL, and nothing else on
// its host: the token may be good for much more. If the URL ends in one of the
// names in index, the files lie beside it, so its folder is taken.
func (m *mirror) api(preset config.Preset, index ...string) egress.API {
	base := strings.TrimSuffix(m.String(), "/")
	for _, name := range index {
		if m.url.Path != "" {
			base = strings.TrimSuffix(base, "/"+name)
		}
	}
	api := egress.API{Name: apiName(preset, base), URL: base, Private: true, Allow: route.MustRules("GET /**")}
	if m.secret != "" {
		api.Credential, api.Attach, api.User, api.Header = egress.Fixed(m.secret), true, m.user, m.header
	}
	return api
}

// apiName cannot be the name of a table in porta.toml.
func apiName(preset config.Preset, url string) string {
	_, place, _ := strings.Cut(url, "://")
	return string(preset) + "@" + place
}
