// Package login uses the owner's Codex or Claude subscription from outside a
// run. A refresh token works once, so a refresh takes the locks that the
// owner's own agent takes, and its result goes back into the owner's file.
package login

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"porta/internal/durable"
	"porta/internal/egress"
	"porta/internal/hint"
)

const (
	// margin is how long before its end an access token is replaced.
	margin = 5 * time.Minute
	// A run can provoke refreshes, with requests that are answered 401: after a
	// burst of them, it gets one for each pause.
	burst, pause = 3, 30 * time.Second
	// timeout bounds a wait for a lock, and a call to the sign-in server.
	timeout = 90 * time.Second
)

// ErrNone says that the owner is not signed in with a subscription.
var ErrNone = errors.New("not signed in")

// ErrNotRenewed says that the login has run out. Its words stand in the run's log.
var ErrNotRenewed = errors.New("the owner's login could not be renewed")

// A vendor knows one agent's login file and sign-in server.
type vendor interface {
	// parse returns the tokens in a login file; none if it holds no subscription.
	parse(file []byte) (tokens, error)
	// update returns file with g's tokens in it, and everything else as it was.
	update(file []byte, g grant) ([]byte, error)
	// placeholderFile returns a file that stands for this one and holds only placeholder.
	placeholderFile(file []byte, placeholder string) ([]byte, error)
	refresh(ctx context.Context, t tokens) (grant, error)
	lockRefresh(ctx context.Context) (unlock func(), err error)
	lockFile(ctx context.Context) (unlock func(), err error)
}

type tokens struct {
	access, refresh string
	scopes          []string
	expires         time.Time // zero if unknown
}

func (t tokens) lasts(d time.Duration) bool { return t.expires.IsZero() || time.Until(t.expires) > d }

// A Login is an [egress.Login] backed by the owner's login file.
type Login struct {
	// PlaceholderFile is the login file to show inside a run. It holds no secret.
	PlaceholderFile []byte

	vendor      vendor
	path        string
	mend        string
	placeholder string

	mu      sync.Mutex
	current tokens
	margin  time.Duration
	unsaved *renewal // a refresh that the file does not hold yet
	failure error    // of the latest refresh
	retries *rate.Limiter
}

// A renewal is a grant and the refresh token that was spent on it.
type renewal struct {
	spent string
	grant grant
}

func open(v vendor, path, mend string) (*Login, error) {
	l := &Login{
		vendor: v, path: path, mend: mend, placeholder: egress.NewPlaceholder(),
		margin: margin, retries: rate.NewLimiter(rate.Every(pause), burst),
	}
	file, current, err := l.read()
	if err != nil {
		return nil, hint.With(err, "%s", mend)
	}
	l.current = current
	l.PlaceholderFile, err = v.placeholderFile(file, l.placeholder)
	return l, err
}

// Placeholder implements [egress.Credential].
func (l *Login) Placeholder() string { return l.placeholder }

// Secret returns the access token, refreshed first if it is about to end.
func (l *Login) Secret(ctx context.Context) (string, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.current.lasts(l.margin) {
		if err := l.replace(ctx); err != nil && !l.current.lasts(0) {
			return "", err
		}
	}
	return l.current.access, nil
}

// Renew implements [egress.Login].
func (l *Login) Renew(ctx context.Context, rejected string) (string, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.current.access == rejected {
		if err := l.replace(ctx); err != nil {
			return "", err
		}
	}
	return l.current.access, nil
}

// Close waits for a refresh under way. It fails if the owner's file has been
// left with a spent token.
func (l *Login) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.save(context.Background()); err != nil {
		return hint.With(fmt.Errorf("the renewed login could not be saved: %w", err), "%s", l.mend)
	}
	return nil
}

// replace moves on from the current access token: to a newer one that another
// process has left in the file, or else to one from the sign-in server.
func (l *Login) replace(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	unlock, err := l.vendor.lockRefresh(ctx)
	if err == nil {
		defer unlock()
		err = l.replaceLocked(ctx)
	}
	if err != nil {
		return fmt.Errorf("%w: %w; to mend it, %s", ErrNotRenewed, err, l.mend)
	}
	return nil
}

func (l *Login) replaceLocked(ctx context.Context) error {
	if err := l.save(ctx); err != nil {
		return err
	}
	if adopted, err := l.adopt(); adopted || err != nil {
		return err
	}
	due := l.failure == nil && !l.current.lasts(l.margin)
	if !due && !l.retries.Allow() {
		return cmp.Or(l.failure, errors.New("its newest token was rejected too"))
	}
	// Once it is sent, the answer is the owner's only login: nothing may cancel it.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout)
	defer cancel()
	g, err := l.vendor.refresh(ctx, l.current)
	if l.failure = err; err != nil {
		if adopted, _ := l.adopt(); adopted { // An agent too old to lock got there first.
			return nil
		}
		return err
	}
	l.unsaved = &renewal{spent: l.current.refresh, grant: g}
	l.current.access, l.current.expires = g.Access, g.expires()
	l.margin = max(0, min(margin, time.Until(l.current.expires)/2)) // A short-lived token is not due at once.
	_ = l.save(ctx)                                                 // The run can go on; Close tries again and reports.
	return nil
}

// adopt takes the file's tokens, and reports whether they are new and will last.
func (l *Login) adopt() (bool, error) {
	_, stored, err := l.read()
	if err != nil {
		return false, err
	}
	changed := stored.access != l.current.access
	l.current = stored
	return changed && stored.lasts(l.margin), nil
}

// save writes an unsaved refresh to the owner's file, unless the owner has
// signed out or in again since.
func (l *Login) save(ctx context.Context) error {
	if l.unsaved == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout)
	defer cancel()
	unlock, err := l.vendor.lockFile(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	file, stored, err := l.read()
	if err == nil && stored.refresh == l.unsaved.spent {
		err = l.write(file, l.unsaved.grant)
	}
	if err != nil && !errors.Is(err, ErrNone) {
		return err
	}
	l.unsaved = nil
	return nil
}

func (l *Login) write(file []byte, g grant) error {
	file, err := l.vendor.update(file, g)
	if err != nil {
		return err
	}
	path, err := filepath.EvalSymlinks(l.path) // A linked file stays linked.
	if err != nil {
		return err
	}
	return durable.WriteFile(path, file, 0o600)
}

func (l *Login) read() ([]byte, tokens, error) {
	file, err := os.ReadFile(l.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, tokens{}, ErrNone
	}
	if err != nil {
		return nil, tokens{}, err
	}
	file = bytes.TrimPrefix(file, []byte("\ufeff"))
	t, err := l.vendor.parse(file)
	if err != nil {
		return nil, t, fmt.Errorf("%s is damaged: %w", l.path, err)
	}
	if t.access == "" {
		return nil, t, ErrNone
	}
	return file, t, nil
}
