package mirror

import (
	"context"
	"errors"
	"fmt"
	"strings"
)

// The ways in which a remote answers a push with no.
var (
	ErrMoved    = errors.New("the remote has moved")
	ErrRejected = errors.New("the remote rejected the push")
)

// Push sets the remote's ref to next, if it holds prior at that moment. "" is no ref at all.
// It returns what the remote had to say.
func (s *Stage) Push(ctx context.Context, ref, prior, next string) (said []string, err error) {
	var report strings.Builder
	raw, err := s.mirror.call(ctx, s.unbounded("push", "--porcelain", "--no-verify", "--force-with-lease="+ref+":"+prior, origin, next+":"+ref).to(&report))
	for line := range strings.Lines(report.String()) {
		status := strings.Split(strings.TrimSuffix(line, "\n"), "\t") // A flag, the refspec, and a summary.
		switch {
		case len(status) < 3:
		case status[0] != "!":
			return s.mirror.scrub(ctx, raw), nil
		case strings.HasPrefix(status[2], "[rejected] (stale info)"):
			return nil, ErrMoved
		case strings.Contains(status[2], "rejected]"):
			return nil, fmt.Errorf("%w: %s", ErrRejected, strings.Join(s.mirror.scrub(ctx, status[2]+"\n"+raw), "; "))
		}
	}
	if err == nil {
		err = fmt.Errorf("%s: %w", s.mirror.URL, ErrLost)
	}
	return nil, err
}
