package push

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"porta/internal/mirror"
	"porta/internal/secrets"
)

// maxFindings bounds the warnings of one request.
const maxFindings = 1000

// findings warns of each secret, where it first appears in a file.
type findings struct {
	warn func(string)
	seen map[[sha256.Size]byte]bool
	more int
}

func newFindings(warn func(string)) *findings {
	return &findings{warn: warn, seen: map[[sha256.Size]byte]bool{}}
}

func (f *findings) add(found secrets.Finding, object, place string) {
	id := sha256.Sum256([]byte(place + "\x00" + found.Rule + "\x00" + found.Secret))
	switch {
	case f.seen[id]:
	case len(f.seen) == maxFindings:
		f.more++
	default:
		f.seen[id] = true
		f.warn(fmt.Sprintf("possible secret (%s) in %s, %s:%d", found.Rule, object, place, found.Line))
	}
}

// scan warns of what looks like a secret in anything that would be sent.
func (s staged) scan(ctx context.Context, pointers []mirror.Pointer, warn func(string)) error {
	found := newFindings(warn)
	whole := func(text io.Reader, path string, report func(secrets.Finding)) error {
		scanner := secrets.NewScanner(path, 1, report)
		defer scanner.Flush()
		_, err := io.Copy(scanner, text)
		return err
	}
	err := whole(strings.NewReader(s.Ref), "", func(f secrets.Finding) { found.add(f, "the ref", "its name") })
	for _, tag := range s.Tags {
		err = errors.Join(err, s.stage.ReadTag(ctx, tag, func(text io.Reader) error {
			return whole(text, "", func(f secrets.Finding) { found.add(f, "tag "+tag, "its text") })
		}))
	}
	if s.Added.Count > 0 {
		err = errors.Join(err, s.stage.ReadPatches(ctx, s.Added, (&patchScanner{found: found}).read))
	}
	for _, p := range pointers {
		content, failed := os.Open(s.stage.Content(p))
		if failed != nil {
			return failed
		}
		var commit string
		unread := whole(content, p.Path, func(f secrets.Finding) {
			if commit == "" {
				commit, failed = s.stage.Origin(ctx, s.Added, p)
			}
			found.add(f, "commit "+commit, p.Path)
		})
		err = errors.Join(err, unread, failed, content.Close())
	}
	if found.more > 0 {
		warn(fmt.Sprintf("and %d more possible secrets", found.more))
	}
	return err
}
