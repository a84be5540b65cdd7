package mirror

import (
	"context"
	"encoding/base64"
	"net/url"
	"slices"
	"strings"

	"porta/internal/gitrepo"
	"porta/internal/secrets"
)

// scrub returns the lines of what git said, less progress and every credential that it may have used.
func (m *Mirror) scrub(ctx context.Context, said string) []string {
	if said == "" {
		return nil
	}
	said = gitrepo.Public(said)
	said = secrets.Replace(said, secrets.FindSignedQueries(said), "")
	said = secrets.Replace(said, secrets.FindValues(said, m.credentials(ctx)...), "[credential]")
	var lines []string
	for line := range strings.FieldsFuncSeq(said, func(r rune) bool { return r == '\n' || r == '\r' }) {
		if line = strings.TrimSpace(line); line != "" && line != "remote:" && !progressLine().MatchString(line) {
			lines = append(lines, line)
		}
	}
	return lines
}

// credentials returns those that git may send to the remote.
func (m *Mirror) credentials(ctx context.Context) (values []string) {
	login := func(user, password string) {
		const longestName = 16 // Some hosts take a token in place of the user.
		if secrets.UserIsToken(password) || len(user) > longestName {
			values = append(values, user)
		}
		values = append(values, password, base64.StdEncoding.EncodeToString([]byte(user+":"+password)))
	}
	for _, entry := range m.config {
		if _, _, name := entry.Key.Split(); name == "extraheader" {
			value := entry.Value[strings.LastIndexAny(entry.Value, ": ")+1:]
			values = append(values, value)
			if basic, err := base64.StdEncoding.DecodeString(value); err == nil {
				user, password, _ := strings.Cut(string(basic), ":")
				login(user, password)
			}
		} else if u, err := url.Parse(entry.Value); err == nil && u.User != nil && u.Scheme != "ssh" {
			password, _ := u.User.Password()
			login(u.User.Username(), password)
		}
	}
	if strings.HasPrefix(m.real, "http") {
		fill := m.git("credential", "fill").lines([]string{"url=" + m.real})
		fill.config = slices.Concat(m.config, fill.config)
		filled, _ := fill.output(ctx) // It fails if no helper has one.
		fields := map[string]string{}
		for line := range strings.SplitSeq(filled, "\n") {
			name, value, _ := strings.Cut(line, "=")
			fields[name] = value
		}
		if fields["password"] != "" {
			login(fields["username"], fields["password"])
		}
	}
	return values
}
