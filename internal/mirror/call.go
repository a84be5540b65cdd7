package mirror

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"

	"porta/internal/gitrepo"
	"porta/internal/hint"
	"porta/internal/outside"
	"porta/internal/secrets"
)

// Errors that say how far a call got.
var (
	ErrCredential  = errors.New("the owner's credential was refused, or there is none")
	ErrUnreachable = errors.New("no connection could be made")
	ErrLost        = errors.New("the connection was lost")
)

// call runs a command that talks to the remote. What git said may hold a
// credential until it has been through scrub; the error holds none.
func (m *Mirror) call(ctx context.Context, c command) (said string, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, transferTime, fmt.Errorf("not finished in %v", transferTime))
	defer cancel()
	var tail outside.Tail
	c.config, c.stderr = slices.Concat(m.config, c.config), io.MultiWriter(&tail, progress(m.Progress))
	if err := c.run(ctx); err != nil {
		return tail.String(), m.explain(ctx, tail.String(), err)
	}
	return tail.String(), nil
}

func (m *Mirror) explain(ctx context.Context, said string, err error) error {
	says := func(phrases ...string) bool {
		return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(said, phrase) })
	}
	next := "the owner can try the same outside a run, to see more"
	switch {
	case ctx.Err() != nil, said == "":
		return fmt.Errorf("%s: %w", m.URL, err)
	case says("Authentication failed", "could not read Username", "could not read Password", "Permission denied (",
		"returned error: 401", "returned error: 403", "Authorization error", "Authentication required", "Git credentials for"):
		// A server may repeat what it refused, and the helper that gave it may have forgotten it by now.
		said = strings.Join(slices.DeleteFunc(strings.Split(said, "\n"), func(line string) bool {
			return !strings.HasPrefix(line, "fatal: ") && !strings.Contains(line, "Permission denied (")
		}), "\n")
		err, next = ErrCredential, "porta has no terminal to ask on: the owner can store the credential in a helper, or add the key to ssh-agent"
	case says("hung up", "unexpected disconnect", "RPC failed", "early EOF", "Empty reply", "Connection reset", "Connection closed", "closed by remote", "Broken pipe", "recv error"):
		err = ErrLost
	case says("Could not resolve", "Failed to connect", "Couldn't connect", "connect to host", "Host key verification failed", "certificate"):
		err = ErrUnreachable
	default:
		err = errors.New("git failed")
	}
	return hint.With(fmt.Errorf("%s: %w: %s", m.URL, err, strings.Join(m.scrub(ctx, said), "; ")), "%s", next)
}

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
		if password == "" || len(user) > longestName {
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

var (
	progressLine = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(objects|deltas): +\d+(% \(\d+/\d+\))?`) })
	download     = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`Receiving objects: +(\d+%)`) })
)

// progress is a writer for git's messages that passes on only how far a download has got.
type progress func(string)

func (report progress) Write(p []byte) (int, error) {
	if found := download().FindAllSubmatch(p, -1); report != nil && found != nil {
		report("porta: fetching from the remote: " + string(found[len(found)-1][1]) + "\r")
	}
	return len(p), nil
}
