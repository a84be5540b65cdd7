package mirror

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"sync"

	"porta/internal/hint"
	"porta/internal/outside"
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
